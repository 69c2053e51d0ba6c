"""A log of who did something and when, as SQL in local time. Its rows stay in the database."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from functools import cached_property
from typing import Any, Self

import pandas as pd
import pyarrow as pa

from daybreak.config.groups import GroupSettings
from daybreak.config.settings import Settings
from daybreak.config.sources import ActivitySettings, LogSource, query_of
from daybreak.core.errors import InputError
from daybreak.warehouse.clock import Clock, shifted
from daybreak.warehouse.connection import EARLIEST, LATEST, connect, spelling_of, zones_of
from daybreak.warehouse.database import Database
from daybreak.warehouse.embedded import Embedded
from daybreak.warehouse.files import select_log
from daybreak.warehouse.rows import find_column
from daybreak.warehouse.statements import with_dates
from daybreak.warehouse.zones import DAY, MARGIN, date_of, day_number

_SAMPLE_ROWS = 100


@dataclass
class Types:
    """What looking at the columns showed. It is kept between runs, since some warehouses bill a look as a scan."""

    clocks: dict[str, Clock] = field(default_factory=dict)
    all_midnight: dict[str, bool] = field(default_factory=dict)
    has_text_ids: bool | None = None

    @classmethod
    def restore(cls, facts: dict[str, Any]) -> Self:
        clocks = {name: Clock(**clock) for name, clock in facts["clocks"].items()}
        return cls(clocks, facts["all_midnight"], facts["has_text_ids"])


class Log:
    def __init__(self, source: LogSource, database: Database, frame: pd.DataFrame | None = None) -> None:
        self.source = source
        self.database = database
        self.types = Types()
        self.name = source.file.name if source.file else source.table or "the query"
        self._data = source.file if frame is None else frame
        self._partition = source.partition if isinstance(source, ActivitySettings) else None
        signup = source.first_seen if isinstance(source, ActivitySettings) else None
        self.signup = signup if isinstance(signup, str) else None
        self.event = source.event if isinstance(source, ActivitySettings) else None
        self.scans_narrowly = False
        """Whether to scan as little before a query's start as is safe, for one that runs every hour."""
        self._ids = source.user
        self._numbers: Sequence[str] = ()
        self._texts: Sequence[str] = ()

    def expect(self, *, numbers: Sequence[str], texts: Sequence[str]) -> None:
        """Name further columns that will be read. A file's are then checked and typed as its segments are."""
        self._numbers, self._texts = numbers, texts

    def keyed_by(self, column: str) -> Self:
        """The same rows, with the ids in another column standing for users."""
        other = copy(self)
        other._ids, other.signup, other.types = column, None, replace(self.types, has_text_ids=True)
        return other

    def check_numbers(self, name: str) -> None:
        """SQLite and MySQL would add up text such as 1,200 as if it were 1."""
        sample = self._sample(name)
        if len(
            wrong := sample[pd.to_numeric(sample, errors="coerce").isna() & sample.map(lambda x: isinstance(x, str))]
        ):
            raise InputError(f"{self.name}: column '{name}' holds '{wrong.iloc[0][:40]}', which is not a number.")

    @property
    def is_file(self) -> bool:
        return self._data is not None

    @property
    def groups(self) -> dict[str, GroupSettings]:
        return self.database.settings.groups_of(self.source.by)

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(name.lower() for name in self._names)

    def column(self, name: str) -> str:
        return self.database.dialect.quote(find_column(self._names, name, self.name))

    def relation(self, source: LogSource) -> str:
        """Another table in the same database, as SQL to put after FROM."""
        return Log(source, self.database)._relation()

    def register(self, name: str, table: pd.DataFrame) -> None:
        """Offer a table to the queries on a file."""
        self._embedded.connection.register(name, pa.Table.from_pandas(table, preserve_index=False))

    def events(
        self,
        columns: Sequence[str] = (),
        *,
        start: date | None = None,
        end: date | None = None,
        computed: Mapping[str, str] | None = None,
        keep_anonymous: bool = False,
    ) -> str:
        """A SELECT of `user_id`, local `seconds` and `day` since 1970, `columns`, and each `computed` expression."""
        dialect, time = self.database.dialect, self.source.time
        selected = {dialect.quote(name.lower()): self.column(name) for name in columns} | dict(computed or {})
        # Aliases stay clear of the source's own names, which ClickHouse would let them hide.
        inner = "".join(f", {sql} AS column_{place}" for place, sql in enumerate(selected.values()))
        carried = "".join(f", column_{place}" for place in range(len(selected)))
        outer = "".join(f", column_{place} AS {name}" for place, name in enumerate(selected))
        conditions = self._pruning(start, end) + [f"{self._user} IS NOT NULL"] * (not keep_anonymous)
        local = self.local("stored_seconds", time, start, end)
        bounds = [f"seconds >= {day_number(start) * DAY}"] if start else []
        bounds += [f"seconds < {day_number(end) * DAY}"] if end else []
        return (
            f"SELECT who AS user_id, seconds, {dialect.divide('seconds', DAY)} AS day{outer} FROM (\n"
            f"SELECT who, {local} AS seconds{carried} FROM (\n"
            f"SELECT {self._user} AS who, {self.stored_seconds(time)} AS stored_seconds{inner}\n"
            f"FROM {self._relation(start, end)} AS log WHERE {' AND '.join(conditions)}\n"
            f") AS as_stored) AS as_local{' WHERE ' * bool(bounds)}{' AND '.join(bounds)}"
        )

    def rows_before(self, day: date) -> int:
        """How many rows are well before a day. Parquet knows its total, so only the later rows are read."""
        edge = self._clock(self.source.time).literal(day - MARGIN, self.database.dialect)
        time, rows = self.column(self.source.time), f"{self._relation()} AS log"
        later = f"SELECT COUNT(*) FROM {rows} WHERE {time} >= {edge} OR {time} IS NULL"
        sql = f"SELECT (SELECT COUNT(*) FROM {rows}) - ({later})"
        return int(self.database.query(sql).iloc[0, 0])

    def stored_seconds(self, name: str) -> str:
        return self._clock(name).seconds(self.column(name), self.database.dialect)

    @property
    def moment(self) -> str:
        return self._clock(self.source.time).moment(self.column(self.source.time), self.database.dialect)

    def flag(self, condition: str) -> str:
        """1 where a user's condition on the source's own columns holds, and else 0."""
        return f"CASE WHEN ({with_dates(condition, self.database.dialect, EARLIEST, LATEST)}) THEN 1 ELSE 0 END"

    def local(self, seconds: str, name: str, start: date | None, end: date | None) -> str:
        """Shift `seconds`, from the column `name`, to the local wall clock. It is exact from `start` to `end`."""
        zones = self._clock(name).zones(zones_of(self.source, self.database.settings))
        if zones.source == zones.local or self._holds_dates(name):
            return seconds
        return shifted(seconds, zones.shifts((start or self._first_day) - MARGIN, (end or date.today()) + MARGIN))

    @property
    def has_times_of_day(self) -> bool:
        return not self._holds_dates(self.source.time)

    @property
    def has_text_ids(self) -> bool:
        if self.types.has_text_ids is None:
            self.types.has_text_ids = isinstance(self._sample(self.source.user).iloc[0], str)
        return self.types.has_text_ids

    @property
    def _user(self) -> str:
        column = self.column(self._ids)
        return f"NULLIF({self.database.dialect.text(column)}, '')" if self.has_text_ids else column

    def _pruning(self, start: date | None, end: date | None) -> list[str]:
        """Conditions on the columns as stored, a little wider than asked, which the warehouse can use to skip data."""
        dialect, time = self.database.dialect, self.source.time
        first, last = self._widened(start, end)
        earliest = start if start and self.scans_narrowly and self._is_never_behind(start) else first
        conditions = [
            f"{self.column(time)} >= {self._clock(time).literal(earliest, dialect)}",
            f"{self.column(time)} < {self._clock(time).literal(last, dialect)}",
        ]
        # No upper bound: a table may be partitioned by the day of loading, which is later than the event.
        if self._partition:
            conditions.append(
                f"{self._sql_of(self._partition)} >= {self._clock(self._partition).literal(first, dialect)}"
            )
        if self.source.where:
            conditions.append(f"({with_dates(self.source.where, dialect, first, last)})")
        return conditions

    def _widened(self, start: date | None, end: date | None) -> tuple[date, date]:
        before = timedelta(days=1) if self.scans_narrowly else MARGIN
        return max(start - before, EARLIEST) if start else EARLIEST, end + MARGIN if end else LATEST

    def _is_never_behind(self, day: date) -> bool:
        """Whether no time of that local day is stored under an earlier date."""
        clock = self._clock(self.source.time)
        shifts = clock.zones(zones_of(self.source, self.database.settings)).shifts(day - MARGIN, day + MARGIN)
        return all(shift <= 0 for _, shift in shifts) and not (clock.is_text and clock.kind == "zoned")

    def _sql_of(self, name: str) -> str:
        """A partition may be a pseudo-column, such as BigQuery's, which `SELECT *` does not show."""
        is_hidden = name == self._partition and name.startswith("_") and name.lower() not in self.columns
        return name if is_hidden else self.column(name)

    def _clock(self, name: str) -> Clock:
        if name not in self.types.clocks:
            self.types.clocks[name] = Clock.of(self._sample(name), f"{self.name}: column '{name}'")
        return self.types.clocks[name]

    def _holds_dates(self, name: str) -> bool:
        """Times that are all midnight are plain dates, which is how pandas and `date_trunc` write them."""
        if name not in self.types.all_midnight:
            timed = f"{self.database.dialect.modulo(self.stored_seconds(name), DAY)} <> 0"
            sql = f"SELECT 1 AS found FROM {self._relation()} AS log WHERE {timed} LIMIT 1"
            self.types.all_midnight[name] = self.database.query(sql).empty
        return self.types.all_midnight[name]

    def _sample(self, name: str) -> pd.Series:
        column = self._sql_of(name)
        sql = f"SELECT {column} AS cell FROM {self._relation()} AS log WHERE {column} IS NOT NULL LIMIT {_SAMPLE_ROWS}"
        sample = self.database.query(sql)["cell"]
        if sample.empty:
            raise InputError(f"{self.name} has no rows with a value in '{name}'. Check that the data is loaded.")
        return sample

    @cached_property
    def _first_day(self) -> date:
        conditions = " AND ".join(self._pruning(None, None))
        first = self._clock(self.source.time).seconds(f"MIN({self.column(self.source.time)})", self.database.dialect)
        sql = f"SELECT {first} FROM {self._relation()} AS log WHERE {conditions}"
        seconds = self.database.query(sql).iloc[0, 0]
        return date.today() if pd.isna(seconds) else date_of(int(seconds) // DAY)

    @cached_property
    def _names(self) -> list[str]:
        return list(self.database.query_as_named(f"SELECT * FROM {self._relation()} AS log LIMIT 0").columns)

    def _relation(self, start: date | None = None, end: date | None = None) -> str:
        if self.is_file:
            return self._file
        sql = query_of(self.source)
        return (
            f"(\n{with_dates(sql, self.database.dialect, *self._widened(start, end))}\n)"
            if sql
            else str(self.source.table)
        )

    @property
    def _embedded(self) -> Embedded:
        if not isinstance(self.database, Embedded):
            raise InputError(f"{self.name} is a file, so it cannot be joined with a table in the warehouse.")
        return self.database

    @cached_property
    def _file(self) -> str:
        source = self.source
        dates = list(dict.fromkeys(filter(None, [source.time, self.signup])))
        texts = list(dict.fromkeys(filter(None, [source.user, *source.by, *self._texts])))
        numbers = [name for name in self._numbers if name not in texts]
        connection, spelling = self._embedded.connection, spelling_of(source)
        return f"({select_log(connection, self._data, dates=dates, texts=texts, numbers=numbers, spelling=spelling)})"


@contextmanager
def open_log(
    source: LogSource, settings: Settings, frame: pd.DataFrame | None = None, sent: list[str] | None = None
) -> Iterator[Log]:
    """The log in the warehouse, in a file, or in `frame`, which then stands for the source's table."""
    with connect(settings, for_files=frame is not None or source.file is not None, sent=sent) as database:
        yield Log(source, database, frame)
