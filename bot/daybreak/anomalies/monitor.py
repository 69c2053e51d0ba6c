"""Finds the dates on which a total or one of its segments passes its control limit."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property

import numpy as np
import pandas as pd

from daybreak.anomalies.noise import MEMORY
from daybreak.anomalies.scores import SPANS, Scores
from daybreak.core.arrays import Floats
from daybreak.core.metric import Metric
from daybreak.core.period import Grain
from daybreak.core.segment import Segment

AFTERMATH = timedelta(days=14)
"""How long after an incident or an event the forecast may still be bent by it."""


@dataclass(frozen=True)
class Signal:
    """One series beyond its limit on date t, against the forecast made before `origin`. Dates are columns."""

    row: int
    t: int
    start: int
    origin: int
    score: float

    @property
    def sign(self) -> int:
        return 1 if self.score > 0 else -1


@dataclass(frozen=True, eq=False)
class Monitor:
    """The series that share a budget and its incidents: the first of `rows`, and then segments within it."""

    metric: Metric
    scores: Scores
    rows: Sequence[int]
    false_alarm_rate: float
    """False incidents a year."""

    @property
    def scope(self) -> Segment:
        return self.segment(self.rows[0])

    def segment(self, row: int) -> Segment:
        return self.scores.panel.segments[row]

    def is_harmful(self, sign: int) -> bool:
        return self.metric.good == ("down" if sign > 0 else "up")

    def is_welcome(self, sign: int) -> bool:
        return self.is_harmful(-sign)

    def limit(self, row: int, sign: int, t: int) -> float:
        """The score at which a series alerts on that side."""
        return float(self._limits[sign][int(row != self.rows[0]), t])

    @cached_property
    def _limits(self) -> dict[int, Floats]:
        """For each side, (2, dates): the total's limit and each segment's. The total gets half of the budget."""
        grain, segments, limits = self.scores.panel.grain, list(self.rows[1:]), {}
        for sign in (-1, 1):
            side = 0.5 + (HARMFUL_SHARE - 0.5) * (self.is_harmful(sign) - self.is_welcome(sign))
            share = self.false_alarm_rate * side / (2 if segments else 1)
            limits[sign] = np.full((2, len(self.scores.dates)), limit_for(share, grain))
            if segments:
                record = limit_from_record(np.fmax.reduce(sign * self.scores.by_span[0, segments]), share, grain)
                limits[sign][1] = np.fmax(record, limit_for(share / len(segments), grain))
        return limits

    @cached_property
    def signals(self) -> dict[int, list[Signal]]:
        """By date. A jump comes before a drift, and of several drifts the most surprising one counts."""
        by_span = self.scores.by_span[:, self.rows]
        found = defaultdict(list)
        for sign in (-1, 1):
            limits = self._limits[sign][np.arange(len(self.rows)).clip(max=1)]
            passed = sign * by_span >= limits * (WELCOME_DRIFT if self.is_welcome(sign) else 1)
            passed[0] = sign * by_span[0] >= limits
            for index, t in np.argwhere(passed.any(axis=0)).tolist():
                sizes = np.where(passed[:, index, t], sign * by_span[:, index, t], 0)
                test = 0 if sizes[0] else int(sizes.argmax())
                start = t + 1 - int(SPANS[test])
                found[t].append(Signal(self.rows[index], t, start, start, sign * float(sizes[test])))
        return dict(found)

    def threshold_passed(self, t: int, sign: int) -> float | None:
        """The plain threshold that the total is beyond on that side, if any."""
        threshold = self.metric.alert_above if sign > 0 else self.metric.alert_below
        value = self.scores.panel.values[self.rows[0], t]
        return threshold if threshold is not None and sign * (value - threshold) > 0 else None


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
