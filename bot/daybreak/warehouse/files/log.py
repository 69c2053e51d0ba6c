"""Offers a log of events to DuckDB. Parquet and large CSV files are scanned there and never loaded into Python."""

import codecs
import glob
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import uuid4

import pandas as pd

from daybreak.config.sources import Limits
from daybreak.core.errors import InputError
from daybreak.warehouse.files import layout
from daybreak.warehouse.files.cells import CellError, Spelling, are_float_ids, to_labels, to_numbers
from daybreak.warehouse.files.dates import all_midnight, to_dates
from daybreak.warehouse.files.layout import is_parquet, is_workbook, no_column, position
from daybreak.warehouse.files.sheet import EMPTY_CELLS, Table
from daybreak.warehouse.files.size import has_more_text_than
from daybreak.warehouse.files.table import UNSTATED, open_table, typed_columns
from daybreak.warehouse.times import ISO_DATE, ZONE, ticks_per_second

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

LOADED_CSV_BYTES = 30_000_000
"""A CSV file up to this size may come from a spreadsheet, so it is loaded, tidied and checked row by row."""
_NO_LIMITS = Limits(max_rows=sys.maxsize, max_file_mb=sys.maxsize)
_SAMPLED_ROWS = 100_000
_ISO_TIME = ISO_DATE + r"[ T]\d\d:\d\d:\d\d(\.\d+)?"
_DATE_CASTS = {"DATE": ISO_DATE, "TIMESTAMP": _ISO_TIME, "TIMESTAMPTZ": _ISO_TIME + ZONE, "BIGINT": r"\d{1,19}"}
_NUMBER_CASTS = {"DOUBLE": r"-?\d+(\.\d\d?|\.\d{4,})?"}


def select_log(
    connection: "DuckDBPyConnection",
    data: Table,
    *,
    dates: Sequence[str],
    texts: Sequence[str] = (),
    numbers: Sequence[str] = (),
    spelling: Spelling = UNSTATED,
) -> str:
    """A SELECT of all the log's columns, in which those named are checked and carry those names.

    `dates` are DATE, TIMESTAMP or TIMESTAMPTZ, except that a scanned file's epochs stay numbers.
    """
    import duckdb

    if isinstance(data, pd.DataFrame) or not _is_scanned(data):
        return f"SELECT * FROM {_register(connection, _load(data, dates, numbers, texts, spelling))}"
    try:
        return _scan(connection, data, dates, numbers, texts, spelling)
    except CellError as error:
        raise InputError(f"{data}, column '{error.column}': {error}") from None
    except duckdb.Error as error:
        raise InputError(f"{data} cannot be read: {str(error).splitlines()[0]}") from None


def _is_scanned(path: Path) -> bool:
    return is_parquet(path) or (not is_workbook(path) and has_more_text_than(path, LOADED_CSV_BYTES))


def _register(connection: "DuckDBPyConnection", frame: pd.DataFrame) -> str:
    import pyarrow as pa

    name = f"file_{uuid4().hex}"
    connection.register(name, pa.Table.from_pandas(frame, preserve_index=False))
    return name


def _load(
    data: Table, dates: Sequence[str], numbers: Sequence[str], texts: Sequence[str], spelling: Spelling
) -> pd.DataFrame:
    wanted = [*dates, *numbers, *texts]
    sheet = open_table(data, dates, wanted, spelling, _NO_LIMITS)
    log = typed_columns(sheet, dates, numbers, texts, spelling)
    for name in dates:
        log[name] = _narrowed(log[name])
    for name in texts:
        given = sheet.cells[position(sheet.header.names, name, sheet.where)]
        log[name] = given if pd.api.types.is_integer_dtype(given) else log[name].astype(str)
    taken = set(map(layout.key, wanted))
    for place, name in enumerate(sheet.header.names):
        if name and layout.key(name) not in taken:
            log[name] = _guess_type(sheet.cells[place], spelling)
    return log


def _guess_type(cells: pd.Series, spelling: Spelling) -> pd.Series:
    """Other columns serve only a `where` condition, which must be able to say `amount > 0`."""
    if not (cells.dtype == object or isinstance(cells.dtype, pd.StringDtype)):
        return cells
    try:
        return to_numbers(cells, spelling.decimal)
    except CellError:
        return to_labels(cells).astype(str)


def _scan(
    connection: "DuckDBPyConnection",
    path: Path,
    dates: Sequence[str],
    numbers: Sequence[str],
    texts: Sequence[str],
    spelling: Spelling,
) -> str:
    wanted = [*dates, *numbers, *texts]
    scan = _parquet_scan(path) if is_parquet(path) else _csv_scan(path, wanted, spelling)
    types = {row[0]: row[1] for row in connection.execute(f"DESCRIBE SELECT * FROM {scan}").fetchall()}
    names, selected, joins = list(types), {}, []
    for name in wanted:
        if (place := position(names, name, str(path))) is None:
            raise no_column(str(path), name, names)
        kind, column = types.pop(names[place]), f"log.{quoted(names[place])}"
        if name in texts:
            selected[name] = _label(connection, scan, column, kind, is_csv=not is_parquet(path))
        elif ready := _in_sql(connection, scan, column, kind, spelling, is_date=name in dates):
            selected[name] = ready
        else:
            lookup = _lookup(connection, scan, column, name, spelling, is_date=name in dates)
            joins.append(f"LEFT JOIN {lookup} ON {lookup}.cell = {column}")
            selected[name] = f"{lookup}.meaning"
    columns = [f"{sql} AS {quoted(name)}" for name, sql in selected.items()] + [f"log.{quoted(n)}" for n in types]
    return " ".join([f"SELECT {', '.join(columns)} FROM {scan} AS log", *joins])


