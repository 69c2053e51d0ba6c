"""Reads the columns that a caller asks for, with their types, from a file or a DataFrame."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from daybreak.config.sources import Limits
from daybreak.core.errors import InputError
from daybreak.warehouse.files import layout
from daybreak.warehouse.files.cells import (
    CellError,
    Spelling,
    are_percentages,
    look_like_numbers,
    refuse,
    tidy_text,
    to_labels,
    to_numbers,
)
from daybreak.warehouse.files.dates import counted_from, to_dates
from daybreak.warehouse.files.extent import TOTAL_LABEL, without_totals
from daybreak.warehouse.files.layout import is_parquet, is_workbook, key, no_column, position
from daybreak.warehouse.files.sheet import Sheet, Table, check_width, open_sheet
from daybreak.warehouse.files.size import checked_rows

UNSTATED = Spelling()
_LIMITS = Limits()
_WIDE_CELL_COST = 4  # stacking gives each value its own date and name, as text
_STACKED_FROM = "stacked from"


def column_names(data: Table, wanted: Sequence[str] = (), spelling: Spelling = UNSTATED) -> list[str]:
    """The header. Any `wanted` names help to find it below title rows."""
    if isinstance(data, pd.DataFrame):
        return [str(name) for name in (*data.index.names, *data.columns) if name is not None]
    if is_parquet(data):
        import pyarrow.parquet as pq

        with layout.reading(data):
            return list(pq.ParquetDataset(data).schema.names)
    if is_workbook(data):
        return list(layout.sheet_table(data, wanted, spelling.sheet)[0].names)
    return list(layout.csv_table(data, wanted, spelling.encoding)[0].names)


def read_table(
    data: Table,
    *,
    dates: Sequence[str] = (),
    numbers: Sequence[str] = (),
    texts: Sequence[str] = (),
    optional: Sequence[str] = (),
    spelling: Spelling = UNSTATED,
    limits: Limits = _LIMITS,
    wide: bool = False,
) -> pd.DataFrame:
    """The columns named, under those names, indexed by the row numbers that the user sees.

    Those also in `optional` are left out if the file lacks them, and such a date may be blank. With `wide`, a file
    that has no `value` column may have a column per series, whose names then fill the one column of `texts`, or a
    column per date. `attrs["percentages"]` names the columns that were written with a percent sign.
    """
    wanted = [*dates, *numbers, *texts]
    if twice := [name for name in wanted if wanted.count(name) > 1]:
        raise InputError(f"The column '{twice[0]}' is named for two purposes. Use it for one.")
    if wide and isinstance(data, Path) and not is_workbook(data):
        _check_wide_size(data, [name for name in wanted if name not in optional], spelling, limits)
    sheet = open_table(data, dates, wanted, spelling, limits)
    if wide and list(numbers) == ["value"] and not _has(sheet, dates[0]) and layout.dates_among(sheet.header.names):
        sheet = _dates_stacked(sheet, dates[0], texts, optional)
    elif wide and list(numbers) == ["value"] and len(texts) <= 1:
        sheet = _lengthened(sheet, dates[0], texts)
    absent = {name for name in optional if not _has(sheet, name)}
    dates, numbers, texts = ([name for name in names if name not in absent] for names in (dates, numbers, texts))
    table = typed_columns(sheet, dates, numbers, texts, spelling)
    with _naming(sheet):
        for name in (name for name in dates if name not in optional):
            times = table[name].reset_index(drop=True)
            refuse(times, times.isna(), "is not a date. Fill it in, or remove the row.")
    table.attrs["percentages"] = [name for name in numbers if are_percentages(_column(sheet, name))]
    return table


def open_table(data: Table, dates: Sequence[str], wanted: Sequence[str], spelling: Spelling, limits: Limits) -> Sheet:
    sheet = open_sheet(data, wanted, spelling, limits, is_dated=bool(dates))
    dated = position(sheet.header.names, dates[0], sheet.where) if dates else None
    sheet = replace(sheet, cells=without_totals(sheet.cells, sheet.header, dated, spelling.decimal))
    check_width(sheet)
    if dated is not None:
        sheet.cells[dated] = counted_from(sheet.cells[dated], sheet.header.notes)
    if sheet.cells.empty:
        raise InputError(f"{sheet.where} has no rows below its column names.")
    return sheet


def typed_columns(
    sheet: Sheet, dates: Sequence[str], numbers: Sequence[str], texts: Sequence[str], spelling: Spelling
) -> pd.DataFrame:
    cells = {name: _column(sheet, name) for name in (*dates, *numbers, *texts)}
    with _naming(sheet):
        columns = (
            {name: to_dates(cells[name], spelling) for name in dates}
            | {name: to_numbers(cells[name], spelling.decimal, localised=sheet.is_localised) for name in numbers}
            | {name: to_labels(cells[name]) for name in texts}
        )
    return pd.DataFrame(columns, copy=False).set_axis(sheet.cells.index)


@contextmanager
def _naming(sheet: Sheet) -> Iterator[None]:
    try:
        yield
    except CellError as error:
        column = error.column
        if column == "value" and _STACKED_FROM in sheet.cells:
            column = sheet.cells[_STACKED_FROM].iloc[error.position]
        raise InputError(
            f"{sheet.where}, row {sheet.cells.index[error.position]}, column '{column}': {error}"
        ) from None


def _has(sheet: Sheet, name: str) -> bool:
    return position(sheet.header.names, name, sheet.where) is not None


def _column(sheet: Sheet, name: str) -> pd.Series:
    place = position(sheet.header.names, name, sheet.where)
    if place is None:
        raise no_column(sheet.where, name, sheet.header.names)
    return sheet.cells[place].reset_index(drop=True).rename(name)


def _check_wide_size(path: Path, wanted: Sequence[str], spelling: Spelling, limits: Limits) -> None:
    """A file that lacks a wanted column has a column per series, or the name is mistyped. Either way it is loaded."""
    rows, names = checked_rows(path, limits, limits.max_rows), column_names(path, wanted, spelling)
    absent = [name for name in wanted if position(names, name, str(path)) is None]
    if absent and rows * len(names) * _WIDE_CELL_COST > limits.max_cells:
        raise InputError(
            f"{no_column(str(path), absent[0], names)} With a column for each series, a file may have a quarter of "
            f"limits.max_cells ({limits.max_cells:,}), and this one has {rows * len(names):,} cells."
        )


def _lengthened(sheet: Sheet, date: str, texts: Sequence[str]) -> Sheet:
    """Stack a wide file's columns of numbers, leaving out a total. Any other sheet is returned as it is."""
    if any(_has(sheet, name) for name in ("value", *texts)):
        return sheet
    dates, names = _column(sheet, date), sheet.header.names
    places = [i for i, name in enumerate(names) if name and key(name) != key(date) and _is_numeric(sheet.cells[i])]
    places = [i for i in places if key(names[i]) != "total"] or places
    if not places or (len(places) > 1 and not texts):
        return sheet
    stacked = pd.concat([pd.DataFrame({0: dates.array, 1: sheet.cells[i], 2: names[i]}) for i in places])
    header = replace(sheet.header, names=(date, "value", *texts))
    return replace(sheet, header=header, cells=stacked.assign(**{_STACKED_FROM: stacked[2]}))


