"""What `growth` works on: the configured activity, a log file, or three aggregate tables."""

import datetime as dt
import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, TypeAlias, TypedDict

import pandas as pd

from daybreak.analyses.source.base import end_of, names_in, overridden, read_events, refuse_taken_names, settings_for
from daybreak.config.growth import CohortSettings, CohortTable
from daybreak.config.settings import Settings
from daybreak.config.sources import ActivitySettings
from daybreak.core.calendar import Calendar
from daybreak.core.errors import InputError, QueryError, suggest
from daybreak.core.observed import Snapshot
from daybreak.core.period import local_time
from daybreak.core.segment import TOTAL, Segment
from daybreak.growth.tables import Table, Tables
from daybreak.project import Project, now
from daybreak.warehouse.activity import read_activity
from daybreak.warehouse.aggregates import read_aggregate, snapshot_of
from daybreak.warehouse.files import Spelling

Rows: TypeAlias = str | Path | pd.DataFrame
_TABLES = ("new_users", "retention", "old_users")
log = logging.getLogger(__name__)


class Users(TypedDict, total=False):
    """Where the users are, and how to read them. Each is also an option of `daybreak growth`."""

    new_users: Rows | None
    retention: Rows | None
    old_users: Rows | None
    user: str | None
    time: str | None
    first_seen: str | None
    by: str | Sequence[str] | None
    as_of: dt.date | str | None
    country: str | None
    timezone: str | None
    events: Rows | None
    config: Path | str | None
    date_order: Literal["dmy", "mdy"] | None
    decimal: Literal[".", ","] | None


@dataclass(frozen=True, eq=False)
class UserSource:
    snapshot: Snapshot
    settings: Settings
    calendar: Calendar
    by: tuple[str, ...]
    spelling: Spelling

    @property
    def segments(self) -> list[Segment]:
        """Each combination of `by`, or the total alone."""
        kept = self.snapshot.activity.cohorts if self.snapshot.activity else ()
        found = sorted((segment for segment in kept if set(segment.dimensions) == set(self.by)), key=str)
        return found if self.by else [TOTAL]

    def read(self, role: str, rows: Rows) -> Table:
        return _read(role, rows, self.by, self.spelling, self.settings)


def open_users(data: Rows | None, options: Users) -> UserSource:
    """`data` is a log. Without it, `options` name the three tables, or else the config names the users."""
    if unknown := sorted(options.keys() - Users.__annotations__.keys()):
        raise TypeError(f"unexpected keyword argument '{unknown[0]}'")
    has_tables = any(options.get(name) is not None for name in _TABLES)
    if data is not None and has_tables:
        raise InputError("Give a log or the aggregate tables, and not both.")
    if data is None and (misplaced := [name for name in ("user", "time", "first_seen") if options.get(name)]):
        raise InputError(f"--{misplaced[0].replace('_', '-')} names a column of a log file, and none was given.")
    spelling = Spelling(options.get("date_order"), options.get("decimal"))
    source = _from_files(data, options, spelling) if has_tables or data is not None else _configured(options, spelling)
    _note_rows_left_out(source.snapshot)
    if (events := options.get("events")) is None:
        return source
    calendar = replace(source.calendar, events=source.calendar.events + read_events(events, spelling))
    return replace(source, calendar=calendar)


def _from_files(data: Rows | None, options: Users, spelling: Spelling) -> UserSource:
    settings = settings_for(options.get("config"), country=options.get("country"), timezone=options.get("timezone"))
    by, end = names_in(options.get("by")), end_of(options.get("as_of"))
    if data is None:
        return UserSource(_from_tables(options, by, end, spelling, settings), settings, settings.calendar, by, spelling)
    refuse_taken_names(by, ("date", "value", "per", "metric"))
    frame = data if isinstance(data, pd.DataFrame) else None
    keys = {name: value for name in ("user", "time", "first_seen") if (value := options.get(name))}
    origin = {"file": data} if frame is None else {"table": "the DataFrame"}
    events = ActivitySettings.model_validate(origin | keys | vars(spelling) | {"by": by})
    as_of = end.date() - dt.timedelta(days=1) if end else None
    snapshot = read_activity(events, settings, now=now(), as_of=as_of, every_segment=bool(by), frame=frame)
    return UserSource(snapshot, settings, settings.calendar, by, spelling)


def _from_tables(
    options: Users, by: tuple[str, ...], end: dt.datetime | None, spelling: Spelling, settings: Settings
) -> Snapshot:
    given = {"new_users": options.get("new_users"), "retention": options.get("retention")}
    given["old_users"] = options.get("old_users")
    new_users, retention, old_users = (
        None if rows is None else _read(role, rows, by, spelling, settings) for role, rows in given.items()
    )
    if not new_users or not retention:
        raise InputError("Aggregates need both --new-users and --retention, and --old-users if there are older users.")
    unnamed = CohortTable(table="aggregates")
    source = CohortSettings(new_users=unnamed, retention=unnamed, by=by)
    present = local_time(now(), settings.timezone)
    return snapshot_of(
        Tables(new_users, retention, old_users, by), source, settings, min(end or present, present), now()
    )


def _configured(options: Users, spelling: Spelling) -> UserSource:
    from daybreak.alerting.feedback import project_calendar
    from daybreak.dataset.snapshot import read_snapshot
    from daybreak.dataset.whole import whole_dates

    if options.get("timezone"):
        raise InputError("--timezone is for files. For the configured activity, the config decides it.")
    project = Project.open(options.get("config") or "config.toml")
    settings = overridden(project.settings, {"country": options.get("country")})
    if not settings.activity and not settings.cohorts:
        raise InputError(f"{project.config.file} has no [activity] or [cohorts]. Add one, or name a log file.")
    dimensions, by = settings.dimensions_of("dau"), names_in(options.get("by"))
    if unknown := [name for name in by if name not in dimensions]:
        raise InputError(f"The users are not segmented by '{unknown[0]}'. {suggest(unknown[0], dimensions)}")
    present = project.local(now())
    end = min(end_of(options.get("as_of")) or present, present)
    snapshot = read_snapshot(project, end, keep=False)
    if by and settings.activity:
        # The stored counts hold cohorts only for the segments that reports and targets name.
        events = settings.activity.model_copy(update={"by": by})
        as_of = snapshot.metrics["dau"].total.dates[-1].date() if "dau" in snapshot.metrics else None
        snapshot = read_activity(events, settings, now=now(), as_of=as_of, every_segment=True)
    if "dau" in snapshot.failures:
        raise QueryError(snapshot.failures["dau"])
    calendar = replace(project_calendar(project), country=settings.country)
    return UserSource(whole_dates(project, snapshot), settings, calendar, by, spelling)


def _read(role: str, rows: Rows, by: Sequence[str], spelling: Spelling, settings: Settings) -> Table:
    return read_aggregate(role, rows if isinstance(rows, pd.DataFrame) else Path(rows), by, spelling, settings)


def _note_rows_left_out(snapshot: Snapshot) -> None:
    if (activity := snapshot.activity) and activity.null_users:
        log.warning("%s events have no user id, and are left out.", f"{activity.null_users:,}")
    if activity and activity.future_events:
        log.warning("%s events are dated in the future, and are left out.", f"{activity.future_events:,}")
