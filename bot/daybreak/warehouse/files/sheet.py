"""The cells of a file or DataFrame, before they are given types."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from daybreak.config.sources import Limits
from daybreak.core.errors import InputError
from daybreak.warehouse.files import extent, layout
from daybreak.warehouse.files.cells import Spelling
from daybreak.warehouse.files.layout import Header, is_parquet, is_workbook, key
from daybreak.warehouse.files.size import check_rows, checked_rows

Table: TypeAlias = Path | pd.DataFrame
EMPTY_CELLS = ("", "NULL", "\\N")
"""How databases export a null."""
_CHUNK_ROWS = 1_000_000


@dataclass(frozen=True, eq=False)
class Sheet:
    where: str
    header: Header
    cells: pd.DataFrame
    """Columns are labelled by their position in the header, and rows by the number that the user sees.

    Where a CSV file has cells past its last name, there is a column for them too.
    """
    is_localised: bool = False
    """Its text may follow a spreadsheet's locale, as in a workbook or a file with semicolons."""


def describe(data: Table) -> str:
    return "The DataFrame" if isinstance(data, pd.DataFrame) else str(data)


def open_sheet(data: Table, wanted: Sequence[str], spelling: Spelling, limits: Limits, *, is_dated: bool) -> Sheet:
    """Read the table that has the `wanted` columns. If it `is_dated`, the first of them holds the dates."""
    date = wanted[0] if is_dated else ""
    if isinstance(data, pd.DataFrame):
        found = _from_frame(describe(data), data, wanted, first_row=0)
    else:
        checked_rows(data, limits, limits.max_rows)
        with layout.reading(data):
            if is_parquet(data):
                found = _from_frame(str(data), _read_parquet(data), wanted, first_row=1)
            elif is_workbook(data):
                found = _from_workbook(data, wanted, date, spelling.sheet)
            else:
                found = _from_csv(data, wanted, date, spelling.encoding, limits)
    check_rows(found.where, len(found.cells), limits.max_rows)
    return found


def _from_frame(where: str, frame: pd.DataFrame, wanted: Sequence[str], first_row: int) -> Sheet:
    named = set(map(key, frame.columns))
    if isinstance(frame.index, pd.PeriodIndex):
        frame = frame.to_timestamp()
    if wanted and key(wanted[0]) not in named and isinstance(frame.index, pd.DatetimeIndex):
        frame = frame.rename_axis(wanted[0])
    if levels := [name for name in frame.index.names if name is not None and key(name) not in named]:
        frame = frame.reset_index(levels)
    cells = frame.set_axis(range(frame.shape[1]), axis=1).set_axis(pd.RangeIndex(first_row, len(frame) + first_row))
    return Sheet(where, Header(tuple(map(str, frame.columns))), cells)


def _read_parquet(path: Path) -> pd.DataFrame:
    import pyarrow as pa
    import pyarrow.parquet as pq

    if path.is_dir():
        table = pq.read_table(path)
    else:
        labels = [field.name for field in pq.read_schema(path) if field.type in (pa.string(), pa.large_string())]
        table = pq.ParquetFile(path, read_dictionary=labels).read()
    return table.to_pandas(date_as_object=False, split_blocks=True, self_destruct=True)


def _from_workbook(path: Path, wanted: Sequence[str], date: str, sheet: str | None) -> Sheet:
    header, rows = layout.sheet_table(path, wanted, sheet)
    length = extent.length_of(path, header, rows, layout.texts_of, wanted, date)
    return _numbered(path, header, pd.DataFrame(rows[:length], columns=range(len(header.names)), dtype=object))


def _from_csv(path: Path, wanted: Sequence[str], date: str, encoding: str | None, limits: Limits) -> Sheet:
    header, lines = layout.csv_table(path, wanted, encoding)
    length = extent.length_of(path, header, lines, partial(layout.cells_of, separator=header.separator), wanted, date)
    try:
        cells = pd.concat(_csv_chunks(path, header, length, encoding, limits)).iloc[1:]
    except pd.errors.ParserError as error:
        if found := re.search(r"fields in line (\d+)", str(error)):
            raise _too_many_cells(str(path), header, header.rows_above + int(found[1])) from None
        raise
    if cells[spare := len(header.names)].str.strip().fillna("").isin(EMPTY_CELLS).all():
        del cells[spare]
    return _numbered(path, header, cells)


def _csv_chunks(
    path: Path, header: Header, length: int | None, encoding: str | None, limits: Limits
) -> Iterator[pd.DataFrame]:
    """The header is read as a row, and a spare column catches a separator at the end of a row or inside a value."""
    with layout.open_text(path, encoding) as text:
        for _ in range(header.rows_above):
            text.readline()
        for chunk in pd.read_csv(
            text,
            sep=header.separator,
            names=range(len(header.names) + 1),
            dtype=str,
            na_filter=False,
            skipinitialspace=True,
            skip_blank_lines=False,
            nrows=length and length + 1,
            chunksize=_CHUNK_ROWS,
        ):
            check_rows(str(path), chunk.index[-1], limits.max_rows)
            yield chunk


def check_width(sheet: Sheet) -> None:
    spare = sheet.cells.get(len(sheet.header.names))
    if spare is not None and (row := spare.first_valid_index()) is not None:
        raise _too_many_cells(sheet.where, sheet.header, row)


def _too_many_cells(where: str, header: Header, row: int) -> InputError:
    return InputError(
        f"{where}, row {row}: there are more cells than column names. "
        f"Put quotes around values that contain {header.separator!r}."
    )


def _numbered(path: Path, header: Header, cells: pd.DataFrame) -> Sheet:
    """Number the rows as a spreadsheet does, and drop the empty ones."""
    cells.index = pd.RangeIndex(len(cells)) + header.rows_above + 2
    filled = pd.DataFrame({i: ~cells[i].astype(str).str.strip().fillna("").isin(EMPTY_CELLS) for i in cells})
    return Sheet(str(path), header, cells.where(filled)[filled.any(axis=1)], header.separator in (";", ""))
