"""Which rows below a header are the table's values: not those of a later table, and not its totals."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import numpy as np
import pandas as pd

from daybreak.core.errors import InputError
from daybreak.warehouse.files.cells import CellError, look_like_numbers, to_numbers
from daybreak.warehouse.files.layout import Header, key, position

TOTAL_LABEL = r"(?i)\s*(grand |sub)?(totals?|sum|summe|gesamt)\b.*"
_EDGE_ROWS = 5
Row = TypeVar("Row", bound=Sequence[object])


def length_of(
    path: Path,
    header: Header,
    rows: Sequence[Row],
    cells_of: Callable[[Row], Sequence[str]],
    wanted: Sequence[str],
    date: str,
) -> int | None:
    """How many of the `rows` below a header are its own, if an empty row and then another header follow them."""
    if not date or (dated := position(header.names, date, str(path))) is None:
        return None
    end = None
    for number, row in enumerate(rows):
        if not "".join(map(str, row)).strip(",;|\t\r\n "):
            end = number if end is None else end
        elif end and not (cells := cells_of(row))[0].startswith("# ") and sum(map(bool, cells)) > 1:
            if not _is_header(cells, dated):
                end = None
            elif set(map(key, wanted)) & set(map(key, header.names)) <= set(map(key, cells)):
                raise InputError(
                    f"{path} has these columns in two tables, at rows {header.rows_above + 1} and "
                    f"{header.rows_above + number + 2}. Keep one, or join them under one header."
                )
            else:
                return end
        elif end == 0:
            end = None
    return None


def _is_header(cells: Sequence[str], dated: int) -> bool:
    has_date = dated < len(cells) and re.search(r"\d", cells[dated])
    return not has_date and not look_like_numbers(pd.Series(cells, dtype=str)).any()


def without_totals(cells: pd.DataFrame, header: Header, dated: int | None, decimal: str | None) -> pd.DataFrame:
    """Drop the rows at the top and the bottom that have no date, and either say Total or hold one."""
    # Google Analytics leaves the first cell of its top row of totals empty, and labels it in a cell past the last.
    if (spare := len(header.names)) in cells and pd.isna(cells[0].iloc[0]) and pd.notna(cells[spare].iloc[0]):
        cells = cells.iloc[1:]
    if dated is None:
        return cells
    edges = np.r_[: min(_EDGE_ROWS, len(cells)), max(len(cells) - _EDGE_ROWS, _EDGE_ROWS) : len(cells)]
    undated = edges[~cells[dated].iloc[edges].astype(str).str.contains(r"\d").to_numpy()]
    if not len(undated):
        return cells.copy(deep=False)
    is_total = np.array([cells.iloc[row].astype(str).str.fullmatch(TOTAL_LABEL).any() for row in undated])
    for place in () if is_total.all() else cells.columns.drop(dated):
        with suppress(CellError, ValueError):
            numbers = to_numbers(cells[place].reset_index(drop=True), decimal)
            others = numbers.drop(undated)
            # A total of distinct users is less than the sum of the days, but far more than any one of them.
            is_sum = np.isclose(numbers[undated], others.sum(), rtol=0.001) & (others.sum() != 0)
            is_total |= is_sum | (numbers[undated] > 2 * others.abs().max()).to_numpy()
    return cells.drop(cells.index[undated[is_total]])
