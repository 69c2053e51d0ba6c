"""Reads a large file of many series some series at a time. DuckDB sorts it, on disk if need be."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from daybreak.config.sources import Limits
from daybreak.core.errors import InputError
from daybreak.warehouse.files import layout
from daybreak.warehouse.files.cells import Spelling, to_labels
from daybreak.warehouse.files.dates import to_dates
from daybreak.warehouse.files.log import quoted, select_log
from daybreak.warehouse.files.sheet import check_file_size, check_rows, is_parquet, is_workbook
from daybreak.warehouse.files.table import column_names

PART_ROWS = 1_000_000
_BYTES_PER_CSV_ROW = 40
_MEMORY_FOR_SORTING = "768MB"


def is_large(path: Path, columns: Sequence[str]) -> bool:
    """Whether the file has these columns, and rows for several parts."""
    if is_workbook(path) or not path.is_file():
        return False
    if is_parquet(path):
        import pyarrow.parquet as pq

        with layout.reading(path):
            rows = pq.read_metadata(path).num_rows
    else:
        rows = path.stat().st_size // _BYTES_PER_CSV_ROW
    return rows > 2 * PART_ROWS and set(map(layout.key, columns)) <= set(map(layout.key, column_names(path, columns)))


def read_in_parts(
    path: Path, by: Sequence[str], limits: Limits, *, dates: Sequence[str], numbers: Sequence[str], spelling: Spelling
) -> tuple[int, Iterator[pd.DataFrame]]:
    """The number of series, and tables like `read_table`'s that each hold all the rows of some of them."""
    import duckdb

    check_file_size(path, limits)
    scratch = TemporaryDirectory(prefix="daybreak-")
    connection = duckdb.connect(config={"memory_limit": _MEMORY_FOR_SORTING, "temp_directory": scratch.name})
    connection.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
    log = select_log(connection, path, dates=dates, numbers=numbers, texts=by, spelling=spelling)
    labels = [f"nfc_normalize(trim(CAST({name} AS VARCHAR))) AS {name}" for name in map(quoted, by)]
    values = [f"CAST({name} AS DOUBLE) AS {name}" for name in map(quoted, numbers)]
    date, keys = quoted(dates[0]), ", ".join(map(quoted, by))
    rows = f"(SELECT {', '.join([date, *values, *labels])} FROM ({log}))"
    faulty = " OR ".join([f"{date} IS NULL", *(f"isinf({name})" for name in map(quoted, numbers))])
    series, total, faults = connection.execute(
        f"SELECT count(*), sum(n), sum(faults) FROM "
        f"(SELECT count(*) AS n, count(*) FILTER ({faulty}) AS faults FROM {rows} GROUP BY {keys})"
    ).fetchall()[0]
    check_rows(str(path), total, limits)
    if faults:
        raise InputError(f"{path} has {faults:,} rows with no date or an infinite value. Correct or remove them.")

    def parts() -> Iterator[pd.DataFrame]:
        with scratch, connection:
            batches = connection.sql(f"SELECT * FROM {rows} ORDER BY {keys}").to_arrow_reader(PART_ROWS)
            for part in _whole_series((batch.to_pandas(date_as_object=False) for batch in batches), list(by)):
                times = to_dates(part[dates[0]], spelling.date_order)
                yield part.assign(**{dates[0]: times}, **{name: to_labels(part[name]) for name in by})

    return series, parts()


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
