"""What a run asks for and what it gets back. Both cross to the worker, and neither needs a heavy import."""

from dataclasses import dataclass, field
from datetime import date, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from daybreak.brief.verdict import Verdict
from daybreak.core.period import Period
from daybreak.delivery.routing import Routing
from daybreak.state.announcements import Cursor
from daybreak.state.runs import claim_of

if TYPE_CHECKING:
    from daybreak.brief.model import Brief


@dataclass(frozen=True)
class ReportRequest:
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
    """If data is late, build nothing and return the late metrics, so that the run can try again."""
    writes: bool = True
    """Without files, the output holds the Brief itself."""

    @property
    def claim(self) -> str:
        return claim_of(self.period)

    @property
    def live(self) -> bool:
        """Only a live run changes incidents and issued forecasts."""
        return self.send and self.end is None


@dataclass(frozen=True)
class ReportOutput:
    late_metrics: tuple[str, ...] = ()
    """Set only when the attempt ended early."""
    files: tuple[Path, ...] = ()
    text: str = ""
    problems: tuple[str, ...] = ()
    verdict: Verdict | None = None
    overdue: tuple[str, ...] = ()
    """For the owner, the data that has been late for over a day."""
    old_data_ends: date | None = None
    """The newest complete day, if all the data stopped long ago, as an export does."""
    routing: Routing = field(default_factory=Routing)
    cursor: Cursor | None = None
    brief: "Brief | None" = None
