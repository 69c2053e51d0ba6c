"""The cells of a file or DataFrame, before they are given types."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from daybreak.config.sources import Limits
from daybreak.core.errors import InputError
from daybreak.warehouse.files import layout
from daybreak.warehouse.files.layout import Header, is_parquet, is_workbook, key
from daybreak.warehouse.files.size import check_rows, checked_rows

Table: TypeAlias = Path | pd.DataFrame
EMPTY_CELLS = ("", "NULL", "\\N")
"""How databases export a null."""
_CHUNK_ROWS = 1_000_000
_TOTAL = r"(?i)\s*(grand |sub)?(totals?|sum|summe|gesamt)\b.*"


@dataclass(frozen=True, eq=False)
class Sheet:
    where: str
    header: Header
    cells: pd.DataFrame
    """Columns are labelled by their position in the header, and rows by the number that the user sees."""
    is_localised: bool = False
    """Its text may follow a spreadsheet's locale, as in a workbook or a file with semicolons."""


def describe(data: Table) -> str:
    return "The DataFrame" if isinstance(data, pd.DataFrame) else str(data)


def open_sheet(data: Table, wanted: Sequence[str], sheet: str | None, limits: Limits) -> Sheet:
    """Read the table that has the `wanted` columns. The first of them is the one that an index of dates stands for."""
    if isinstance(data, pd.DataFrame):
        found = _from_frame(describe(data), data, wanted, first_row=0)
    else:
        checked_rows(data, limits, limits.max_rows)
        with layout.reading(data):
            if is_parquet(data):
                found = _from_frame(str(data), _read_parquet(data), wanted, first_row=1)
            elif is_workbook(data):
                found = _from_workbook(data, wanted, sheet)
            else:
                found = _from_csv(data, wanted, limits)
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


def _from_workbook(path: Path, wanted: Sequence[str], sheet: str | None) -> Sheet:
    header, rows = layout.sheet_table(path, wanted, sheet)
    return _numbered(path, header, pd.DataFrame(rows, columns=range(len(header.names)), dtype=object))


def _from_csv(path: Path, wanted: Sequence[str], limits: Limits) -> Sheet:
    header = layout.csv_header(path, wanted)
    try:
        cells = pd.concat(_csv_chunks(path, header, limits)).iloc[1:]
    except pd.errors.ParserError as error:
        if found := re.search(r"fields in line (\d+)", str(error)):
            raise _too_many_cells(path, header, int(found[1])) from None
        raise
    if len(spilled := cells.index[cells.pop(len(header.names)).str.strip().fillna("") != ""]):
        raise _too_many_cells(path, header, spilled[0] + 1)
    return _numbered(path, header, cells)


def _csv_chunks(path: Path, header: Header, limits: Limits) -> Iterator[pd.DataFrame]:
    """The header is read as a row, and a spare column catches a separator at the end of a row or inside a value."""
    with layout.open_text(path) as text:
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
            chunksize=_CHUNK_ROWS,
        ):
            check_rows(str(path), chunk.index[-1], limits.max_rows)
            yield chunk


def _too_many_cells(path: Path, header: Header, line: int) -> InputError:
    return InputError(
        f"{path}, row {line + header.rows_above}: there are more cells than column names. "
        f"Put quotes around values that contain {header.separator!r}."
    )


def _numbered(path: Path, header: Header, cells: pd.DataFrame) -> Sheet:
    """Number the rows as a spreadsheet does, and drop the empty ones."""
    cells.index = pd.RangeIndex(len(cells)) + header.rows_above + 2
    filled = pd.DataFrame({i: ~cells[i].astype(str).str.strip().fillna("").isin(EMPTY_CELLS) for i in cells})
    return Sheet(str(path), header, cells.where(filled)[filled.any(axis=1)], header.separator in (";", ""))


def without_total_row(cells: pd.DataFrame, dated: int) -> pd.DataFrame:
    """Drop a last row that says Total and has no date in the column `dated`."""
    last = cells.iloc[-1].astype(str) if len(cells) else None
    if last is None or last[[dated]].str.contains(r"\d").any() or not last.str.fullmatch(_TOTAL).any():
        return cells
    return cells.iloc[:-1]
