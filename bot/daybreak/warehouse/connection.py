"""Opens the database that holds a source, and reads a source's rows."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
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


@contextmanager
def connect(settings: Settings, *, for_files: bool = False, sent: list[str] | None = None) -> Iterator[Database]:
    """The warehouse, or embedded DuckDB if there is none or the source is a file. Queries are noted in `sent`."""
    url = settings.warehouse.url
    address = url.get_secret_value() if url and not for_files else "duckdb://"
    sent = [] if sent is None else sent
    database: Database
    if address.startswith("duckdb://"):
        from daybreak.warehouse.embedded import Embedded

        file = address.removeprefix("duckdb://").removeprefix("/").partition("?")[0]
        database = Embedded(settings, sent, unquote(file))
    else:
        from daybreak.warehouse.server import Server

        database = Server(settings, sent, address)
    with closing(database):
        yield database


def run_query(
    sql: str, settings: Settings, start: date = EARLIEST, end: date = LATEST, sent: list[str] | None = None
) -> pd.DataFrame:
    """A user's query, with its columns named as the warehouse names them."""
    with connect(settings, sent=sent) as database:
        return database.query_as_named(with_dates(sql, database.dialect, start, end))


class SharedConnection:
    """Serves the queries of many metrics, since connecting often takes longer than one of them."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._stack = settings, ExitStack()
        self._database: Database | None = None
        self._used_at = 0.0

    def query_in_parts(self, sql: str, start: date, end: date, sent: list[str]) -> Iterator[pd.DataFrame]:
        """Like `run_query`, for a result that may be large. Each part's index numbers its rows within the whole."""
        if not self._database or time.monotonic() - self._used_at > _IDLE_SECONDS:
            self.close()
            self._database = self._stack.enter_context(connect(self._settings))
        database, done = self._database, 0
        database.sent = sent
        try:
            for part in database.query_in_parts(with_dates(sql, database.dialect, start, end)):
                yield part.set_axis(pd.RangeIndex(done, done := done + len(part)))
        except BaseException:  # the connection may be at fault, and the next metric deserves a sound one
            self.close()
            raise
        self._used_at = time.monotonic()
        if done > _LARGE_ROWS:
            self.close()
        if not done:
            yield pd.DataFrame()

    def close(self) -> None:
        self._database = None
        self._stack.close()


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
