"""The classical checks of one series: spread, season, stationarity and what a forecast leaves unexplained."""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd

from daybreak.core.arrays import Floats
from daybreak.core.calendar import Calendar
from daybreak.core.errors import InputError, TooLittleHistory
from daybreak.core.panel import Panel
from daybreak.forecast import tuning
from daybreak.forecast.engine import replay
from daybreak.forecast.models.problem import SEASONS, fill_gaps
from daybreak.forecast.models.stationarity import (
    boxcox_lambda,
    difference,
    kpss_test,
    seasonal_strength,
    suggest_differences,
)

SIGNIFICANCE = 0.05


@dataclass(frozen=True)
class Test:
    statistic: float
    p_value: float

    @property
    def rejects(self) -> bool:
        return self.p_value < SIGNIFICANCE


@dataclass(frozen=True, eq=False)
class Diagnosis:
    parts: pd.DataFrame
    """By date: `value`, its rolling `mean` and `deviation`, `trend`, `seasonal`, `remainder` and one-step `error`."""
    season: int
    window: int
    gaps: int
    """How many missing values were filled in for the tests."""
    multiplicative: bool
    seasonal_strength: float
    box_cox: float | None
    differences: int
    seasonal_differences: int
    correlations: pd.DataFrame
    """By lag, after the suggested differencing: `acf` and `pacf`."""
    chance_correlation: float
    """The size below which 95% of pure noise's correlations stay."""
    adf: Test
    kpss: Test
    phillips_perron: Test
    ljung_box: Test
    ljung_box_lags: int


def diagnose(panel: Panel, calendar: Calendar) -> Diagnosis:
    """Examine the panel's only series."""
    from arch.unitroot import PhillipsPerron
    from arch.utility.exceptions import InfeasibleTestException
    from statsmodels.stats.diagnostic import acorr_ljungbox
    from statsmodels.tsa.stattools import acf, adfuller, pacf

    season, given = SEASONS[panel.grain], panel.series(panel.segments[0])
    if given.count() < (needed := max(30, 2 * season + 6)):
        raise TooLittleHistory(f"There is too little history to diagnose: it needs {needed} {panel.grain}s.")
    errors = pd.Series(replay(panel, calendar).errors[0], panel.dates)
    given = given.loc[given.first_valid_index() : given.last_valid_index()].tail(tuning.DIAGNOSED_VALUES)
    values = fill_gaps(given.to_numpy(), season)
    ordinary, seasonal = suggest_differences(values, season)
    changes = difference(values, ordinary, seasonal, season)
    if np.allclose(changes, changes[0], rtol=0, atol=1e-9 * np.abs(values).max()):
        raise InputError("The series is constant or follows an exact pattern, so there is nothing to test.")
    power, window = boxcox_lambda(values, season), 4 * season if panel.grain == "day" else season
    multiplicative = power is not None and power < 0.5
    lags = min(max(3 * season, 30), len(changes) // 2 - 1)
    recent_errors = errors[given.index].dropna()
    box_lags = max(1, min(2 * season, len(recent_errors) // 5))
    box = acorr_ljungbox(recent_errors, [box_lags]).iloc[0]
    with warnings.catch_warnings(action="ignore"):
        adf_statistic, adf_p_value, *_ = adfuller(values)
        try:
            perron = PhillipsPerron(values)
            phillips_perron = Test(perron.stat, perron.pvalue)
        except InfeasibleTestException:
            raise InputError("The series varies too rarely to test. Roll it up with --grain.") from None
    rolling = pd.Series(values, given.index).rolling(window)
    parts = pd.DataFrame({"value": given, "mean": rolling.mean(), "deviation": rolling.std(), "error": recent_errors})
    return Diagnosis(
        parts=parts.assign(**_decomposed(values, season, multiplicative)),
        season=season,
        window=window,
        gaps=int(given.isna().sum()),
        multiplicative=multiplicative,
        seasonal_strength=seasonal_strength(values, season),
        box_cox=power,
        differences=ordinary,
        seasonal_differences=seasonal,
        correlations=pd.DataFrame({"acf": acf(changes, nlags=lags), "pacf": pacf(changes, lags, "ywm")}).iloc[1:],
        chance_correlation=1.96 / np.sqrt(len(changes)),
        adf=Test(adf_statistic, adf_p_value),
        kpss=Test(*kpss_test(values)),
        phillips_perron=phillips_perron,
        ljung_box=Test(box["lb_stat"], box["lb_pvalue"]),
        ljung_box_lags=box_lags,
    )


def _decomposed(values: Floats, season: int, multiplicative: bool) -> dict[str, Floats]:
    from statsmodels.tsa.seasonal import seasonal_decompose

    parts = seasonal_decompose(values, "multiplicative" if multiplicative else "additive", period=season)
    return {"trend": parts.trend, "seasonal": parts.seasonal, "remainder": parts.resid}
