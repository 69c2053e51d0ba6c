"""How often a series must be differenced to be stationary."""

import warnings

import numpy as np

from daybreak.core.arrays import Floats

STRONG_SEASON = 0.64
"""The seasonal strength above which a seasonal difference is taken, as in R's `forecast::nsdiffs`."""


def seasonal_strength(values: Floats, season: int) -> float:
    """The share of the variance around the trend that the season explains, by STL. 0 with under two seasons."""
    from statsmodels.tsa.seasonal import STL

    if len(values) <= 2 * season or np.ptp(values) == 0:
        return 0.0
    parts = STL(values, period=season, seasonal=13).fit()
    return float(max(0, 1 - np.var(parts.resid) / np.var(parts.resid + parts.seasonal)))


def kpss_test(values: Floats) -> tuple[float, float]:
    """The statistic and its p-value, which the tables limit to between 0.01 and 0.1."""
    from statsmodels.tsa.stattools import kpss

    with warnings.catch_warnings(action="ignore"):
        statistic, p_value, *_ = kpss(values, nlags=int(3 * np.sqrt(len(values)) / 13))
    return float(statistic), float(p_value)


def difference(values: Floats, ordinary: int, seasonal: int, season: int) -> Floats:
    return np.diff(values[season:] - values[:-season] if seasonal else values, ordinary)


def suggest_differences(values: Floats, season: int) -> tuple[int, int]:
    """The ordinary and the seasonal order: seasonal if the season is strong, then ordinary until KPSS passes."""
    seasonal = int(seasonal_strength(values, season) > STRONG_SEASON)
    for ordinary in (0, 1):
        changes = difference(values, ordinary, seasonal, season)
        if np.ptp(changes) == 0 or kpss_test(changes)[1] >= 0.05:
            return ordinary, seasonal
    return 2 - seasonal, seasonal
