"""Running averages that use earlier dates only. Arrays are (segments, dates)."""

from functools import reduce

import numpy as np
from numpy.typing import NDArray

from daybreak.core.arrays import Flags, Floats
from daybreak.forecast.engine.compiled import kernel

OUTLIER = 4.0
"""A value beyond this many times the usual size is an outlier."""
TRUSTED = 10
"""How many values it takes to know an outlier."""


@kernel
def usual_size(values: Floats, memory: int, outlier_counts_as: float) -> Floats:
    """The mean absolute value over about the last `memory` dates with one, or NaN before the first.

    An outlier counts as that many times the usual size, or at its face value for NaN.
    """
    sizes, first = np.full(values.shape, np.nan), np.empty(TRUSTED)
    for row in range(values.shape[0]):
        size, seen = 0.0, 0
        for t in range(values.shape[1]):
            if seen:
                sizes[row, t] = size
            value = abs(values[row, t])
            if np.isfinite(value):
                if seen >= TRUSTED and value > OUTLIER * size > 0 and not np.isnan(outlier_counts_as):
                    value = outlier_counts_as * size
                if seen < TRUSTED:
                    first[seen] = value
                seen += 1
                size += (value - size) / min(seen, memory)
                if seen == TRUSTED and not np.isnan(outlier_counts_as):  # An outlier may have been among the first.
                    size = min(size, 2 * np.sort(first)[TRUSTED * 2 // 3])
    return sizes


def plain_size(values: Floats, memory: int) -> Floats:
    return usual_size(values, memory, np.nan)


def delayed(values: NDArray[np.floating], steps: int) -> Floats:
    """Each row moved `steps` dates later."""
    moved = np.full(values.shape, np.nan)
    moved[:, steps:] = values[:, : max(values.shape[1] - steps, 0)]
    return moved


def trailing_sum(values: Floats, count: int) -> Floats:
    """The sum of each date and those just before it, `count` in all."""
    return reduce(np.add, (delayed(values, back) for back in range(1, count)), values)


def count_before(flags: Flags) -> Floats:
    """How many earlier dates are flagged."""
    counts: Floats = flags.cumsum(axis=1, dtype=float) - flags
    return counts
