"""What makes a series stationary: how often to difference it, and the Box-Cox power that steadies its spread."""

import warnings

import numpy as np

from daybreak.core.arrays import Floats
from daybreak.forecast import tuning


def seasonal_strength(values: Floats, season: int) -> float:
    """The share of the variance around the trend that the season explains, by STL (Cleveland et al. 1990)."""
    from statsmodels.tsa.seasonal import STL

    if len(values) <= 2 * season or np.ptp(values) == 0:
        return 0.0
    parts = STL(values, period=season, seasonal=13).fit()
    return float(max(0, 1 - np.var(parts.resid) / np.var(parts.resid + parts.seasonal)))


def kpss_test(values: Floats) -> tuple[float, float]:
    """The statistic of Kwiatkowski et al. (1992) and its p-value, which the tables limit to between 0.01 and 0.1."""
    from statsmodels.tsa.stattools import kpss

    with warnings.catch_warnings(action="ignore"):
        statistic, p_value, *_ = kpss(values, nlags=int(3 * np.sqrt(len(values)) / 13))
    return float(statistic), float(p_value)


def difference(values: Floats, ordinary: int, seasonal: int, season: int) -> Floats:
    return np.diff(values[season:] - values[:-season] if seasonal else values, ordinary)


def suggest_differences(values: Floats, season: int) -> tuple[int, int]:
    """The ordinary and the seasonal order: seasonal if the season is strong, then ordinary until KPSS passes."""
    seasonal = int(seasonal_strength(values, season) > tuning.STRONG_SEASON)
    for ordinary in (0, 1):
        changes = difference(values, ordinary, seasonal, season)
        if np.ptp(changes) == 0 or kpss_test(changes)[1] >= 0.05:
            return ordinary, seasonal
    return 2 - seasonal, seasonal


def boxcox_lambda(values: Floats, season: int) -> float | None:
    """Guerrero's (1993) estimate, from 0 (the log) to 1 (no change). None without two seasons of positive values."""
    from statsmodels.base.transform import BoxCox

    if len(values) < 2 * season or values.min() <= 0 or np.ptp(values) == 0:
        return None
    low, high = np.quantile(np.convolve(values, np.ones(season), "valid"), [0.05, 0.95])
    if high < tuning.BOX_COX_RANGE * low:
        return 1.0
    _, power = BoxCox().transform_boxcox(values, method="guerrero", bounds=(0, 1), window_length=season)
    return round(float(power), 2)
