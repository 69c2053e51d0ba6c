"""The baselines that any model should beat."""

import numpy as np
import pandas as pd

from daybreak.forecast import tuning
from daybreak.forecast.models.problem import Fit, Problem, bands_from_errors, following


def seasonal_naive(problem: Problem) -> Fit:
    """Repeat the last season."""
    season = problem.season
    values = problem.filled(at_least=season + 2)
    origins = np.arange(season, len(values) + 1)[-tuning.NAIVE_ORIGINS :]
    paths = values[origins[:, None] - season + np.arange(problem.horizon) % season]
    return Fit(bands_from_errors(paths[-1], following(problem.values, origins, problem.horizon) - paths))


def moving_average(problem: Problem) -> Fit:
    """Repeat the mean of the last day of hours, week of days, or four weeks or months."""
    window = problem.season if problem.grain in ("hour", "day") else 4
    means = pd.Series(problem.filled(at_least=window + 2)).rolling(window).mean().to_numpy()
    origins = np.arange(window, len(means) + 1)[-tuning.NAIVE_ORIGINS :]
    errors = following(problem.values, origins, problem.horizon) - means[origins - 1, None]
    return Fit(bands_from_errors(np.full(problem.horizon, means[-1]), errors), {"window": window})
