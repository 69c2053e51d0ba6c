"""Finds where a log is, and which of its columns hold the user and the time."""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import ValidationError

from daybreak.config.load import reason_of
from daybreak.config.settings import Settings
from daybreak.core.errors import InputError
from daybreak.starter import roles
from daybreak.warehouse.clock import Clock
from daybreak.warehouse.connection import connect
from daybreak.warehouse.embedded import Embedded
from daybreak.warehouse.files import Spelling, column_names, select_log
from daybreak.warehouse.rows import find_column

Keys = dict[str, Any]

_SAMPLE_ROWS = 1000
_DATABASE_FILES = {".duckdb": "duckdb", ".sqlite": "sqlite", ".sqlite3": "sqlite", ".db": "sqlite"}
_GA4_COLUMNS = {"event_timestamp", "event_name", "user_pseudo_id"}
_GA4_FIELDS = {
    "revenue": ("ecommerce", "purchase_revenue_in_usd", "purchase_revenue"),
    "device": ("device", "category"),
    "country": ("geo", "country"),
    "channel": ("traffic_source", "medium"),
}
"""By the name that it is given: a record of GA4's export, and its fields that would do."""


@dataclass(frozen=True, eq=False)
class Located:
    url: str | None
    """The warehouse, or None for a file."""
    activity: Keys
    """The keys of `[activity]` that say where the log is, and name its user and time."""
    sample: pd.DataFrame
    """A few rows, which show the columns' names and types."""

    def settings(self) -> Settings:
        return _settings(self.url)


def locate(source: str, table: str | None, user: str | None, time: str | None, spelling: Spelling) -> Located:
    """`source` is a file or a URL. `user` and `time` name those columns where their names do not give them away."""
    url = _url_of(source)
    if bool(url) != bool(table):
        raise InputError("Name the warehouse's table of events with --table." if url else "--table goes with a URL.")
    if table:
        found = _in_warehouse(str(url), table)
    else:
        path = Path(source).expanduser().absolute()
        given = {key: value for key, value in vars(spelling).items() if value}
        found = Located(None, {"file": path} | given, _sample_of_file(path, spelling))
    if found.sample.empty:
        raise InputError(f"{table or source} has no rows. Check that the data is loaded.")
    if _is_ga4(found.sample):
        found = _flattened_ga4(found)
    names, where = list(found.sample.columns), table or source
    columns = {
        "user": find_column(names, user, where) if user else _user_of(found.sample),
        "time": find_column(names, time, where) if time else _time_of(found.sample),
    }
    for role, column in columns.items():
        if column is None:
            raise InputError(
                f"No column of {where} looks like each event's {role}. Name one of {', '.join(names)} with --{role}."
            )
    return Located(found.url, found.activity | columns, found.sample)


def _url_of(source: str) -> str | None:
    """A database file's path is made absolute, since the config will be in another folder."""
    if found := re.fullmatch(r"(duckdb|sqlite):///([^?]+)(\?.*)?", source):
        return f"{found[1]}:///{Path(found[2]).expanduser().absolute()}{found[3] or ''}"
    if "://" in source:
        return source
    kind = _DATABASE_FILES.get(Path(source).suffix.lower())
    return _url_of(f"{kind}:///{source}") if kind else None


def _settings(url: str | None) -> Settings:
    try:
        return Settings.model_validate({"warehouse": {"url": url}})
    except ValidationError as error:
        raise InputError(f"--from: {reason_of(error.errors()[0])}") from None


def _in_warehouse(url: str, table: str) -> Located:
    if url.startswith("bigquery"):
        table = f"`{table.strip('`')}`"
    return Located(url, {"table": table}, _sample_of(url, f"SELECT * FROM {table}"))


def _sample_of(url: str | None, sql: str) -> pd.DataFrame:
    with connect(_settings(url)) as database:
        return database.query_as_named(f"SELECT * FROM (\n{sql}\n) AS log LIMIT {_SAMPLE_ROWS}")


def _sample_of_file(path: Path, spelling: Spelling) -> pd.DataFrame:
    names = list(filter(None, column_names(path, (), spelling)))
    with connect(_settings(None)) as database:
        assert isinstance(database, Embedded)
        texts = roles.matching(names, roles.USER) or names[:1]
        log = select_log(database.connection, path, dates=[], texts=texts, spelling=spelling)
        return database.query_as_named(f"{log} LIMIT {_SAMPLE_ROWS}")


def _user_of(sample: pd.DataFrame) -> str | None:
    """Where `user_id` is set only after signing in, a visitor's id that is always there counts more people."""
    candidates = roles.matching(sample.columns, roles.USER)
    filled = {name: (sample[name].notna() & (sample[name].astype(str) != "")).mean() for name in candidates}
    return next((name for name in candidates if filled[name] >= max(filled.values()) / 2), None)


def _time_of(sample: pd.DataFrame) -> str | None:
    """By its name, or else the first column of dates that is not the user's sign-up."""
    if named := roles.likeliest(sample.columns, roles.TIME):
        return named
    for name in sample.columns:
        values = sample[name].dropna()
        if len(values) and not roles.matching([name], roles.FIRST_SEEN) and not pd.api.types.is_numeric_dtype(values):
            with suppress(InputError):
                Clock.of(values, name)
                return str(name)
    return None


def _is_ga4(sample: pd.DataFrame) -> bool:
    return set(sample.columns) >= _GA4_COLUMNS and bool(_ga4_fields(sample))


def _ga4_fields(sample: pd.DataFrame) -> list[str]:
    fields = []
    for name, (record, *wanted) in _GA4_FIELDS.items():
        held = next((cell for cell in sample.get(record, ()) if isinstance(cell, dict)), {})
        fields += [f"log.{record}.{field} as {name}" for field in wanted if field in held][:1]
    return fields


def _flattened_ga4(export: Located) -> Located:
    """GA4's BigQuery export keeps its segments and revenue in records, and each day in a table of its own."""
    first_seen = {"first_seen": "user_first_touch_timestamp"} if "user_first_touch_timestamp" in export.sample else {}
    columns = ",\n  ".join([", ".join([*sorted(_GA4_COLUMNS), *first_seen.values()]), *_ga4_fields(export.sample)])
    if file := export.activity.get("file"):
        path = f"{file}{'/**/*.parquet' * file.is_dir()}".replace("'", "''")
        table = f"read_parquet('{path}')"
    else:
        table = export.activity["table"]
    sql = f"select {columns}\nfrom {table} as log"
    sample = _sample_of(export.url, sql)
    if shards := re.fullmatch(r"(`.*events_)(\d{8}|\*)`", table):
        # Only the days asked for are billed. Today's table, events_intraday_*, sorts after every date.
        days = "format_date('%Y%m%d', :start) and format_date('%Y%m%d', :end)"
        sql = f"select {columns}\nfrom {shards[1]}*` as log\nwhere _table_suffix between {days}"
    return Located(export.url, {"sql": sql} | first_seen, sample)
