"""Turns false incidents a year into the score that a series must reach."""

import math

import pandas as pd

from daybreak.anomalies.noise import MEMORY
from daybreak.core.arrays import Floats
from daybreak.core.period import Grain

LONE_SENSITIVITY = 2.0
"""False incidents a year for a series that is watched by itself."""

DATES_A_YEAR: dict[Grain, float] = {"hour": 8766, "day": 365.25, "week": 52.18, "month": 12}

# On quiet data, some test passes KNEE on one side on one date in a hundred, and e times less often for each further
# TAIL. That is a heavier tail than the normal one, which leaves room for skew and for error in a learnt spread.
KNEE, TAIL = 2.7, 0.45
LOWEST = 2.0

HARMFUL_SHARE = 0.9
"""Bad news gets most of the budget, because missing it costs more."""
WELCOME_DRIFT = 1.25
"""Slow growth is seldom news, so a welcome drift must be this much further out than a welcome jump."""


def limit_for(budget: float, grain: Grain) -> float:
    """The score that a quiet series passes on one side at most `budget` times a year."""
    return max(KNEE + TAIL * math.log(0.01 * DATES_A_YEAR[grain] / budget), LOWEST)


def limit_from_record(highest: Floats, budget: float, grain: Grain) -> Floats:
    """For each date, the score that the highest of many segments passes `budget` times a year, going by their past.

    Real segments have heavier tails than quiet data. The highest of many scores follows a Gumbel law, which is
    fitted here through its median and its ninth decile, so that the few dates with true incidents do not count.
    """
    earlier = pd.Series(highest).shift().rolling(MEMORY[grain] // 2, min_periods=MEMORY[grain] // 10)
    middle, high = earlier.quantile(0.5).to_numpy(), earlier.quantile(0.9).to_numpy()
    tail = (high - middle) / math.log(math.log(0.5) / math.log(0.9))
    limits: Floats = high + tail * math.log(-math.log(0.9) * DATES_A_YEAR[grain] / budget)
    return limits
