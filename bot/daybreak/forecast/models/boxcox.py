"""The power that makes a series' spread independent of its level."""

import numpy as np

from daybreak.core.arrays import Floats

_TELLING_RANGE = 1.2
"""A level that moves by less than this factor cannot show how the spread depends on it."""


def boxcox_lambda(values: Floats, season: int) -> float | None:
    """Guerrero's estimate, from 0 (the log) to 1 (no change). None unless there are two seasons of positive values."""
    from statsmodels.base.transform import BoxCox

    if len(values) < 2 * season or values.min() <= 0 or np.ptp(values) == 0:
        return None
    low, high = np.quantile(np.convolve(values, np.ones(season), "valid"), [0.05, 0.95])
    if high < _TELLING_RANGE * low:
        return 1.0
    _, power = BoxCox().transform_boxcox(values, method="guerrero", bounds=(0, 1), window_length=season)
    return round(float(power), 2)
