"""The old pool as a stock: cohorts flow in as they pass the triangle's last age, and a share drifts away each day."""

import numpy as np

from daybreak.core.arrays import Floats
from daybreak.core.cohorts import Cohorts
from daybreak.growth.triangle import recency

_CHURN_RATES = np.concatenate([[0], np.geomspace(1e-4, 0.05, 24)])
_HALF_LIFE = 90


def project_pool(cohorts: Cohorts, inflow: Floats) -> Floats:
    """The pool's active users on an ordinary day, for the cohorts' days and the later days of `inflow`.

    `inflow` is the daily active users that each day's arrivals bring. The stock at the start and the churn rate are
    those that fit the past best, with recent days counting most.
    """
    active, days = cohorts.old_active, len(cohorts.days)
    left = (1 - _CHURN_RATES[:, None]) ** np.arange(len(inflow))
    arrived = left * np.cumsum(inflow / left, axis=1)
    weights = recency(days, _HALF_LIFE)
    seen = left[:, :days]
    starts = np.maximum((seen * (active - arrived[:, :days])) @ weights / (seen**2 @ weights), 0) * (
        cohorts.old_sizes[0] > 0
    )
    stocks = starts[:, None] * left + arrived
    best: Floats = stocks[np.argmin((stocks[:, :days] - active) ** 2 @ weights)]
    return best
