"""What `growth` works on: the configured activity, a log file, or three aggregate tables."""

import datetime as dt
import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, TypeAlias, TypedDict

import pandas as pd

from daybreak.analyses.inputs.base import MetricInput, check_readable, known_dimensions, read_dataset
from daybreak.analyses.inputs.options import (
    Data,
    ReadOptions,
    as_table,
    end_of,
    file_settings,
    is_file,
    names_in,
    overridden,
    refuse_taken_names,
    settings_for,
    spelling_of,
    with_events,
)
from daybreak.config.growth import CohortSettings, CohortTable
from daybreak.config.settings import Settings
from daybreak.config.sources import ActivitySettings
from daybreak.core.errors import InputError
from daybreak.core.metric import check_metric_name
from daybreak.core.observed import Snapshot
from daybreak.core.period import local_time
from daybreak.core.segment import TOTAL, Segment
from daybreak.dataset.model import Dataset
from daybreak.growth.tables import Table, Tables
from daybreak.project import Project, now
from daybreak.warehouse.activity import read_activity
from daybreak.warehouse.aggregates import read_aggregate, snapshot_of
from daybreak.warehouse.files import Spelling, column_names, key

Rows: TypeAlias = str | Path | pd.DataFrame
_TABLES = ("new_users", "retention", "old_users")
_COLUMNS = ("user", "time", "first_seen")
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
    encoding: str | None


@dataclass(frozen=True, eq=False)
class UserInput:
    dataset: Dataset
    settings: Settings
    by: tuple[str, ...]
    spelling: Spelling

    @property
    def segments(self) -> list[Segment]:
        """Each combination of `by`, or the total alone."""
        kept = self.dataset.activity.cohorts if self.dataset.activity else ()
        found = sorted((segment for segment in kept if set(segment.dimensions) == set(self.by)), key=str)
        return found if self.by else [TOTAL]

    def read(self, role: str, rows: Rows) -> Table:
        return _read(role, rows, self.by, self.spelling, self.settings)


def open_users(data: Rows | None, options: Users, metric: str | None = "dau") -> UserInput:
    """`data` is a log. Without it, `options` name the three tables, or else the config names the users.

    From a config, only the source of `metric` is read. None stands for the metrics that have targets.
    """
    if unknown := sorted(options.keys() - Users.__annotations__.keys()):
        raise TypeError(f"unexpected keyword argument '{unknown[0]}'")
    has_tables = any(options.get(name) is not None for name in _TABLES)
    if data is not None and has_tables:
        raise InputError("Give a log or the aggregate tables, and not both.")
    if data is None and (misplaced := [name for name in _COLUMNS if options.get(name)]):
        raise InputError(f"--{misplaced[0].replace('_', '-')} names a column of a log file, and none was given.")
    spelling, by = spelling_of(options), names_in(options.get("by"))
    if data is None and not has_tables:
        dataset, settings, by = _configured(options, metric)
    else:
        settings = settings_for(options.get("config"), country=options.get("country"), timezone=options.get("timezone"))
        end, keys = end_of(options.get("as_of")), {name: value for name in _COLUMNS if (value := options.get(name))}
        if data is None:
            dataset = _dataset_of(_from_tables(options, by, end, spelling, settings), settings, end)
        else:
            refuse_taken_names(by, ("date", "value", "per", "metric"))
            dataset = _from_log(data, keys | vars(spelling) | {"by": by}, settings, end)
    _note_rows_left_out(dataset)
    calendar = with_events(dataset.calendar, options.get("events"), spelling)
    return UserInput(replace(dataset, calendar=calendar), settings, by, spelling)


def log_input(data: Data, reading: ReadOptions) -> MetricInput | None:
    """The DAU of a file or DataFrame of events, or None for any other data."""
    if not is_file(data) or reading.get("value") or reading.get("date"):
        return None
    table, spelling, needed = as_table(data), spelling_of(reading), ("ts", "user_id")
    if not set(map(key, needed)) <= set(map(key, column_names(table, needed, spelling))):
        return None
    if reading.get("by"):
        raise InputError("A log file is tested on its total DAU. Leave out --by, or name the log in a config.")
    settings = file_settings(reading)
    return MetricInput(
        _from_log(table, vars(spelling), settings, end_of(reading.get("as_of"))), "dau", settings, reading
    )


def _from_log(data: Rows, keys: dict[str, Any], settings: Settings, end: dt.datetime | None) -> Dataset:
    frame = data if isinstance(data, pd.DataFrame) else None
    events = ActivitySettings.model_validate(({"file": data} if frame is None else {"table": "the DataFrame"}) | keys)
    as_of = end.date() - dt.timedelta(days=1) if end else None
    snapshot = read_activity(events, settings, now=now(), as_of=as_of, every_segment=bool(events.by), frame=frame)
    return _dataset_of(snapshot, settings, end)


def _dataset_of(snapshot: Snapshot, settings: Settings, end: dt.datetime | None) -> Dataset:
    """Whoever names a file's last day says that it is whole."""
    return Dataset.of(snapshot, settings.calendar, settings.timezone, is_whole=end is not None)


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


def _configured(options: Users, metric: str | None) -> tuple[Dataset, Settings, tuple[str, ...]]:
    from daybreak.dataset.project import project_dataset

    if options.get("timezone"):
        raise InputError("--timezone is for files. For the configured activity, the config decides it.")
    project = Project.open(options.get("config") or "config.toml")
    settings = overridden(project.settings, {"country": options.get("country")})
    if metric == "dau" and not settings.activity and not settings.cohorts:
        raise InputError(f"{project.config.file} has no [activity] or [cohorts]. Add one, or name a log file.")
    if metric:
        check_metric_name(metric, settings.metric_names)
    by = known_dimensions("DAU", options.get("by"), settings.dimensions_of("dau"))
    names = [metric] if metric else [target.metric for target in settings.targets]
    dataset = read_dataset(project, names, options.get("as_of"), settings.country)
    if metric:
        check_readable(dataset, metric)
    if by and settings.activity and "dau" in dataset.metrics:
        # The stored counts hold cohorts only for the segments that reports and targets name.
        events, as_of = settings.activity.model_copy(update={"by": by}), dataset.metrics["dau"].total.dates[-1].date()
        recounted = project_dataset(
            project, read_activity(events, settings, now=now(), as_of=as_of, every_segment=True)
        )
        dataset = replace(recounted, calendar=dataset.calendar)
    return dataset, settings, by


def _read(role: str, rows: Rows, by: Sequence[str], spelling: Spelling, settings: Settings) -> Table:
    return read_aggregate(role, rows if isinstance(rows, pd.DataFrame) else Path(rows), by, spelling, settings)


def _note_rows_left_out(snapshot: Snapshot) -> None:
    if (activity := snapshot.activity) and activity.null_users:
        log.warning("%s events have no user id, and are left out.", f"{activity.null_users:,}")
    if activity and activity.future_events:
        log.warning("%s events are dated in the future, and are left out.", f"{activity.future_events:,}")
