"""Finds the dates on which a total or one of its segments passes its control limit."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from daybreak.anomalies import tuning
from daybreak.anomalies.scores import Scores
from daybreak.core.arrays import Floats
from daybreak.core.metric import Metric
from daybreak.core.period import Grain
from daybreak.core.segment import Segment

_DATES_A_YEAR: dict[Grain, float] = {"hour": 8766, "day": 365.25, "week": 52.18, "month": 12, "quarter": 4}


@dataclass(frozen=True)
class Signal:
    """One series beyond its limit on date t, against the forecast made before `origin`. Dates are columns."""

    row: int
    t: int
    start: int
    """The first date of the move: t for a jump, and earlier for a drift."""
    origin: int
    score: float

    @property
    def sign(self) -> int:
        return 1 if self.score > 0 else -1


@dataclass(frozen=True, eq=False)
class Monitor:
    """Series that share a false-alarm rate and their incidents: the first of `rows`, and then segments within it."""

    metric: Metric
    scores: Scores
    rows: Sequence[int]
    false_alarm_rate: float
    """False incidents a year on quiet data."""

    @property
    def scope(self) -> Segment:
        return self.segment(self.rows[0])

    def segment(self, row: int) -> Segment:
        return self.scores.panel.segments[row]

    @cached_property
    def segment_counts(self) -> Counter[tuple[str, ...]]:
        """How many of the series there are for each set of dimensions."""
        return Counter(tuple(dict(self.segment(row))) for row in self.rows)

    def is_harmful(self, sign: int) -> bool:
        return self.metric.good == ("down" if sign > 0 else "up")

    def is_welcome(self, sign: int) -> bool:
        return self.is_harmful(-sign)

    def limit(self, row: int, sign: int, t: int) -> float:
        """The score at which a series signals on that side."""
        return float(self._limits[sign][int(row != self.rows[0]), t])

    @cached_property
    def _limits(self) -> dict[int, Floats]:
        """For each side, (2, dates): the total's limit, and that of each of its segments."""
        grain, segments, limits = self.scores.panel.grain, list(self.rows[1:]), {}
        for sign in (-1, 1):
            side = 0.5 + (tuning.HARMFUL_SHARE - 0.5) * (self.is_harmful(sign) - self.is_welcome(sign))
            rate = self.false_alarm_rate * side
            total_rate = rate * tuning.TOTAL_SHARE if segments else rate
            limits[sign] = np.full((2, len(self.scores.dates)), _limit_for(total_rate, grain))
            if segments:  # They divide their rate equally, as in a Bonferroni correction.
                highest, rest = np.fmax.reduce(sign * self.scores.by_test[0, segments]), rate - total_rate
                limits[sign][1] = np.fmax(_gumbel_limit(highest, rest, grain), _limit_for(rest / len(segments), grain))
        return limits

    @cached_property
    def signals(self) -> dict[int, list[Signal]]:
        """By date, at most one for a series and side: the jump test's, or else the drift test's that scores highest."""
        by_test = self.scores.by_test[:, self.rows]
        found, windows = defaultdict(list), np.array(self.scores.tests)[:, :1, None]
        relief = tuning.OVERLAP_RELIEF * np.log(windows) if self.scores.panel.grain == "hour" else 0
        for sign in (-1, 1):
            limits = self._limits[sign][np.arange(len(self.rows)).clip(max=1)]
            passed = sign * by_test >= (limits - relief) * (tuning.WELCOME_DRIFT if self.is_welcome(sign) else 1)
            passed[0] = sign * by_test[0] >= limits
            for index, t in np.argwhere(passed.any(axis=0)).tolist():
                sizes = np.where(passed[:, index, t], sign * by_test[:, index, t], 0)
                test = 0 if sizes[0] else int(sizes.argmax())
                start = t + 1 - self.scores.tests[test][1]
                found[t].append(Signal(self.rows[index], t, start, start, sign * float(sizes[test])))
        return dict(found)

    def threshold_passed(self, t: int, sign: int) -> float | None:
        """The plain threshold that the total is beyond on that side, if any."""
        threshold = self.metric.alert_above if sign > 0 else self.metric.alert_below
        value = self.scores.panel.values[self.rows[0], t]
        return threshold if threshold is not None and sign * (value - threshold) > 0 else None


def _limit_for(rate: float, grain: Grain) -> float:
    """The score that a quiet series passes on one side at most `rate` times a year.

    The tail is taken as exponential. That is heavier than the normal one, to allow for skew and for learnt deviations.
    """
    limit = tuning.TAIL_START + tuning.TAIL_SCALE * math.log(0.01 * _DATES_A_YEAR[grain] / rate)
    return max(limit, tuning.LOWEST_LIMIT[grain])


def _gumbel_limit(highest: Floats, rate: float, grain: Grain) -> Floats:
    """For each date, the score that the highest of many segments passes `rate` times a year, going by their past.

    Real segments have heavier tails than quiet data. The highest of many scores follows the law of Gumbel (1958),
    "Statistics of Extremes". It is fitted through its median and ninth decile, so that true incidents do not count.
    """
    most, fewest = (int(tuning.MEMORY[grain] * share) for share in (tuning.GUMBEL_MEMORY, tuning.GUMBEL_WARM_UP))
    earlier = pd.Series(highest).shift().rolling(most, min_periods=fewest)
    middle, high = earlier.quantile(0.5).to_numpy(), earlier.quantile(0.9).to_numpy()
    scale = (high - middle) / math.log(math.log(0.5) / math.log(0.9))
    limits: Floats = high + scale * math.log(-math.log(0.9) * _DATES_A_YEAR[grain] / rate)
    return limits
