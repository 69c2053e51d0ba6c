"""What a run asks for and what it gets back. Both cross to the worker, and neither needs a heavy import."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from daybreak.core.period import Period
from daybreak.state.announcements import Announcement, Cursor
from daybreak.state.outbox import Draft
from daybreak.state.runs import claim_of


@dataclass(frozen=True)
class Order:
    report: str
    period: Period
    end: datetime | None = None
    """The local time at which a backdated run stops reading. Any other run reads up to now."""
    out: Path | None = None
    send: bool = True
    force: bool = False
    refresh: bool = False
    late: bool = False
    may_wait: bool = False
    """Late data ends the attempt early, with nothing built."""

    @property
    def claim(self) -> str:
        return claim_of(self.period)

    @property
    def live(self) -> bool:
        """Only a live run changes incidents and issued forecasts."""
        return self.send and self.end is None


@dataclass(frozen=True)
class Built:
    late_metrics: tuple[str, ...] = ()
    """Set only when the attempt ended early."""
    files: tuple[Path, ...] = ()
    text: str = ""
    problems: tuple[str, ...] = ()
    drafts: tuple[Draft, ...] = ()
    announcements: tuple[Announcement, ...] = ()
    cursor: Cursor | None = None
    replaced: tuple[str, ...] = ()
    """The keys of the unsent messages whose place a forced run's drafts take."""
