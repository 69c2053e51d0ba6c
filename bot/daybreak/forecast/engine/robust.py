"""Small steps that keep one wild value from mattering."""

import numpy as np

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
