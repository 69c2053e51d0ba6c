"""The Brief: all that one report says. An empty section is not shown."""

from datetime import date, datetime
from typing import Any, Literal

from pydantic import computed_field, model_validator

from daybreak.anomalies.incident import Change, Incident, Mute
from daybreak.brief.figures import (
    Accuracy,
    EventEffect,
    Funnel,
    Heading,
    Highlight,
    MetricOutlook,
    Mover,
    Point,
    Reading,
    SegmentTable,
    Trend,
    Value,
)
from daybreak.brief.verdict import Reason, Verdict, reasons_of, verdict_of
from daybreak.core.calendar import Event
from daybreak.core.explanation import Explanation
from daybreak.core.metric import Metric
from daybreak.core.observed import Lateness, Silence
from daybreak.core.period import Grain, Period
from daybreak.core.repeat import RepeatSummary
from daybreak.core.segment import Segment
from daybreak.growth.findings import (
    CohortComparison,
    CohortCost,
    CohortStack,
    OutlookChange,
    ResidualSplit,
    RetentionGrid,
    TargetStatus,
)


class Failure(Value):
    metric: str
    reason: str


class Story(Value):
    """The incidents that have one cause. The first leads: the points and the split are about it."""

    incidents: tuple[Incident, ...]
    points: tuple[Point, ...]
    """The weeks before it, then its dates against the forecast from before it began."""
    muted: bool = False
    is_news: bool = True
    """False when nothing abnormal is known of the report's own period."""
    split: ResidualSplit | None = None
    """For an incident in DAU as a whole, its gap by new, retained and old users."""
    heading: Heading | None = None
    """While an hourly incident is open, where it is taking the day."""
    seen_by_hour: datetime | None = None
    """For a daily incident that an hourly report told of first, when that one began."""
    mentions: tuple[str, ...] = ()
    """The owners of its metrics for whom this report has bad news."""

    @property
    def mood(self) -> Literal["bad", "open", "good", "muted", "unresolved", "lost", "closed"]:
        """`open` is harmful but not news. `unresolved` was closed for its age, with the harm still there.

        `lost` is a past gap that is still empty.
        """
        still_open = [incident for incident in self.incidents if incident.state == "open"]
        if not still_open and (self.incidents[0].trigger, self.incidents[0].state) == ("gap", "recovered"):
            return "lost"
        if not still_open:
            return "unresolved" if any(i.state == "expired" and i.harmful for i in self.incidents) else "closed"
        if self.muted or not any(incident.harmful for incident in still_open):
            return "muted" if self.muted else "good"
        return "bad" if self.is_news else "open"

    @property
    def companions(self) -> list[Incident]:
        return self.incidents[0].beside(self.incidents[1:])


class Accounts(Value):
    """Growth accounting for the period that begins on `start`."""

    start: date
    active: int
    new: int
    retained: int
    resurrected: int
    churned: int


class Campaign(Value):
    event: Event
    effects: tuple[EventEffect, ...]
    stay: CohortComparison | None = None


class Brief(Value):
    version: Literal[1] = 1
    project: str
    report: str
    title: str
    period: Period
    segment: Segment
    timezone: str
    made_at: datetime
    known_through: date | None = None
    """The newest day with a value, where that is after the period. Outlooks and targets start from it."""
    simulated: bool = False
    sent_late: bool = False
    """The report missed its schedule, which is not the same as late data."""
    sections: tuple[str, ...]
    """The sections to show, in order."""

    metrics: dict[str, Metric]
    """What each metric named below means."""
    readings: tuple[Reading, ...]
    failures: tuple[Failure, ...] = ()
    left_out: tuple[str, ...] = ()
    """The titles of the metrics that are not shown because they lack a dimension of `segment`."""
    late: tuple[Lateness, ...] = ()
    silences: tuple[Silence, ...] = ()
    """In an hourly report, the present ones and those that ended within a day."""
    headings: tuple[Heading, ...] = ()
    stories: tuple[Story, ...] = ()
    """Open and harmful ones first."""
    changes: tuple[Change, ...] = ()
    """What has happened to incidents and reported days since this report last went out."""
    mutes: tuple[Mute, ...] = ()
    targets: tuple[TargetStatus, ...] = ()
    unread_plans: tuple[str, ...] = ()
    """The metrics whose plan file could not be read."""
    events: tuple[Event, ...] = ()
    """Those that touch the charts' dates."""
    outlooks: tuple[MetricOutlook, ...] = ()
    outlook_change: OutlookChange | None = None
    accounting: tuple[Accounts, ...] = ()
    accounting_grain: Grain | None = None
    """The length of its periods, where that is not the report's."""
    retention_map: RetentionGrid | None = None
    retention_curves: RetentionGrid | None = None
    weak_cohort: CohortCost | None = None
    cohort_stack: CohortStack | None = None
    repeat: RepeatSummary | None = None
    tree: Explanation | None = None
    """The period's move in the top metric, split down its tree."""
    funnels: tuple[Funnel, ...] = ()
    highlights: tuple[Highlight, ...] = ()
    trends: tuple[Trend, ...] = ()
    segment_tables: tuple[SegmentTable, ...] = ()
    movers: tuple[Mover, ...] = ()
    record: tuple[Accuracy, ...] = ()
    campaign: Campaign | None = None
    definitions: tuple[str, ...] = ()

    @property
    def delays(self) -> tuple[Lateness, ...]:
        """The late data that no silence tells of, or that has been late for over a day."""
        is_silent = any(not silence.outcome for silence in self.silences)
        told = [x for x in self.late if self.metrics[x.metric].grain == "hour" and x.reason in ("stopped", "stale")]
        return tuple(late for late in self.late if late.days or not (is_silent and late in told))

    @property
    def reasons(self) -> tuple[Reason, ...]:
        return reasons_of(self)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def verdict(self) -> Verdict:
        return verdict_of(self.reasons[0])

    @model_validator(mode="before")
    @classmethod
    def _without_verdict(cls, fields: Any) -> Any:
        """The verdict is written to JSON, and always follows from the rest."""
        return {k: v for k, v in fields.items() if k != "verdict"} if isinstance(fields, dict) else fields
