"""A table's columns checked and converted: `date`, `value`, `per` and the dimensions."""

from collections.abc import Iterable, Sequence
from datetime import datetime

import numpy as np
import pandas as pd

from daybreak.core.errors import InputError, suggest
from daybreak.core.period import Grain
from daybreak.warehouse.grid import as_text, wall_clock
from daybreak.warehouse.times import from_numbers
from daybreak.warehouse.zones import Zones


def find_column(columns: Iterable[str], wanted: str, name: str) -> str:
    """The column's own spelling. Warehouses differ in the case that they give names."""
    names = list(columns)
    found = [column for column in names if column.lower() == wanted.lower()]
    if wanted in found and found.count(wanted) == 1:
        return wanted
    if len(found) != 1:
        problem = f"has {len(found)} columns named '{wanted}'. Rename one." if found else f"has no column '{wanted}'."
        raise InputError(f"{name} {problem} {'' if found else suggest(wanted, names)}".strip())
    return found[0]


def tidy(
    table: pd.DataFrame,
    *,
    name: str,
    date: str = "date",
    value: str = "value",
    per: str | None = None,
    by: Sequence[str] = (),
) -> pd.DataFrame:
    """The named columns of a query's result, under their standard names. Errors name a row by its index."""
    if table.empty:
        raise InputError(f"{name} has no rows. Check its query or file, and that the data is loaded.")

    def column(wanted: str) -> pd.Series:
        return table[find_column(table.columns, wanted, name)]

    rows = {"date": to_times(column(date), name), "value": _numbers(column(value), name)}
    if per:
        rows["per"] = _numbers(column(per), name)
    return pd.DataFrame(rows | {dimension: as_text(column(dimension)) for dimension in by}, copy=False)


def to_times(column: pd.Series, name: str) -> pd.Series:
    """Timestamps from dates, ISO text or numbers. They are in UTC if the source gave a zone."""
    _refuse(column, column.isna(), name, "an empty cell, where a date must be")
    if pd.api.types.is_datetime64_dtype(column) and isinstance(column.dtype, np.dtype):
        return column if column.dt.unit == "us" else column.dt.as_unit("us")
    given = from_numbers(column) if pd.api.types.is_numeric_dtype(column) else column
    first = pd.to_datetime(given.iloc[:1], format="ISO8601", errors="coerce").iloc[0]
    times = pd.to_datetime(given, format="ISO8601", errors="coerce", utc=True)
    _refuse(column, times.isna(), name, "'{}', which is not a date. Write dates as 2027-01-31")
    has_zone = isinstance(first, datetime) and first.tzinfo is not None
    return (times if has_zone else times.dt.tz_localize(None)).dt.as_unit("us")


def _numbers(column: pd.Series, name: str) -> pd.Series:
    is_time = pd.api.types.is_datetime64_any_dtype(column) or pd.api.types.is_timedelta64_dtype(column)
    numbers = pd.to_numeric(column.astype(str) if is_time else column, errors="coerce").astype(float)
    _refuse(column, column.notna() & ~np.isfinite(numbers), name, "'{}', which is not a number")
    return numbers


def _refuse(column: pd.Series, bad: pd.Series, name: str, problem: str) -> None:
    if bad.any():
        row = int(bad.to_numpy().argmax())
        found = problem.format(str(column.iloc[row])[:60])
        raise InputError(f"{name}: row {column.index[row] + 1} of column '{column.name}' holds {found}.")


def localize(rows: pd.DataFrame, zones: Zones, grain: Grain) -> pd.DataFrame:
    """Move timestamps into the local zone. Times that are all midnight are plain dates, which never shift."""
    times = rows["date"]
    if grain != "hour" and (times == times.dt.normalize()).all():
        return rows.assign(date=wall_clock(times))
    if times.dt.tz is None:
        if zones.source == zones.local:
            return rows
        # A wall-clock time that happened twice counts as the first, as it does for logs.
        times = times.dt.tz_localize(zones.source, ambiguous=True, nonexistent=pd.Timedelta(hours=1))
    return rows.assign(date=times.dt.tz_convert(zones.local))
