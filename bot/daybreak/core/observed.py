"""What the warehouse returned."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from typing import Literal, Self

import pandas as pd

from daybreak.core.cohorts import Cohorts, PeriodCohorts
from daybreak.core.metric import Metric
from daybreak.core.panel import Panel
from daybreak.core.period import Grain
from daybreak.core.segment import TOTAL, Segment


@dataclass(frozen=True, eq=False)
class Arrivals:
    """When a source's rows are stamped, which shows a day that stopped early. Times are local."""

    hourly_events: pd.Series
    """How many fall in each hour of the last weeks. A log that is read by the hour counts users here."""
    last_event: datetime
    """The latest of all. It may be later than the snapshot's end."""
    daily: pd.Series
    """How many rows, or for a log that is read by the day how many users, each day has."""
    days_later: int = 0
    """How long after a metric's date the day comes that decides it: N for day-N retention."""


@dataclass(frozen=True, eq=False)
class Observed:
    """One metric's values. Its panels end at its newest complete date, which is earlier than asked when it is late."""

    metric: Metric
    total: Panel
    segments: Panel
    """The watched segments: each value of one dimension, and each pair of values of two."""
    leaves: Panel
    """Each combination of all the dimensions. For a distinct count these overlap and do not add up."""
    periods: Mapping[Grain, Panel] = field(default_factory=dict)
    """For a distinct count, and a formula that does not add up, every segment in each complete week and month."""
    arrivals: Arrivals | None = None
    first_of_day: Panel | None = None
    """For a distinct count by the hour, the ids not seen earlier that day, which add up to the day's count."""

    @classmethod
    def of(cls, metric: Metric, panel: Panel) -> Self:
        """From a panel that has the total, the watched segments and the leaves."""
        watched = sorted((s for s in panel.segments if 1 <= len(s) <= 2), key=lambda s: (len(s), s.dimensions))
        leaves = [segment for segment in panel.segments if len(segment) == len(metric.dimensions)]
        return cls(metric, panel.select([TOTAL]), panel.select(watched), panel.select(leaves))

    @property
    def every_segment(self) -> Panel:
        return Panel.stacked([self.total, self.segments, self.leaves])


@dataclass(frozen=True, eq=False)
class Activity:
    """What an event log yields beside its metrics. Keyed by `TOTAL` and by each segment that a report asks for."""

    cohorts: Mapping[Segment, Cohorts]
    accounting: Mapping[Segment, Mapping[Grain, pd.DataFrame]]
    """Indexed by each complete period's start: `active`, `new`, `retained`, `resurrected` and `churned` users."""
    null_users: int = 0
    """Events left out because they have no user id."""
    future_events: int = 0
    """Events left out because their time had not come when the log was read."""
    period_cohorts: Mapping[str, Mapping[Segment, PeriodCohorts]] = field(default_factory=dict)
    """By retention metric, for those that `cohorts` does not cover."""
    retention_grain: Grain = "day"
    """The shortest cohorts that have enough users back to mean something."""
    unseen_events: tuple[str, ...] = ()
    """Event names in the config that no row has."""


@dataclass(frozen=True)
class Sighting:
    """How far an hourly source had loaded at one read. Times are local."""

    at: datetime
    newest: datetime
    """A log's last event, or else the end of the last hour with a value."""
    sizes: tuple[float, ...]
    """What the last few hours before `at` held."""

    @property
    def delay(self) -> timedelta:
        return self.at - self.newest


@dataclass(frozen=True)
class Silence:
    """An hourly source gave nothing after `since`, for longer than usual and in hours that are usually busy."""

    metric: str
    since: datetime
    last_seen: datetime
    """The latest read that found it silent."""
    outcome: Literal["outage", "stalled_load"] | None = None
    """Once later rows have come, whether those hours stayed empty or were filled."""


@dataclass(frozen=True)
class Load:
    """One read of one source."""

    end: datetime
    read_at: datetime
    ready: bool = True
    """False when the source's readiness query says that loading has not finished."""
    is_incremental: bool = False
    """Whether older dates may have come from the cache."""
    read_before: tuple[datetime, float] | None = None
    """The newest date of the read before this one, and its total."""
    is_rising: bool = False
    """Whether the newest date is low, and has grown between two reads."""
    sightings: tuple[Sighting, ...] = ()
    """For an hourly source, its reads of the last week. This one is the last."""


@dataclass(frozen=True, eq=False)
class Snapshot:
    """All that one read of the warehouse found."""

    end: datetime
    """The local time before which values were asked for."""
    read_at: datetime
    metrics: Mapping[str, Observed]
    failures: Mapping[str, str] = field(default_factory=dict)
    """Why each of the other metrics could not be read."""
    activity: Activity | None = None
    too_young: frozenset[str] = frozenset()
    """Those among the failures that only need more days, such as day-30 retention in a log's first month."""
    loads: Mapping[str, Load] = field(default_factory=dict)
    """By metric. Stored sources may have been read at different times, for different reports."""
    formulas: tuple[Metric, ...] = ()
    """Those whose inputs were read, each after any that it needs. The Dataset works them out."""
    plans: Mapping[str, Observed] = field(default_factory=dict)
    """By driver: its plan file, or else its rows for dates that have not come yet."""

    @property
    def retention_grain(self) -> Grain:
        return self.activity.retention_grain if self.activity else "day"

    @property
    def last_day(self) -> date:
        """The newest day that was asked for."""
        return (self.end - timedelta(seconds=1)).date()

    def load_of(self, name: str) -> Load:
        return self.loads.get(name, Load(self.end, self.read_at))

    @property
    def faults(self) -> dict[str, str]:
        """The failures that somebody has to fix."""
        return {name: reason for name, reason in self.failures.items() if name not in self.too_young}


LateReason = Literal["not_ready", "stale", "stopped", "rising"]
"""The readiness query says no; the values end early; rows stop part-way through a day; or a low total is growing."""


@dataclass(frozen=True)
class Lateness:
    """Why a metric's newest date cannot be judged yet."""

    metric: str
    reason: LateReason
    due: datetime
    """The date that should have been complete."""
    through: datetime | None
    """The newest date that is."""
    last_event: datetime | None = None
    days: int = 0
    """How many whole days ago its first missing date was due."""
