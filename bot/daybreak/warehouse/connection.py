"""Opens the database that holds a source, and reads a source's rows."""

import time
from collections.abc import Iterator
from contextlib import closing
from datetime import date, timedelta
from urllib.parse import unquote

import pandas as pd

from daybreak.config.settings import Settings
from daybreak.config.sources import Source
from daybreak.warehouse.database import Database
from daybreak.warehouse.files import Spelling
from daybreak.warehouse.statements import with_dates
from daybreak.warehouse.zones import Zones

EARLIEST = date(1970, 1, 3)
"""`:start` when everything is read. Zero in epoch time stands for "unknown" too often to count as an event."""
LATEST = date(2100, 1, 1)
_IDLE_SECONDS = 5  # a connection that has rested longer may have been dropped
_LARGE_ROWS = 1_000_000  # after more rows than this, DuckDB's memory is worth more than a connection's time


def connect(settings: Settings, *, for_files: bool = False, sent: list[str] | None = None) -> closing[Database]:
    """The warehouse, or embedded DuckDB if there is none or the source is a file. Queries are noted in `sent`."""
    return closing(_open(settings, for_files, [] if sent is None else sent))


def _open(settings: Settings, for_files: bool, sent: list[str]) -> Database:
    url = settings.warehouse.url
    address = url.get_secret_value() if url and not for_files else "duckdb://"
    if address.startswith("duckdb://"):
        from daybreak.warehouse.embedded import Embedded

        file = address.removeprefix("duckdb://").removeprefix("/").partition("?")[0]
        return Embedded(settings, sent, unquote(file))
    from daybreak.warehouse.server import Server

    return Server(settings, sent, address)


def run_query(
    sql: str, settings: Settings, start: date = EARLIEST, end: date = LATEST, sent: list[str] | None = None
) -> pd.DataFrame:
    """A user's query, with its columns named as the warehouse names them."""
    with connect(settings, sent=sent) as database:
        return database.query_as_named(with_dates(sql, database.dialect, start, end))


class SharedConnection:
    """Serves the queries of many metrics, since connecting often takes longer than one of them."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._used_at = settings, 0.0
        self._idle: Database | None = None

    def query_in_parts(self, sql: str, start: date, end: date, sent: list[str]) -> Iterator[pd.DataFrame]:
        """Like `run_query`, for a result that may be large. Each part's index numbers its rows within the whole.

        A connection is kept only after a whole answer, so that one metric's failure never reaches the next.
        """
        if time.monotonic() - self._used_at > _IDLE_SECONDS:
            self.close()
        database, self._idle = self._idle or _open(self._settings, False, sent), None
        database.sent, done = sent, 0
        try:
            for part in database.query_in_parts(with_dates(sql, database.dialect, start, end)):
                yield part.set_axis(pd.RangeIndex(done, done := done + len(part)))
            if done <= _LARGE_ROWS:
                self._idle, self._used_at = database, time.monotonic()
        finally:
            if self._idle is not database:
                database.close()
        if not done:
            yield pd.DataFrame()

    def close(self) -> None:
        if self._idle:
            self._idle.close()
        self._idle = None


def is_ready(sql: str, settings: Settings, day: date, sent: list[str] | None = None) -> bool:
    """What a readiness query says of a day. No row, or null, is no."""
    answer = run_query(sql, settings, day, day + timedelta(days=1), sent)
    if answer.empty or pd.isna(first := answer.iloc[0, 0]):
        return False
    return bool(first) and str(first).lower() not in ("0", "f", "false", "n", "no")


def spelling_of(source: Source) -> Spelling:
    return Spelling(source.date_order, source.decimal, source.sheet, source.encoding, source.ignore_offsets)


def zones_of(source: Source, settings: Settings) -> Zones:
    return Zones(settings.timezone, source.source_timezone or settings.source_timezone)
