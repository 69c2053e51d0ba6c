"""The scale that a series is modelled on, and its bounds, as known before each date."""

import numpy as np

from daybreak.core.arrays import Floats
from daybreak.forecast.engine.compiled import kernel

LOG, ROOT, PLAIN = 0.0, 0.5, 1.0


def transform(values: Floats, power: Floats | float, floor: Floats) -> Floats:
    """Box-Cox without its shift. Values below `floor` count as `floor`, so that a zero has a logarithm."""
    with np.errstate(divide="ignore", invalid="ignore"):
        kept = np.maximum(values, floor)
        return np.where(power == LOG, np.log(kept), np.where(power == ROOT, np.sqrt(kept), values))


def restore(values: Floats, power: float) -> Floats:
    return np.exp(values.clip(max=700)) if power == LOG else values.clip(min=0) ** 2 if power == ROOT else values


@kernel
def survey(values: Floats) -> Floats:
    """Rows of power, floor, lowest and highest possible value, and values seen, before each date and after the last."""
    out = np.empty((5, len(values) + 1))
    seen, size, low_share, power, lowest, above_one, whole = 0, 0.0, 0.0, PLAIN, 0.0, False, True
    for t in range(len(values) + 1):
        out[0, t], out[1, t], out[2, t] = power, max(0.01 * size, 1e-300), lowest
        out[3, t], out[4, t] = np.inf if above_one or whole else 1.0, seen
        if t == len(values) or np.isnan(values[t]):
            continue
        y, seen = values[t], seen + 1
        whole, above_one = whole and y == np.floor(y), above_one or abs(y) > 1
        lowest = -np.inf if y < 0 else lowest
        size += (abs(y) - size) / min(seen, 28)
        low_share += ((y <= 0) - low_share) / min(seen, 100)
        power = LOG if low_share < 0.08 else PLAIN
    return out
