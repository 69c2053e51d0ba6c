"""Turns false incidents a year into the score that each series must reach."""

import numpy as np

from daybreak.core.arrays import Floats
from daybreak.core.period import Grain

LONE_SENSITIVITY = 1.0
"""False incidents a year for a series that is watched by itself."""

DATES_A_YEAR: dict[Grain, float] = {"hour": 8766, "day": 365.25, "week": 52.18, "month": 12}

# Quiet scores are taken to pass KNEE on one date in ten, and then to grow e times rarer with every TAIL.
# That tail is heavier than the normal one, which leaves room for the error in a learnt scale.
KNEE, TAIL = 1.645, 0.5


def limit_for(budget: float, grain: Grain) -> float:
    """The score that a quiet series passes at most `budget` times a year."""
    chance = budget / DATES_A_YEAR[grain]
    return max(KNEE + TAIL * float(np.log(0.1 / chance)), 2.0)


def limits_for(budget: float, grain: Grain, segments: int) -> Floats:
    """For a total and then each of its segments. The total gets half of the budget and they share the rest."""
    if not segments:
        return np.array([limit_for(budget, grain)])
    return np.array([limit_for(budget / 2, grain)] + [limit_for(budget / 2 / segments, grain)] * segments)
