"""A regression like Prophet (Taylor and Letham 2018): trend changepoints, Fourier cycles, holidays and events."""

import numpy as np
import pandas as pd
from sklearn.linear_model import Lasso

from daybreak.core.arrays import Floats
from daybreak.forecast import tuning
from daybreak.forecast.models.features import fourier_terms, special_days
from daybreak.forecast.models.problem import Fit, Problem, bands_from_errors, following


def prophet_style(problem: Problem) -> Fit:
    """Lasso keeps only the changepoints that the data needs. Bands come from refits at earlier origins."""
    problem.filled(at_least=20)
    known = pd.concat([fourier_terms(problem), special_days(problem)], axis=1)
    size, horizon = len(problem.values), problem.horizon
    origins = np.unique(np.linspace(0.75 * size, size - 2, tuning.REFIT_ORIGINS).astype(int))
    paths = np.array([_fit(problem, known, origin)[0] for origin in origins])
    expected, coefficients = _fit(problem, known, size)
    return Fit(bands_from_errors(expected, following(problem.values, origins, horizon) - paths), coefficients)


def _fit(problem: Problem, known: pd.DataFrame, origin: int) -> tuple[Floats, dict[str, float]]:
    """The forecast from the values before `origin`, and the coefficients in the metric's units."""
    steps = np.arange(len(problem.dates))
    bends = np.unique(np.linspace(0, tuning.CHANGEPOINT_SHARE * origin, tuning.CHANGEPOINTS + 1).astype(int))[1:]
    names = ["slope", *(f"slope change on {day}" for day in problem.dates[bends].astype(str)), *known.columns]
    terms = np.c_[steps, np.maximum(steps[:, None] - bends, 0), known]
    # Lasso has one penalty. A column made some times larger feels that much less of it.
    sizes = np.r_[
        tuning.LASSO_RELIEF / origin, np.full(len(bends), 1 / origin), np.full(known.shape[1], tuning.LASSO_RELIEF)
    ]
    rows = np.flatnonzero(np.isfinite(problem.values[:origin]))
    scale = problem.values[rows].std() or 1.0
    lasso = Lasso(tuning.LASSO_PENALTY, precompute=True, max_iter=5000).fit(
        terms[rows] * sizes, problem.values[rows] / scale
    )
    weights, intercept = lasso.coef_ * sizes * scale, lasso.intercept_ * scale
    used = {name: weight for name, weight in zip(names, weights, strict=True) if weight}
    return terms[origin : origin + problem.horizon] @ weights + intercept, {"intercept": intercept, **used}
