"""The old pool as a stock: cohorts flow in as they pass the triangle's last age, and a share drifts away each day."""

import numpy as np
import pandas as pd

from daybreak.core.arrays import Floats
from daybreak.core.cohorts import Cohorts
from daybreak.growth.triangle import recency

_CHURN_RATES = np.geomspace(1e-4, 0.05, 16)[:, None]
_POWERS = np.linspace(0, 3, 31)[:, None]
_HALF_LIFE = 90
_LEVEL_DAYS = 56
_DAYS_PER_OBSERVATION = 10  # a good or bad spell lasts, so neighbouring days are not separate evidence


def project_pool(cohorts: Cohorts, inflow: Floats) -> Floats:
    """The pool's active users on an ordinary day, for the cohorts' days and the later days of `inflow`.

    `inflow` is the daily active users that each day's arrivals bring. They leave at a steady rate, or ever more slowly
    as younger users do. Each such decay is weighted by how well it fits the past, with recent days counting most.
    """
    active, (days, ages), steps = cohorts.old_active, cohorts.active.shape, np.arange(len(inflow))
    left = np.vstack([(1 - _CHURN_RATES) ** steps, (1 + steps / ages) ** -_POWERS])
    recent = recency(days, _HALF_LIFE)
    # Misses count as shares of the level, or a busy past would outweigh the present of a product that has shrunk.
    level = pd.Series(active).rolling(_LEVEL_DAYS, min_periods=1, center=True).mean().to_numpy()
    weights = recent / (np.maximum(level, level[-1]) + 1) ** 2
    stocks = np.array([np.convolve(inflow, shares)[: len(inflow)] for shares in left])
    if active[:ages].any():
        # They were there at the start, or they keep coming, as a segment's visitors from other segments do.
        others = left if cohorts.old_sizes[0] > 0 else np.cumsum(left, axis=1)
        seen = others[:, :days]
        amounts = (seen * (active - stocks[:, :days])) @ weights / (seen**2 @ weights)
        stocks += amounts.clip(min=0)[:, None] * others
    errors = (stocks[:, :days] - active) ** 2 @ weights + 1e-12
    likelihoods = (errors.min() / errors) ** (recent.sum() / _DAYS_PER_OBSERVATION)
    pool: Floats = np.average(stocks, axis=0, weights=likelihoods)
    return pool
