"""What is known about dates in advance."""

from dataclasses import dataclass, replace
from datetime import date
from typing import Self

from daybreak.core.period import MONDAY


@dataclass(frozen=True)
class Event:
    """A user's dated event, such as a campaign. Events with one name share one learnt effect."""

    name: str
    first_day: date
    last_day: date
    metrics: tuple[str, ...] = ()
    """The metrics that it moves. None named means all."""
    closed: bool = False
    """Whether its days are expected to have no rows."""


@dataclass(frozen=True)
class Calendar:
    country: str | None = None
    """An ISO code whose public holidays apply, with an optional subdivision: `US`, `AU-VIC`."""
    events: tuple[Event, ...] = ()
    week_start: int = MONDAY

    def for_metric(self, name: str) -> Self:
        return replace(self, events=tuple(e for e in self.events if not e.metrics or name in e.metrics))
