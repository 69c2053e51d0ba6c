"""Reads a large file a part at a time, through DuckDB, which sorts it on disk if need be."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from daybreak.config.sources import Limits
from daybreak.core.errors import InputError
from daybreak.warehouse.files import layout
from daybreak.warehouse.files.cells import Spelling, to_labels
from daybreak.warehouse.files.dates import to_dates
from daybreak.warehouse.files.log import quoted, select_log, trimmed
from daybreak.warehouse.files.size import check_rows, checked_rows, has_more_text_than
from daybreak.warehouse.files.table import column_names
from daybreak.warehouse.grid import stack

PART_ROWS = 1_000_000
_HELD_PARTS = 4  # a file of no more parts than this is held whole
_LOADED_BYTES = 200_000_000  # more text than this is read in parts, however few its rows
_MEMORY = "768MB"


def is_large(path: Path, columns: Sequence[str], spelling: Spelling, limits: Limits) -> bool:
    """Whether the file has these columns, and rows for several parts. One that is past a limit is refused."""
    rows = checked_rows(path, limits, limits.max_rows_in_parts)
    is_text = not (layout.is_parquet(path) or layout.is_workbook(path))
    most_rows = (2 if is_text else _HELD_PARTS) * PART_ROWS
    if rows <= most_rows and not (is_text and has_more_text_than(path, _LOADED_BYTES)):
        return False
    return set(map(layout.key, columns)) <= set(map(layout.key, column_names(path, columns, spelling)))


def fits_in_memory(path: Path, limits: Limits) -> bool:
    """Whether a file is short enough to be held whole, which spares sorting it."""
    return checked_rows(path, limits, limits.max_rows_in_parts) <= min(_HELD_PARTS * PART_ROWS, limits.max_rows)


def read_in_parts(
    path: Path, by: Sequence[str], limits: Limits, *, dates: Sequence[str], numbers: Sequence[str], spelling: Spelling
) -> tuple[int, Iterator[pd.DataFrame]]:
    """The number of series, and tables like `read_table`'s that each hold all the rows of some of them."""
    scan, keys = _Scan(path, dates[0], numbers, by, spelling), ", ".join(map(quoted, by))
    # Labels that differ only in their spaces or accents' encoding must sort together.
    labels = (f"nfc_normalize({trimmed(f'CAST({name} AS VARCHAR)')}) AS {name}" for name in map(quoted, by))
    scan.rows = f"(SELECT * REPLACE ({', '.join(labels)}) FROM {scan.rows})"
    series = scan.check(limits.max_rows_in_parts, f"GROUP BY {keys}")
    return series, map(scan.typed, _whole_series(scan.batches(f"ORDER BY {keys}"), list(by)))


def read_large(
    path: Path, by: Sequence[str], limits: Limits, *, dates: Sequence[str], numbers: Sequence[str], spelling: Spelling
) -> pd.DataFrame:
    """The whole file, as `read_table` gives it, without ever holding more than a part as text."""
    checked_rows(path, limits, limits.max_rows)
    scan = _Scan(path, dates[0], numbers, by, spelling)
    scan.check(limits.max_rows)
    return stack(map(scan.typed, scan.batches()))


class _Scan:
    def __init__(self, path: Path, date: str, numbers: Sequence[str], by: Sequence[str], spelling: Spelling) -> None:
        import duckdb

        self._path, self._date, self._numbers, self._by, self._spelling = path, date, numbers, by, spelling
        self._scratch = TemporaryDirectory(prefix="daybreak-")
        self.connection = duckdb.connect(config={"memory_limit": _MEMORY, "temp_directory": self._scratch.name})
        self.connection.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
        log = select_log(self.connection, path, dates=[date], numbers=numbers, texts=by, spelling=spelling)
        labels = [f"CAST({name} AS VARCHAR) AS {name}" for name in map(quoted, by)]
        values = [f"CAST({name} AS DOUBLE) AS {name}" for name in map(quoted, numbers)]
        self.rows = f"(SELECT {', '.join([quoted(date), *values, *labels])} FROM ({log}))"

    def check(self, most_rows: int, grouping: str = "") -> int:
        """Refuse bad rows and too many, before any part is given out. Returns the number of groups."""
        faulty = " OR ".join([f"{quoted(self._date)} IS NULL", *(f"isinf({quoted(name)})" for name in self._numbers)])
        groups, total, faults = self.connection.execute(
            f"SELECT count(*), sum(n), sum(faults) FROM "
            f"(SELECT count(*) AS n, count(*) FILTER ({faulty}) AS faults FROM {self.rows} {grouping})"
        ).fetchall()[0]
        check_rows(str(self._path), total, most_rows)
        if faults:
            raise InputError(
                f"{self._path} has {faults:,} rows with no date or an infinite value. Correct or remove them."
            )
        return int(groups)

    def batches(self, order: str = "") -> Iterator[pd.DataFrame]:
        with self._scratch, self.connection:
            for batch in self.connection.sql(f"SELECT * FROM {self.rows} {order}").to_arrow_reader(PART_ROWS):
                yield batch.to_pandas(date_as_object=False)

    def typed(self, part: pd.DataFrame) -> pd.DataFrame:
        times = to_dates(part[self._date], self._spelling)
        return part.assign(**{self._date: times}, **{name: to_labels(part[name]) for name in self._by})


def _whole_series(batches: Iterator[pd.DataFrame], by: list[str]) -> Iterator[pd.DataFrame]:
    """Hold back each batch's last series, which may go on in the next."""
    held = pd.DataFrame()
    for batch in batches:
        rows = pd.concat([held, batch], ignore_index=True) if len(held) else batch
        labels = rows[by].fillna("")
        is_last = (labels == labels.iloc[-1]).all(axis=1)
        held = rows[is_last]
        if not is_last.all():
            yield rows[~is_last]
    yield held
