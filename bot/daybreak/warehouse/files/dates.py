"""Turns a column of cells into dates or timestamps, and never guesses between day and month."""

import warnings
from datetime import date

import numpy as np
import pandas as pd

from daybreak.warehouse.files.cells import refuse, tidy_text

_NUMBERED = (
    r"^(?P<before>(?:[A-Za-z]+,? )?)(?P<first>\d\d?)[./ -] ?(?P<second>\d\d?)[./ -] ?(?P<year>\d{4}|\d\d)\b(?P<time>.*)"
)
_HAS_YEAR = r"\d{4}|^\d\d?[ /-][A-Za-z]{3,}[ /-]\d\d\b"
ZONE = r" ?(?:Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)"
_ZONED_TIME = rf"(:\d\d(?:\.\d+)?(?: ?[AP]M)?){ZONE}$"
_NOT_A_DATE = "is not a date. Write dates as 2027-01-31, or remove the row."
EARLIEST_EPOCH = 1e8
"""Larger numbers count time since 1970. Smaller ones are 20270131 or a spreadsheet's count of days."""


def to_dates(cells: pd.Series, order: str | None) -> pd.Series:
    """Timestamps, NaT where blank. They carry a zone if the cells do, unless all are midnight and so plain dates."""
    if pd.api.types.is_datetime64_any_dtype(cells):
        times = cells if isinstance(cells.dtype, np.dtype) else pd.Series(pd.DatetimeIndex(cells), cells.index)
        if times.dt.tz and all_midnight(times.dt.tz_localize(None)):
            times = times.dt.tz_localize(None)
        return times.dt.as_unit("us")
    codes, _ = pd.factorize(cells, use_na_sentinel=False)
    distinct = cells[~pd.Series(codes).duplicated().to_numpy()]
    return _read_distinct(distinct, order).dt.as_unit("us").iloc[codes].set_axis(cells.index)


def all_midnight(times: pd.Series) -> bool:
    return bool((times.isna() | (times == times.dt.normalize())).all())


def _read_distinct(cells: pd.Series, order: str | None) -> pd.Series:
    text = tidy_text(cells.astype(object))
    counted = text.str.fullmatch(r"\d+(\.\d+)?(e\+?\d+)?")
    if counted.any():
        text = text.mask(counted, _from_numbers(text.where(counted).astype(float)).astype(str).fillna("?"))
    text = _year_first(cells, text, order)
    refuse(cells, text.notna() & ~text.str.contains(_HAS_YEAR), _NOT_A_DATE)
    zoned = text.str.contains(_ZONED_TIME.replace("(:", "(?::", 1))
    on_the_wall = _parse(text.str.replace(_ZONED_TIME, r"\1", regex=True)).dt.tz_localize(None)
    refuse(cells, text.notna() & ~on_the_wall.dt.year.between(1800, 2200), _NOT_A_DATE)
    if not zoned.any() or all_midnight(on_the_wall):
        return on_the_wall
    refuse(cells, text.notna() & ~zoned, "has no time zone, but other rows do. Give all of them one, or none.")
    return _parse(text)


def _parse(text: pd.Series) -> pd.Series:
    """Try the fast readers first: ISO, then the first cell's format, then each cell by itself."""
    times = pd.Series(pd.NaT, text.index, dtype="datetime64[us, UTC]")
    for spelling in ("ISO8601", None, "mixed"):
        unread = text.where(times.isna())
        with warnings.catch_warnings(action="ignore"):
            times = times.fillna(pd.to_datetime(unread, format=spelling, errors="coerce", utc=True).dt.as_unit("us"))
    return times


def _from_numbers(numbers: pd.Series) -> pd.Series:
    typical = numbers.median()
    if typical >= EARLIEST_EPOCH:
        unit = ("s", "ms", "us", "ns")[np.searchsorted([1e11, 1e14, 1e17], typical)]
        return pd.to_datetime(numbers, unit=unit, utc=True, errors="coerce").dt.round("us")
    if typical >= 100_000:
        digits = numbers.round().astype("Int64").astype(str)
        return pd.to_datetime(digits, format="%Y%m%d" if typical >= 1e7 else "%Y%m", errors="coerce")
    serials = numbers.where(numbers.between(20_000, 80_000))
    return pd.to_datetime(serials, unit="D", origin="1899-12-30").dt.round("s")


def _year_first(cells: pd.Series, text: pd.Series, order: str | None) -> pd.Series:
    """Rewrite 31/01/2027 and 1/31/27 as 2027-01-31, reading the whole column in one order."""
    if text.dropna().str.match(r"\d{4}").all():
        return text
    parts = text.str.extract(_NUMBERED)
    numbered = parts["year"].notna()
    if not numbered.any():
        return text
    order = order or _order_of(cells, parts[["first", "second", "year"]].astype(float))
    day, month = (parts["first"], parts["second"]) if order == "dmy" else (parts["second"], parts["first"])
    refuse(cells, month.astype(float) > 12, f"is not a date in the order {order}. Write all dates in one way.")
    century = parts["year"].where(parts["year"].str.len() == 2).astype(float).map(_century, na_action="ignore")
    year = century.astype(str).fillna("") + parts["year"]
    return text.mask(numbered, year + "-" + month.str.zfill(2) + "-" + day.str.zfill(2) + parts["time"])


def _century(year: float) -> str:
    return "19" if year >= 69 else "20"


def _order_of(cells: pd.Series, parts: pd.DataFrame) -> str:
    first, second, year = parts["first"], parts["second"], parts["year"]
    if year.max() <= 31 and year.nunique() > first.nunique() and first.min() > 12:
        refuse(cells, year.notna(), "may start with its year. Write dates as 2027-01-31.")
    # A spreadsheet in the other locale turns days 1 to 12 into dates, swapped, and leaves the rest as text.
    typed = [cell for cell in cells if isinstance(cell, date)]
    if typed and max(cell.day for cell in typed) <= 12 < np.fmax(first, second).min():
        problem = "is text among date cells, whose day and month the spreadsheet may have swapped. Import it again."
        refuse(cells, year.notna(), problem)
    if max(first.max(), second.max()) <= 12:
        problem = "could be day first or month first. Say which with --date-order dmy or mdy (in config, `date_order`)."
        refuse(cells, year.notna() & (first != second), problem)
    return "dmy" if (first > 12).sum() >= (second > 12).sum() else "mdy"
