"""Finds the dates on which a total or one of its segments passes its limit."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property

import numpy as np

from daybreak.anomalies import budget
from daybreak.anomalies.noise import WARM_UP
from daybreak.anomalies.scores import SPANS, Scores
from daybreak.core.metric import Metric
from daybreak.core.period import Period, midnight
from daybreak.core.segment import Segment

AFTERMATH = timedelta(days=14)
"""How long after an incident or an event the forecast may still be bent by it."""
EVENT_MOVE = 2.0
"""The score from which a declared event is taken to have moved a series the harmful way."""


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
class Lookout:
    """The series that share a budget and its incidents: the first of `rows`, and then segments within it."""

    metric: Metric
    scores: Scores
    rows: Sequence[int]
    budget: float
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

    def limit(self, row: int, sign: int) -> float:
        """The score at which a series alerts. The total gets half of the budget and its segments share the rest."""
        segments = len(self.rows) - 1
        share = 1 if not segments else 0.5 if row == self.rows[0] else 0.5 / segments
        side = (
            budget.HARMFUL_SHARE
            if self.is_harmful(sign)
            else 1 - budget.HARMFUL_SHARE
            if self.is_welcome(sign)
            else 0.5
        )
        return budget.limit_for(self.budget * share * side, self.scores.panel.grain)

    @cached_property
    def signals(self) -> dict[int, list[Signal]]:
        """By date. A jump comes before a drift, and of several drifts the most surprising one counts."""
        by_span = self.scores.by_span[:, self.rows]
        found = defaultdict(list)
        for sign in (-1, 1):
            limits = np.full((len(SPANS), len(self.rows), 1), self.limit(self.rows[-1], sign), np.float32)
            limits[:, 0] = self.limit(self.rows[0], sign)
            limits[1:] *= budget.WELCOME_DRIFT if self.is_welcome(sign) else 1
            passed = sign * by_span >= limits
            for index, t in np.argwhere(passed.any(axis=0)).tolist():
                sizes = np.where(passed[:, index, t], sign * by_span[:, index, t], 0)
                test = 0 if sizes[0] else int(sizes.argmax())
                start = t + 1 - int(SPANS[test])
                found[t].append(Signal(self.rows[index], t, start, start, sign * float(sizes[test])))
        return dict(found)

    def is_worth_telling(self, signal: Signal) -> bool:
        """Whether it is large enough, in a series that is past its first days, and no declared event's doing."""
        values = self.scores.panel.values[signal.row]
        expected = self.scores.expected(signal.row, signal.origin, signal.t)
        if abs(values[signal.t] - expected) < self.metric.min_change * abs(expected):
            return False
        is_young = np.count_nonzero(np.abs(values[: signal.start]) > 0) < WARM_UP[self.scores.panel.grain]
        if is_young and signal.row != self.rows[0]:
            return False
        return not any(self._is_due_to(event, signal) for event in self._events)

    def threshold_passed(self, t: int, sign: int) -> float | None:
        """The plain threshold that the total is beyond on that side, if any."""
        threshold = self.metric.alert_above if sign > 0 else self.metric.alert_below
        value = self.scores.panel.values[self.rows[0], t]
        return threshold if threshold is not None and sign * (value - threshold) > 0 else None

    def gap_in_total(self, row: int, origin: int, t: int) -> float:
        """A series' gap in units that compare across segments: for a ratio, those of its numerator."""
        panel = self.scores.panel
        weight = 1.0 if panel.denominators is None else panel.denominators[row, t]
        return float(weight * (panel.values[row, t] - self.scores.expected(row, origin, t)))

    @cached_property
    def _events(self) -> list[range]:
        """The columns of each declared event."""
        dates = self.scores.panel.dates
        ends = [
            (midnight(event.first_day), Period.containing(midnight(event.last_day), "day").end)
            for event in self.scores.replay.calendar.events
        ]
        return [range(dates.searchsorted(start), dates.searchsorted(end)) for start, end in ends]

    def _is_due_to(self, event: range, signal: Signal) -> bool:
        """An event may do anything on its first day, and go on that way. A fall back to the old level is its end."""
        scores, row, sign, t = self.scores, signal.row, signal.sign, signal.t
        if not event or t < event.start or scores.dates[signal.start] > scores.dates[event[-1]] + AFTERMATH:
            return False
        day_one = [c for c in event[:24] if c <= t and scores.dates[c].date() == scores.dates[event.start].date()]
        began_so = any(sign * scores.score(row, event.start, c) >= EVENT_MOVE for c in day_one)
        if signal.start <= event[-1] and (t in day_one or began_so or self.is_welcome(sign)):
            return True
        has_moved = any(-sign * scores.score(row, event.start, c) >= EVENT_MOVE for c in event if c < t)
        return has_moved and not sign * scores.score(row, event.start, t) >= EVENT_MOVE