def _dates_stacked(sheet: Sheet, date: str, texts: Sequence[str], optional: Sequence[str]) -> Sheet:
    """Stack a file's column for each date. An `optional` text is the row's labels. A row for the total is left out."""
    names, dated = sheet.header.names, layout.dates_among(sheet.header.names)
    words = sheet.cells[list(range(dated[0]))].astype(str).fillna("")
    label = pd.Series([" / ".join(filter(None, row)) for row in words.to_numpy()], sheet.cells.index, dtype=str)
    labels = [label if name in optional else _column(sheet, name).set_axis(label.index) for name in texts]
    is_total = label.str.fullmatch(TOTAL_LABEL)
    rows = label.index[~is_total | is_total.all()]
    values = sheet.cells.loc[rows, dated].to_numpy().ravel()
    days = np.tile(np.array(names, dtype=object)[dated], len(rows))
    columns = [days, values, *(each[rows].repeat(len(dated)).array for each in labels)]
    cells = pd.DataFrame(dict(enumerate(columns)) | {_STACKED_FROM: days}, rows.repeat(len(dated)))
    return replace(sheet, header=replace(sheet.header, names=(date, "value", *texts)), cells=cells)


def _is_numeric(cells: pd.Series) -> bool:
    """Whether most cells look like numbers. One stray word must lead to an error, not to a lost series."""
    if pd.api.types.is_numeric_dtype(cells):
        return not pd.api.types.is_bool_dtype(cells)
    return bool(look_like_numbers(tidy_text(cells).dropna()).mean() >= 0.5)
