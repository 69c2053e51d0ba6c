"""The old pool as a stock: cohorts flow in as they pass the triangle's last age, and a share drifts away each day."""

import numpy as np

from daybreak.core.arrays import Floats
from daybreak.core.cohorts import Cohorts
from daybreak.growth.triangle import recency

_CHURN_RATES = np.concatenate([[0], np.geomspace(1e-4, 0.05, 24)])[:, None]
_HALF_LIFE = 90


def project_pool(cohorts: Cohorts, inflow: Floats) -> Floats:
    """The pool's active users on an ordinary day, for the cohorts' days and the later days of `inflow`.

    `inflow` is the daily active users that each day's arrivals bring. The churn rate is the one that fits the past
    best, with recent days counting most, as is the number of users who came from no cohort.
    """
    active, (days, ages) = cohorts.old_active, cohorts.active.shape
    left, weights = (1 - _CHURN_RATES) ** np.arange(len(inflow)), recency(days, _HALF_LIFE)
    stocks = left * np.cumsum(inflow / left, axis=1)
    if active[:ages].any():
        # They were there at the start, or they keep coming, as a segment's visitors from other segments do.
        others = left if cohorts.old_sizes[0] > 0 else np.cumsum(left, axis=1)
        seen = others[:, :days]
        amounts = (seen * (active - stocks[:, :days])) @ weights / (seen**2 @ weights)
        stocks += amounts.clip(min=0)[:, None] * others
    best: Floats = stocks[np.argmin((stocks[:, :days] - active) ** 2 @ weights)]
    return best
