"""Finds the dates on which a total or one of its segments passes its limit."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from daybreak.anomalies.budget import limits_for
from daybreak.anomalies.scores import SPANS, Scores
from daybreak.core.metric import Metric
from daybreak.core.segment import Segment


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

    @property
    def scope(self) -> Segment:
        return self.segment(self.rows[0])

    @cached_property
    def limits(self) -> dict[int, float]:
        limits = limits_for(self.budget, self.scores.panel.grain, len(self.rows) - 1)
        return dict(zip(self.rows, limits.tolist(), strict=True))

    @cached_property
    def signals(self) -> dict[int, list[Signal]]:
        """By date. A jump comes before a drift, and of several drifts the most surprising one counts."""
        by_span = self.scores.by_span[:, self.rows]
        limits = np.array(list(self.limits.values()))[:, None]
        found = defaultdict(list)
        for index, t in np.argwhere((np.abs(by_span) >= limits).any(axis=0)).tolist():
            sizes = np.abs(by_span[:, index, t])
            k = 0 if sizes[0] >= limits[index, 0] else int(np.nanargmax(sizes))
            start = t + 1 - int(SPANS[k])
            found[t].append(Signal(self.rows[index], t, start, start, float(by_span[k, index, t])))
        return dict(found)

    def segment(self, row: int) -> Segment:
        return self.scores.panel.segments[row]

    def is_harmful(self, sign: int) -> bool:
        return self.metric.good == ("down" if sign > 0 else "up")

    def is_worth_telling(self, signal: Signal) -> bool:
        expected = self.scores.expected(signal.row, signal.origin, signal.t)
        gap = self.scores.panel.values[signal.row, signal.t] - expected
        return bool(abs(gap) >= self.metric.min_change * abs(expected))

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
