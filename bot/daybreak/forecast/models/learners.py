"""scikit-learn regressors on lagged values and the calendar, each forecast feeding the next step's lags."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.linear_model import LassoCV, LinearRegression, RidgeCV
from sklearn.model_selection import KFold, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, TargetEncoder

from daybreak.core.arrays import Floats, Integers
from daybreak.forecast import tuning
from daybreak.forecast.models.features import calendar_categories, special_days
from daybreak.forecast.models.problem import Fit, Problem, bands_from_errors, following


def linear(problem: Problem) -> Fit:
    return _fit(problem, LinearRegression())


def ridge(problem: Problem) -> Fit:
    return _fit(problem, RidgeCV(np.logspace(-2, 3, 11)))


def lasso(problem: Problem) -> Fit:
    return _fit(problem, LassoCV(alphas=20, cv=TimeSeriesSplit(3)))


def boosted(problem: Problem) -> Fit:
    """Trees cannot go beyond the values that they have seen, so they get each value less the last season's mean."""
    trees = GradientBoostingRegressor(loss="huber", subsample=0.8, max_features=0.5, random_state=0)
    return _fit(problem, trees, detrend=True)


@dataclass(frozen=True, eq=False)
class _Design:
    """Builds rows of features from windows of earlier values, shaped (rows, longest lag)."""

    values: Floats
    lags: Integers
    level_window: int
    """How many of a window's last values make the level that is taken off. 0 takes nothing off."""
    categories: pd.DataFrame
    special: pd.DataFrame

    @property
    def names(self) -> list[str]:
        return [*(f"lag {lag}" for lag in self.lags), *(f"{n} mean" for n in self.categories), *self.special.columns]

    def windows(self, dates: Integers) -> Floats:
        return self.values[dates[:, None] + np.arange(-self.lags[-1], 0)]

    def level(self, windows: Floats) -> Floats:
        return windows[:, -self.level_window :].mean(axis=1) if self.level_window else np.zeros(len(windows))

    def rows(self, windows: Floats, encoded: Floats, dates: Integers) -> Floats:
        lagged = windows[:, -self.lags] - self.level(windows)[:, None]
        return np.hstack([lagged, encoded, self.special.to_numpy()[dates]])


def _fit(problem: Problem, regressor: Any, *, detrend: bool = False) -> Fit:
    """Bands come from a first fit that leaves out the last fifth of the history and is tested on it."""
    values = problem.filled(at_least=30)
    lags = np.array([lag for lag in tuning.LAGS[problem.grain] if lag <= len(values) / 3])
    level_window = min(problem.season, int(lags[-1])) if detrend else 0
    design = _Design(values, lags, level_window, calendar_categories(problem), special_days(problem))
    targets = np.flatnonzero(np.isfinite(problem.values))
    training, held_out = np.split(targets[targets >= lags[-1]], [-int(tuning.HELD_OUT * len(targets))])
    paths, _ = _train_and_run(design, regressor, training, held_out, problem.horizon)
    end = np.array([len(values)])
    (expected,), weights = _train_and_run(design, regressor, np.r_[training, held_out], end, problem.horizon)
    errors = following(problem.values, held_out, problem.horizon) - paths
    return Fit(bands_from_errors(expected, errors), dict(zip(design.names, weights, strict=True)))


def _train_and_run(
    design: _Design, regressor: Any, training: Integers, origins: Integers, horizon: int
) -> tuple[Floats, Floats]:
    """The (origins, horizon) forecasts, and each feature's weight: a standardised coefficient, or an importance."""
    windows = design.windows(training)
    targets = design.values[training] - design.level(windows)
    # The encoder sees only training rows, and each of those is encoded from the other folds.
    encoder = TargetEncoder(target_type="continuous", cv=KFold(5, shuffle=True, random_state=0))
    cross_fitted = encoder.fit_transform(design.categories.iloc[training], targets)
    model = make_pipeline(StandardScaler(), clone(regressor)).fit(design.rows(windows, cross_fitted, training), targets)
    encoded, windows, steps = encoder.transform(design.categories), design.windows(origins), []
    for lead in range(horizon):
        dates = origins + lead
        steps.append(model.predict(design.rows(windows, encoded[dates], dates)) + design.level(windows))
        windows = np.c_[windows[:, 1:], steps[-1]]
    return np.transpose(steps), getattr(model[-1], "coef_" if hasattr(model[-1], "coef_") else "feature_importances_")
