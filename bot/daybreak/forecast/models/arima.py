"""ARMA and seasonal ARIMA, fitted by statsmodels, with orders that are given or searched by AIC."""

from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from statsmodels.tsa.statespace.sarimax import SARIMAX

from daybreak.core.arrays import Floats
from daybreak.forecast import tuning
from daybreak.forecast.models.problem import Fit, Problem, normal_bands
from daybreak.forecast.models.stationarity import suggest_differences


class Orders(NamedTuple):
    p: int
    d: int
    q: int
    P: int = 0
    D: int = 0
    Q: int = 0
    season: int = 0

    @property
    def lost(self) -> int:
        """The values that differencing uses up."""
        return self.d + self.D * self.season


def arma(problem: Problem) -> Fit:
    recent = problem.filled(at_least=20)[-tuning.ARIMA_SEARCH_VALUES :]
    return with_orders(problem, _search(recent, Orders(1, 0, 1)))


def sarima(problem: Problem) -> Fit:
    recent = problem.filled(at_least=3 * problem.season)[-tuning.ARIMA_SEARCH_VALUES :]
    d, seasonal_d = suggest_differences(recent, problem.season)
    return with_orders(problem, _search(recent, Orders(1, d, 1, 0, seasonal_d, 1, problem.season)))


def with_orders(problem: Problem, orders: Orders) -> Fit:
    """The Kalman filter skips gaps, so this fits the values as they are."""
    problem.filled(at_least=orders.lost + sum(orders[:6]) + orders.season + 5)
    fitted = _model(problem.values, orders).fit(disp=False, cov_type="none")
    ahead = fitted.get_forecast(problem.horizon)
    actual, expected = problem.values[orders.lost :], fitted.fittedvalues[orders.lost :]
    quality = {"aic": fitted.aic, "in_sample_mape": np.nanmean(np.abs(expected / actual - 1)[actual != 0]) * 100}
    coefficients = orders._asdict() | dict(zip(fitted.param_names, fitted.params, strict=True)) | quality
    return Fit(normal_bands(ahead.predicted_mean, ahead.se_mean), coefficients)


def _model(values: Floats, orders: Orders, **options: bool) -> Any:
    trend = None if orders.lost else "c"
    return SARIMAX(values, order=orders[:3], seasonal_order=orders[3:], trend=trend, **options)


def _search(values: Floats, start: Orders) -> Orders:
    """Change one order at a time while the AIC falls (Hyndman and Khandakar 2008). Differencing stays fixed."""
    standard = (values - values.mean()) / (values.std() or 1.0)

    @cache
    def aic(orders: Orders) -> float:
        try:
            fitted = _model(standard, orders, simple_differencing=True).fit(disp=False, cov_type="none")
        except np.linalg.LinAlgError:
            return np.inf
        # A filter that has broken down reports a perfect likelihood.
        return float(fitted.aic) if np.isfinite(fitted.aic) and fitted.llf != 0 else np.inf

    best = start
    while better := next((orders for orders in _neighbours(best) if aic(orders) < aic(best)), None):
        best = better
    return best


def _neighbours(orders: Orders) -> Iterator[Orders]:
    for name in tuning.ARIMA_HIGHEST if orders.season else ("p", "q"):
        for order in (getattr(orders, name) - 1, getattr(orders, name) + 1):
            if 0 <= order <= tuning.ARIMA_HIGHEST[name]:
                yield orders._replace(**{name: order})
