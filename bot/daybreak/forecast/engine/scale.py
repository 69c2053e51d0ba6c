"""The scale that a series is modelled on, and its bounds, as known at each origin."""

from typing import NamedTuple

import numpy as np

from daybreak.core.arrays import Flags, Floats
from daybreak.forecast.engine.compiled import kernel
from daybreak.forecast.engine.robust import track_size

# Box-Cox powers.
LOG, ROOT, PLAIN = 0.0, 0.5, 1.0
SMALL_COUNT = 5
SMALL_SHARE = 0.06
MEMORY = 100


class Survey(NamedTuple):
    """Each array is (origins,)."""

    seen: Floats
    opened: Floats
    """The values seen, apart from those of closed dates."""
    power: Floats
    size: Floats
    """The typical size of the values that are not zero."""
    lowest: Floats
    highest: Floats
    whole: Flags

    @property
    def floor(self) -> Floats:
        """What stands in for zero on the log scale."""
        return self.size / 100


def transform(values: Floats, power: Floats | float, floor: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        logs = np.log(np.where(values <= 0, floor, values))
    return np.where(power == LOG, logs, np.where(power == ROOT, np.copysign(np.sqrt(np.abs(values)), values), values))


def restore(values: Floats, power: float) -> Floats:
    if power == LOG:
        return np.exp(np.minimum(values, 700))
    return np.maximum(values, 0) ** 2 if power == ROOT else values


def slope(values: Floats, power: float) -> Floats:
    """How far the transformed value moves for one unit at `values`."""
    return 1 / values if power == LOG else 0.5 / np.sqrt(values) if power == ROOT else np.ones_like(values)


@kernel
def survey(values: Floats, closed: Flags, is_ratio: bool) -> Survey:
    """Logs suit metrics that move by percentages, roots suit small counts, and the rest stay as they are."""
    n = len(values) + 1
    out = Survey(np.empty(n), np.empty(n), np.empty(n), np.empty(n), np.empty(n), np.empty(n), np.empty(n, np.bool_))
    seen, opened, nonzero, size, small_share, last_negative = 0, 0, 0, 0.0, 0.0, -np.inf
    whole, within_one = not is_ratio, True
    for t in range(n):
        is_rate = within_one and not whole and last_negative < 0
        out.seen[t], out.opened[t], out.size[t], out.whole[t] = seen, opened, size, whole
        out.lowest[t], out.highest[t] = 0.0 if last_negative < 0 else -np.inf, 1.0 if is_rate else np.inf
        if size == 0 or seen - last_negative < MEMORY:
            out.power[t] = PLAIN
        else:
            out.power[t] = LOG if small_share < SMALL_SHARE else ROOT if last_negative < 0 and not is_rate else PLAIN
        if t == len(values) or np.isnan(values[t]):
            continue
        value, seen = values[t], seen + 1
        whole, within_one = whole and value == np.floor(value), within_one and value <= 1
        last_negative = seen if value < 0 else last_negative
        if value != 0:
            nonzero += 1
            size = track_size(size, value, nonzero, 28)
        if value != 0 or not closed[t]:
            opened += 1
            small_share += ((value == 0 or (whole and value < SMALL_COUNT)) - small_share) / min(opened, MEMORY)
    return out
