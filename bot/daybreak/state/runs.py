"""One row for each job and period: the record that keeps a report from going out twice."""

from dataclasses import asdict, dataclass, replace
from datetime import datetime
from typing import Any, Literal, cast

from sqlalchemy import (
    Boolean,
    Column,
    ColumnElement,
    Connection,
    DateTime,
    Integer,
    Table,
    Text,
    column,
    func,
    select,
    table,
)

from daybreak.core.calendar import Calendar
from daybreak.core.period import Grain, Period
from daybreak.state.database import Moment, metadata, upsert

RunStatus = Literal["running", "waiting", "retrying", "done", "quiet", "written", "failed", "skipped"]
"""`waiting` is for late data. `done` has its messages in the outbox, `quiet` had nothing to say, and `written` had
nobody to tell. A `failed` run with a `retry_at` is tried again by `serve`. One that is `running`
while nobody holds its lease was abandoned."""
COMPLETE: tuple[RunStatus, ...] = ("done", "quiet", "written")
UNFINISHED: tuple[RunStatus, ...] = ("running", "waiting", "retrying")

runs = Table(
    "runs",
    metadata,
    Column("job", Text, primary_key=True),
    Column("period", Text, primary_key=True),
    Column("status", Text, nullable=False),
    Column("due_at", Moment, nullable=False),
    Column("updated_at", Moment, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("retry_at", Moment),
    Column("late", Boolean, nullable=False),
    Column("detail", Text, nullable=False),
)
schedules = Table(
    "schedules",
    metadata,
    Column("job", Text, primary_key=True),
    Column("since", Moment, nullable=False),
)


@dataclass(frozen=True)
class Run:
    job: str
    """A report's name, or the name of a task such as retraining."""
    period: str
    status: RunStatus
    due_at: datetime
    updated_at: datetime
    attempts: int = 0
    """How many have failed."""
    retry_at: datetime | None = None
    late: bool = False
    detail: str = ""

    def is_owed(self, due_at: datetime, now: datetime) -> bool:
        """Whether a schedule should attempt it now. A run by hand ahead of time counts only if it made messages."""
        if self.status in UNFINISHED:
            return self.retry_at is None or self.retry_at <= now
        if self.status == "failed" and self.retry_at and self.retry_at <= now:
            return True
        return self.status != "done" and self.updated_at < due_at


def claim_of(period: Period) -> str:
    """The period's name in the state, such as `2026-03-09 (week)`. The grain tells a week from its first day."""
    return f"{period.key} ({period.grain})" if period.grain in ("week", "month", "quarter") else period.key


def period_key(claim: str) -> str:
    return claim.partition(" ")[0]


def period_of(claim: str, calendar: Calendar) -> Period:
    key, _, label = claim.partition(" ")
    start, grain = datetime.fromisoformat(key), cast(Grain, label.strip("()") or ("hour" if "T" in key else "day"))
    return replace(calendar, week_start=start.weekday()).containing(start, grain)


def find_run(connection: Connection, job: str, period: str) -> Run | None:
    row = connection.execute(select(runs).where(runs.c.job == job, runs.c.period == period)).mappings().first()
    return Run(**row) if row else None


def save_run(connection: Connection, run: Run, *, keep_finished: bool = False) -> None:
    """With `keep_finished`, a period whose run has finished is left as it is."""
    upsert(connection, runs, asdict(run), where=runs.c.status.in_(UNFINISHED) if keep_finished else None)


def recent_runs(connection: Connection, limit: int) -> list[Run]:
    """The newest `limit` runs of each job, newest first."""
    return _first_runs(connection, limit, runs.c.updated_at.desc(), runs.c.period.desc())


def latest_periods(connection: Connection) -> list[Run]:
    """The run of each job's latest period, which a backdated run may have followed."""
    return _first_runs(connection, 1, runs.c.period.desc())


def _first_runs(connection: Connection, limit: int, *order: ColumnElement[Any]) -> list[Run]:
    rank = func.row_number().over(partition_by=runs.c.job, order_by=order)
    ranked = select(runs, rank.label("rank")).subquery()
    query = select(*(ranked.c[column.name] for column in runs.c)).where(ranked.c.rank <= limit)
    return [Run(**row) for row in connection.execute(query.order_by(ranked.c.job, ranked.c.rank)).mappings()]


def scheduled_since(connection: Connection, job: str) -> datetime | None:
    """The job owes no run from before this time: those were dealt with, or came before its first start."""
    since: datetime | None = connection.scalar(select(schedules.c.since).where(schedules.c.job == job))
    return since


def advance_schedule(connection: Connection, job: str, since: datetime) -> None:
    upsert(connection, schedules, {"job": job, "since": since}, where=schedules.c.since < since)


def schedules_ahead(connection: Connection, later_than: datetime) -> list[str]:
    return list(connection.scalars(select(schedules.c.job).where(schedules.c.since > later_than)))


def rewind_schedule(connection: Connection, job: str, since: datetime) -> None:
    connection.execute(schedules.update().filter_by(job=job).where(schedules.c.since > since).values(since=since))


def runs_ahead(connection: Connection, later_than: datetime) -> list[Run]:
    is_ahead = (runs.c.updated_at > later_than) | (runs.c.due_at > later_than)
    return [Run(**row) for row in connection.execute(select(runs).where(is_ahead)).mappings()]


def backdate_runs(connection: Connection, moment: datetime, *, later_than: datetime) -> None:
    for time in (runs.c.updated_at, runs.c.due_at):
        connection.execute(runs.update().where(time > later_than).values({time: moment}))


def delete_run(connection: Connection, run: Run) -> None:
    connection.execute(runs.delete().filter_by(job=run.job, period=run.period))


def newest_assessed(connection: Connection) -> datetime | None:
    """The newest local date that had a value to judge. It comes from the data, so a wrong clock does not move it."""
    dates = table("verdicts", column("date", DateTime)).c.date  # its own module would load NumPy
    newest: datetime | None = connection.scalar(select(func.max(dates)))
    return newest


def prune_runs(connection: Connection, before: datetime) -> None:
    """A period that was sent is remembered for good, and so is each job's latest, or it could go out again."""
    other = runs.alias()
    latest = select(func.max(other.c.period)).where(other.c.job == runs.c.job).scalar_subquery()
    connection.execute(runs.delete().where(runs.c.updated_at < before, runs.c.period < latest, runs.c.status != "done"))


def last_activity(connection: Connection) -> datetime | None:
    """When an attempt last ended, which tells a reader that stored data may be new."""
    moment: datetime | None = connection.scalar(select(func.max(runs.c.updated_at)).where(runs.c.status != "running"))
    return moment
