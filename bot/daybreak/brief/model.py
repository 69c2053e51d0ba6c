"""The Brief: all that one report says. An empty section is not shown."""

from datetime import date, datetime
from typing import Literal

from daybreak.brief.figures import Accuracy, EventEffect, Mover, Outlook, Reading, Value
from daybreak.core.calendar import Event
from daybreak.core.metric import Metric
from daybreak.core.period import Period
from daybreak.core.segment import Segment


class Failure(Value):
    metric: str
    reason: str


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


class Brief(Value):
    version: Literal[1] = 1
    project: str
    report: str
    title: str
    period: Period
    segment: Segment
    timezone: str
    made_at: datetime
    simulated: bool = False
    sent_late: bool = False
    """The report missed its schedule, which is not the same as late data."""
    sections: tuple[str, ...]
    """The sections to show, in order."""

    metrics: dict[str, Metric]
    """What each metric named below means."""
    readings: tuple[Reading, ...]
    failures: tuple[Failure, ...] = ()
    events: tuple[Event, ...] = ()
    """Those that touch the charts' dates."""
    outlooks: tuple[Outlook, ...] = ()
    accounting: tuple[Accounts, ...] = ()
    movers: tuple[Mover, ...] = ()
    record: tuple[Accuracy, ...] = ()
    campaign: Campaign | None = None
    definitions: tuple[str, ...] = ()