def _label(connection: "DuckDBPyConnection", scan: str, column: str, kind: str, *, is_csv: bool) -> str:
    """Whole numbers lose their .0, as they do in a small file. Other Parquet columns keep their type, for speed."""
    has_points = kind in ("FLOAT", "DOUBLE")
    if is_csv:
        column = f"nullif({trimmed(column)}, '')"
        sample = connection.execute(f"SELECT {column} AS label FROM {scan} AS log LIMIT {_SAMPLED_ROWS}").df()
        has_points = are_float_ids(sample["label"].dropna().astype(str))
    return rf"regexp_replace(CAST({column} AS VARCHAR), '\.0$', '')" if has_points else column


def _in_sql(
    connection: "DuckDBPyConnection", scan: str, column: str, kind: str, spelling: Spelling, *, is_date: bool
) -> str | None:
    """The column as it is or with a cast, if every row has a standard spelling."""
    if kind == "VARCHAR":
        casts = _DATE_CASTS if is_date else _NUMBER_CASTS

        def all_fit(form: str, limit: str = "") -> bool:
            cells = f"SELECT {column} AS cell FROM {scan} AS log WHERE {column} IS NOT NULL {limit}"
            sql = f"SELECT bool_and(regexp_full_match(cell, {_literal(form)})) FROM ({cells})"
            return bool(connection.execute(sql).fetchall()[0][0])

        kind = next((cast for cast, form in casts.items() if all_fit(form, "LIMIT 1") and all_fit(form)), "")
        if not kind:
            return None
        if kind == "TIMESTAMPTZ" and spelling.ignore_offsets:
            kind, column = "TIMESTAMP", f"regexp_extract({column}, {_literal(_ISO_TIME)})"
        column = f"CAST({column} AS {kind})"
    if not is_date or kind.startswith(("DATE", "TIMESTAMP")):
        return column
    sample = connection.execute(
        f"SELECT {column} AS time FROM {scan} AS log WHERE {column} IS NOT NULL LIMIT {_SAMPLED_ROWS}"
    ).df()
    return column if ticks_per_second(sample["time"]) else None


def _lookup(
    connection: "DuckDBPyConnection", scan: str, column: str, name: str, spelling: Spelling, *, is_date: bool
) -> str:
    """A table of each distinct cell and its meaning, so that any spelling is read as it is in a small file."""
    cells = connection.execute(f"SELECT DISTINCT {column} AS cell FROM {scan} AS log").df()["cell"].rename(name)
    meaning = _narrowed(to_dates(cells, spelling)) if is_date else to_numbers(cells, spelling.decimal)
    return _register(connection, pd.DataFrame({"cell": cells, "meaning": meaning}))


def _narrowed(times: pd.Series) -> pd.Series:
    """Plain dates become DATE, which no time zone shifts."""
    return times.astype("date32[pyarrow]") if times.dt.tz is None and all_midnight(times) else times


def _parquet_scan(path: Path) -> str:
    if not path.exists() and "*" not in str(path):
        raise InputError(f"{path} does not exist.")
    files = glob.escape(str(path)) if path.exists() else str(path)
    return f"read_parquet({_literal(files + '/**/*.parquet' * path.is_dir())})"


def _csv_scan(path: Path, wanted: Sequence[str], spelling: Spelling) -> str:
    if not codecs.lookup(layout.encoding_of(path, spelling.encoding)).name.startswith("utf-8"):
        raise InputError(f"{path} is too large to read in any encoding but UTF-8. Save it as CSV UTF-8 or Parquet.")
    header, _ = layout.csv_table(path, wanted, spelling.encoding)
    keys = set(map(layout.key, wanted))
    as_text = ", ".join(f"{_literal(name)}: 'VARCHAR'" for name in header.names if layout.key(name) in keys)
    nulls = ", ".join(map(_literal, EMPTY_CELLS))
    if not as_text:
        raise no_column(str(path), wanted[0], header.names)
    return (
        f"read_csv({_literal(glob.escape(str(path)))}, delim = {_literal(header.separator)}, quote = '\"', "
        f"skip = {header.rows_above}, header = true, nullstr = [{nulls}], types = {{{as_text}}})"
    )


def trimmed(text: str) -> str:
    """SQL for a label with no padding, and with plain spaces for no-break ones."""
    return f"trim(replace({text}, chr(160), ' '))"


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
