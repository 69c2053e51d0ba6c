"""Small steps that several kernels share."""

import numpy as np

from daybreak.core.arrays import Floats
from daybreak.forecast.engine.compiled import helper

SIZE_CLIP = 3.5


@helper
def clip(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)


@helper
def track_size(size: float, error: float, count: float, memory: float) -> float:
    """Update a running mean of absolute errors with the `count`-th one, which is capped at a few times the mean."""
    miss = abs(error)
    if count > 4 and size > 0 and miss > SIZE_CLIP * size:
        # The fourth root lets a size near zero catch up, once a series that was flat starts to move.
        miss = size * max(SIZE_CLIP, np.sqrt(np.sqrt(miss / size)))
    return size + (miss - size) / min(count, memory)


@helper
def absorb(mean: Floats, covariance: Floats, x: Floats, error: float, variance: float, gain: Floats) -> None:
    """A Kalman update of regression weights by one observation with regressors `x`. `gain` is scratch space."""
    for i in range(len(x)):
        gain[i] = 0.0
    for i in range(len(x)):
        if x[i] != 0:
            for k in range(len(x)):
                gain[k] += covariance[i, k] * x[i]
    for i in range(len(x)):
        variance += gain[i] * x[i]
    for i in range(len(x)):
        if gain[i] != 0:
            step = gain[i] / variance
            mean[i] += step * error
            for k in range(len(x)):
                covariance[i, k] -= step * gain[k]
