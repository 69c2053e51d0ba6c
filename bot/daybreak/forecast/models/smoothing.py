"""Exponential smoothing in state space form (Hyndman et al. 2008), fitted by statsmodels."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import boxcox, inv_boxcox
from statsmodels.tsa.exponential_smoothing.ets import ETSModel

from daybreak.core.arrays import Floats
from daybreak.forecast.models.problem import Fit, Problem, normal_bands
from daybreak.forecast.models.stationarity import boxcox_lambda


def simple(problem: Problem) -> Fit:
    """A level."""
    return _fit(problem.filled(at_least=10), problem.horizon)


def double(problem: Problem) -> Fit:
    """Holt's method: a level and a damped trend."""
    return _fit(problem.filled(at_least=10), problem.horizon, trend="add", damped_trend=True)


def holt_winters(problem: Problem) -> Fit:
    """A level, a damped trend and a season, on a Box-Cox scale if all values are positive."""
    values = problem.filled(at_least=2 * problem.season + 4)
    parts = {"trend": "add", "damped_trend": True, "seasonal": "add", "seasonal_periods": problem.season}
    power = boxcox_lambda(values, problem.season)
    if power is None:
        return _fit(values, problem.horizon, **parts)
    fit = _fit(boxcox(values, power), problem.horizon, **parts)
    # Below -1 / power there is no inverse, and the value is zero.
    bands = inv_boxcox(np.maximum(fit.bands, -1 / power if power else -np.inf), power)
    return Fit(bands, {**fit.coefficients, "box_cox_lambda": power})


def _fit(values: Floats, horizon: int, **parts: Any) -> Fit:
    scale = values.std() or 1.0  # the optimiser stalls on values far from 1
    fitted = ETSModel(pd.Series(values / scale), initialization_method="heuristic", **parts).fit(disp=False)
    ahead = fitted.get_prediction(len(values), len(values) + horizon - 1)
    bands = normal_bands(ahead.predicted_mean, np.sqrt(ahead.var_pred_mean)) * scale
    return Fit(bands, dict(zip(fitted.param_names, np.asarray(fitted.params), strict=True)))
