"""The scales that a series may be modelled on."""

import numpy as np

from daybreak.core.arrays import Floats

LOG, ROOT, PLAIN, SPARSE = range(4)
POWERS = np.array([0, 0.5, 1, 1])
"""Each scale's Box-Cox power."""


def transform(values: Floats, power: Floats | float, floor: Floats) -> Floats:
    """Box-Cox without its shift and factor. On the log scale, `floor` stands in for zero and below."""
    with np.errstate(divide="ignore"):
        logs = np.log(np.where(values <= 0, floor, values))
    return np.where(power == 0, logs, np.where(power == 0.5, np.copysign(np.sqrt(np.abs(values)), values), values))


def restore(values: Floats, power: float) -> Floats:
    if power == 0:
        return np.exp(np.minimum(values, 700))
    return np.maximum(values, 0) ** 2 if power == 0.5 else values
