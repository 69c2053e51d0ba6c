"""Numerical steps that the kernels share, written so that rounding error decides nothing.

Kernels see values of about unit size. A residual or a MAD is either exactly zero or far above rounding error, so
`mad > 0` makes it safe to divide by.
"""

import numpy as np

from daybreak.core.arrays import Floats
from daybreak.forecast import tuning
from daybreak.forecast.engine.compiled import helper, kernel

RESOLUTION = 1e-9
"""A smaller difference between two values of unit size is taken for rounding error."""


@helper
def residual(actual: float, expected: float) -> float:
    return 0.0 if abs(actual - expected) < RESOLUTION else actual - expected


@helper
def clip(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)


@helper
def update_mad(mad: float, error: float, count: float, memory: float) -> float:
    """Update a running mean absolute residual with the `count`-th one, winsorised at a few times that mean."""
    size = abs(error)
    if count > tuning.MAD_START and mad > 0 and size > tuning.MAD_CLIP * mad:
        # The fourth root lets a MAD near zero catch up, once a series that was flat starts to move.
        size = mad * max(tuning.MAD_CLIP, np.sqrt(np.sqrt(size / mad)))
    mad += (size - mad) / min(count, memory)
    return 0.0 if size == 0 and mad < RESOLUTION else mad


@helper
def dot(x: Floats, y: Floats) -> float:
    """Four partial sums run side by side on any processor, and always add up in the same order."""
    a = b = c = d = 0.0
    for i in range(len(x) // 4):
        a, b = a + x[4 * i] * y[4 * i], b + x[4 * i + 1] * y[4 * i + 1]
        c, d = c + x[4 * i + 2] * y[4 * i + 2], d + x[4 * i + 3] * y[4 * i + 3]
    for i in range(len(x) // 4 * 4, len(x)):
        a += x[i] * y[i]
    return (a + b) + (c + d)


@helper
def kalman_update(mean: Floats, covariance: Floats, x: Floats, error: float, variance: float, gain: Floats) -> None:
    """Update regression coefficients by one observation with regressors `x` (Kalman 1960). `gain` is scratch space."""
    diagonal = 0.0
    fill(gain, 0.0)
    for i in range(len(x)):
        if x[i] != 0:
            diagonal += abs(covariance[i, i]) * x[i] ** 2
            for k in range(len(x)):
                gain[k] += covariance[i, k] * x[i]
    # An observation with no noise would leave a covariance of pure rounding error, which can be negative.
    variance = max(variance, RESOLUTION * diagonal) + max(dot(gain, x), 0.0)
    for i in range(len(x)):
        if gain[i] != 0:
            step = gain[i] / variance
            mean[i] += step * error
            for k in range(len(x)):
                covariance[i, k] -= step * gain[k]


@helper
def fill(x: Floats, value: float) -> None:
    """`x[:] = value`, which takes Numba several times as long to compile."""
    for i in range(len(x)):
        x[i] = value


@helper
def least(x: Floats) -> float:
    """Four at a time, as in `dot`."""
    a = b = c = d = np.inf
    for i in range(len(x) // 4):
        a, b, c, d = min(a, x[4 * i]), min(b, x[4 * i + 1]), min(c, x[4 * i + 2]), min(d, x[4 * i + 3])
    for i in range(len(x) // 4 * 4, len(x)):
        a = min(a, x[i])
    return min(min(a, b), min(c, d))


@helper
def insert_sorted(ordered: Floats, size: int, value: float) -> int:
    """Add `value` to the first `size` entries of `ordered`, and return their new count."""
    # A minimum and a maximum at each place are quicker than a search, whose end the processor cannot predict.
    for i in range(size):
        ordered[i], value = min(ordered[i], value), max(ordered[i], value)
    ordered[size] = value
    return size + 1


@kernel
def without_absurd_start(values: Floats, fewest: int) -> Floats:
    """Removes an absurd value among the first ones, which the stages take in before they can tell an outlier.

    Each is compared with those before it, or with the rest of the `fewest` that the first forecast needs.
    """
    out, first, ordered, seen = np.zeros(len(values)), np.zeros(tuning.ABSURD_SPANS * fewest), np.zeros(fewest), 0
    for value in values:
        if seen < len(first) and not np.isnan(value):
            first[seen], seen = value, insert_sorted(ordered, seen, value) if seen < fewest else seen + 1
    i = 0
    for t in range(len(values)):
        out[t] = value = values[t]
        if i < seen and seen >= fewest and not np.isnan(value):
            low, high = np.inf, 0.0
            for j in range(max(i, fewest)):
                if j != i:
                    low, high = min(low, first[j]), max(high, first[j])
            if low > 0 and (value > tuning.ABSURD_RATIO * high or value < -low / 2):
                # Blanking one that the first forecast needs would delay that forecast.
                out[t] = np.nan if i >= fewest else ordered[fewest // 2]
            i += 1
    return out


@kernel
def running_median(values: Floats, window: int) -> Floats:
    """The median of the `window` values centred on each date. It is final `window // 2` dates later."""
    out, ordered, kept = np.zeros(len(values)), np.zeros(window), np.zeros(window + 1)
    # A missing value is kept as infinity, which sorts last. The loops then have no branch, and run on vectors.
    kept[0], kept[window], size, half = -np.inf, np.inf, 0, window // 2
    fill(ordered, np.inf)
    fill(out, np.nan)
    for t in range(len(values)):
        old = values[t - window] if t >= window and not np.isnan(values[t - window]) else np.inf
        new = np.inf if np.isnan(values[t]) else values[t]
        size += int(new < np.inf) - int(old < np.inf)
        for i in range(window - 1):
            this, following = ordered[i], ordered[i + 1]
            kept[i + 1] = this if this < old else following
        for i in range(window):
            ordered[i] = min(max(kept[i], new), kept[i + 1])
        if t >= half and size:
            out[t - half] = (ordered[size // 2] + ordered[(size - 1) // 2]) / 2
    return out


def trailing_median(values: Floats, window: int) -> Floats:
    """(origins,): the median of the `window` values before each origin."""
    return running_median(np.concatenate(([np.nan] * (window // 2 + 1), values)), window)[: len(values) + 1]
