"""Incidents, and what can happen to them. They are stored as JSON, so renaming a field needs a migration."""

import hashlib
import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal, Self

from daybreak.anomalies import tuning
from daybreak.anomalies.assessment import Correction, Observation, overall_change
from daybreak.core.explanation import Cost, Explanation
from daybreak.core.metric import Metric
from daybreak.core.period import Grain
from daybreak.core.segment import TOTAL, Segment

Trigger = Literal["jump", "drift", "threshold", "gap"]
"""One date far from its forecast; several that add up; `alert_below` or `alert_above`; or dates that never loaded."""
State = Literal["open", "recovered", "accepted", "expired", "corrected"]
ChangeKind = Literal["opened", "escalated", "recovered", "accepted", "expired", "corrected"]
MarkKind = Literal["expected", "real"]


@dataclass(frozen=True)
class Mark:
    """What somebody said of an incident in Slack."""

    kind: MarkKind
    by: str
    at: datetime


@dataclass(frozen=True)
class Incident:
    id: str
    """Short, and the same on every replica and in every replay."""
    group: str
    """The id of the first of the incidents that have one cause. They share a message and a thread."""
    metric: str
    grain: Grain
    segment: Segment
    """The series that the readings belong to: the widest one that alerted."""
    direction: Literal["up", "down"]
    harmful: bool
    trigger: Trigger
    start: datetime
    """The first abnormal date. For a drift it is earlier than `opened`."""
    opened: datetime
    origin: datetime
    """The baseline is the forecast made before this date. It is `start`, or for a relapse the earlier incident's."""
    focus: Segment
    """The series with the highest score when it opened: `segment`, or one within it."""
    readings: tuple[Observation, ...]
    """From `start` to the last date judged, each against the baseline."""
    abnormal: tuple[datetime, ...]
    """`opened`, and each later date on which it was still abnormal."""
    announced: float
    """The size of its residual when it opened or last escalated."""
    scope: Segment = TOTAL
    """A report that is limited to a segment has incidents of its own, which name nothing outside it."""
    threshold: float | None = None
    state: State = "open"
    closed: datetime | None = None
    mark: Mark | None = None
    held: bool = False
    """It opened under a mute, and nobody has been told of it."""
    explanation: Explanation | None = None
    """Splits the gap from `onset` to `last_abnormal`."""

    @property
    def sign(self) -> int:
        return 1 if self.direction == "up" else -1

    @property
    def last_abnormal(self) -> datetime:
        return self.abnormal[-1]

    @property
    def latest(self) -> Observation:
        return self.readings[-1]

    @property
    def headline(self) -> Observation:
        """The newest abnormal reading."""
        return next(reading for reading in self.readings if reading.date == self.last_abnormal)

    @property
    def worst(self) -> Observation:
        return max(self.readings, key=lambda reading: self.sign * (reading.gap or 0))

    @property
    def onset(self) -> datetime:
        """When it most likely began. An hourly drift is found in a sum of hours, of which the first may be ordinary."""
        opening = [reading for reading in self.readings if reading.date <= self.opened and reading.gap is not None]
        if self.grain != "hour" or not opening:
            return self.start

        def strength(first: int) -> float:
            hours = opening[first:]
            return self.sign * overall_change(hours) * math.sqrt(sum(abs(hour.expected or 0) for hour in hours))

        return opening[max(range(len(opening)), key=strength)].date

    @property
    def is_severe(self) -> bool:
        """Whether it is worth waking someone: it passed a threshold, or harmfully halved or doubled its whole scope.

        The newest abnormal date can show that, and so can all its dates together. A gap in the data is severe too.
        """
        if self.threshold is not None or self.trigger == "gap":
            return True
        so_far = overall_change(reading for reading in self.readings if reading.date <= self.last_abnormal)
        changes = (so_far, self.headline.change if self.headline.expected else self.sign * math.inf)
        least = tuning.SEVERE_RATIO - 1 if self.sign > 0 else 1 - 1 / tuning.SEVERE_RATIO
        return self.harmful and self.segment == self.scope and any(self.sign * (c or 0) >= least for c in changes)

    @property
    def baseline_ends(self) -> datetime:
        """The last date to judge against the baseline. After several bad dates, new forecasts are off for a while."""
        if self.state == "corrected":
            return datetime.min
        is_kept = self.state == "recovered" and len(self.abnormal) > 1
        keep = tuning.KEEP_BASELINE[self.grain]
        # Otherwise relapse after relapse would keep a baseline in use long after it has gone stale.
        return self.latest.date + keep * (is_kept and self.start - self.origin <= 2 * keep)

    @property
    def cost(self) -> Cost | None:
        return self.explanation.cost if self.explanation else None

    def beside(self, others: Iterable["Incident"]) -> list["Incident"]:
        """Those of `others` that its explanation does not already tell of, on its way down the tree."""
        told = {factor.name for factor in self.explanation.main_factors} if self.explanation else set()
        return [other for other in others if other.metric not in told]

    def limited_to(self, metrics: Collection[str]) -> Self:
        """With no word of any other metric."""
        return replace(self, explanation=self.explanation and self.explanation.limited_to(metrics))

    def closed_as(self, state: State) -> Self:
        return replace(self, state=state, closed=self.latest.date)


@dataclass(frozen=True)
class Change:
    """One entry in the log. `accepted` with no mark is a welcome shift that has become the new normal."""

    kind: ChangeKind
    metric: str
    date: datetime
    """The date whose value brought it about."""
    incident: Incident | None = None
    """As it stood just then. None for a correction that touches no incident."""
    correction: Correction | None = None
    scope: Segment = TOTAL
    id: int = 0
    """Increases with each entry stored. A preview's changes have 0."""

    @classmethod
    def to(cls, incident: Incident, kind: ChangeKind) -> Self:
        return cls(kind, incident.metric, incident.latest.date, incident, scope=incident.scope)


@dataclass(frozen=True)
class Mute:
    """Holds back a metric's alerts. Its incidents are still tracked and shown."""

    metric: str
    until: datetime
    by: str
    segment: Segment = TOTAL

    def covers(self, metric: str, scope: Segment) -> bool:
        return metric == self.metric and scope.is_within(self.segment)


def incident_id(metric: Metric, scope: Segment, segment: Segment, opened: datetime, sign: int) -> str:
    identity = (metric.name, metric.definition, scope.key, segment.key, opened.isoformat(), sign)
    return hashlib.sha256(repr(identity).encode()).hexdigest()[:8]


def by_message(changes: Iterable[Change]) -> list[tuple[Change, ...]]:
    """Changes of one kind to incidents with one cause share a message. So do all the other corrections."""
    messages: dict[tuple[str, str | None], list[Change]] = {}
    for change in changes:
        messages.setdefault((change.kind, change.incident.group if change.incident else None), []).append(change)
    return [tuple(message) for message in messages.values()]
