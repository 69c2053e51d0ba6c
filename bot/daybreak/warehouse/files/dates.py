"""Turns a column of cells into dates or timestamps, and never guesses between day and month."""

import re
import warnings
from datetime import date

import numpy as np
import pandas as pd

from daybreak.warehouse.files import wording
from daybreak.warehouse.files.cells import Spelling, refuse, tidy_text
from daybreak.warehouse.times import ISO_DATE, ZONE, from_numbers

_NUMBERED = (
    r"^(?P<before>(?:[A-Za-z]+,? )?)(?P<first>\d\d?)[./ -] ?(?P<second>\d\d?)[./ -] ?(?P<year>\d{4}|\d\d)\b(?P<time>.*)"
)
_HAS_YEAR = r"\d{4}|^\d\d?[ /-][A-Za-z]{3,}[ /-]\d\d\b"
_ZONED_TIME = rf"(:\d\d(?:\.\d+)?(?: ?[AP]M)?){ZONE}$"
_MACHINE_WRITTEN = rf"[\d.]+|{ISO_DATE}([ T][\d:.]+({ZONE})?)?"
_NOTED_DATE = r"\b(?:19|20)\d\d-?\d\d-?\d\d\b"
_NOT_A_DATE = "is not a date. Write dates as 2027-01-31, or remove the row."


def to_dates(cells: pd.Series, spelling: Spelling) -> pd.Series:
    """Timestamps, NaT where blank. They carry a zone if the cells do, unless all are midnight and so plain dates."""
    if pd.api.types.is_datetime64_any_dtype(cells):
        times = cells if isinstance(cells.dtype, np.dtype) else pd.Series(pd.DatetimeIndex(cells), cells.index)
        if times.dt.tz and all_midnight(times.dt.tz_localize(None)):
            times = times.dt.tz_localize(None)
        return times.dt.as_unit("us")
    codes, _ = pd.factorize(cells, use_na_sentinel=False)
    distinct = cells[~pd.Series(codes).duplicated().to_numpy()]
    return _read_distinct(distinct, spelling).dt.as_unit("us").iloc[codes].set_axis(cells.index)


def all_midnight(times: pd.Series) -> bool:
    return bool((times.isna() | (times == times.dt.normalize())).all())


def counted_from(cells: pd.Series, notes: str) -> pd.Series:
    """Day or hour numbers as times, if the `notes` above the table give the dates that they span. Else `cells`."""
    found = pd.to_datetime(pd.Series(re.findall(_NOTED_DATE, notes), dtype=str), format="ISO8601", errors="coerce")
    if found.count() < 2 or not tidy_text(cells).str.fullmatch(r"\d{1,4}(\.0)?").all():
        return cells
    (start, end), numbers = found.dropna().iloc[-2:], cells.astype(float)
    for step in (pd.Timedelta(days=1), pd.Timedelta(hours=1)):
        steps = (end + pd.Timedelta(days=1) - start) / step
        # Numbers that run from 1 to the very last step do not count from 0.
        first = int(numbers.min() == 1 and numbers.max() == steps)
        if steps / 2 <= numbers.max() - first < steps:
            return start + (numbers - first) * step
    return cells


def _read_distinct(cells: pd.Series, spelling: Spelling) -> pd.Series:
    text = tidy_text(cells.astype(object))
    if text.dropna().str.fullmatch(_MACHINE_WRITTEN).all():
        return _read_text(cells, text, spelling)
    first_days, last_days = wording.split_ranges(text)
    starts = wording.with_whole_years(wording.in_english(cells, first_days))
    if last_days.empty:
        return _read_text(cells, starts, spelling)
    # Both ends are read as one column, so that either may settle the order of day and month.
    ranged = cells.loc[last_days.index]
    both = pd.concat([starts, wording.in_english(ranged, last_days)], ignore_index=True)
    times = _read_text(pd.concat([cells, ranged]), both.set_axis([*cells.index, *ranged.index]), spelling)
    starts, ends = times.iloc[: len(cells)], times.iloc[len(cells) :].reindex(cells.index)
    starts = starts.mask(starts > ends, starts - pd.DateOffset(years=1))  # Dec 28 - Jan 3, 2026
    days = (ends - starts).dt.days + 1
    refuse(cells, days < 0.9 * days.median(), "is a shorter period than the others. Remove the row.")
    return starts


def _read_text(cells: pd.Series, text: pd.Series, spelling: Spelling) -> pd.Series:
    rows, text = text.index, text.reset_index(drop=True)
    counted = text.str.fullmatch(r"\d+(\.\d+)?(e\+?\d+)?")
    if counted.any():
        text = text.mask(counted, from_numbers(text.where(counted).astype(float)).astype(str).fillna("?"))
    text = _year_first(cells, text, spelling.date_order)
    refuse(cells, text.notna() & ~text.str.contains(_HAS_YEAR), _NOT_A_DATE)
    zoned = text.str.contains(_ZONED_TIME.replace("(:", "(?::", 1))
    on_the_wall = _parse(text.str.replace(_ZONED_TIME, r"\1", regex=True)).dt.tz_localize(None)
    refuse(cells, text.notna() & ~on_the_wall.dt.year.between(1800, 2200), _NOT_A_DATE)
    if not zoned.any() or all_midnight(on_the_wall) or (spelling.ignore_offsets and not counted.any()):
        return on_the_wall.set_axis(rows)
    refuse(cells, text.notna() & ~zoned, "has no time zone, but other rows do. Give all of them one, or none.")
    return _parse(text).set_axis(rows)


def _parse(text: pd.Series) -> pd.Series:
    """Try the fast readers first: ISO, then the first cell's format, then each cell by itself."""
    times = pd.Series(pd.NaT, text.index, dtype="datetime64[us, UTC]")
    for spelling in ("ISO8601", None, "mixed"):
        unread = text.where(times.isna())
        with warnings.catch_warnings(action="ignore"):
            times = times.fillna(pd.to_datetime(unread, format=spelling, errors="coerce", utc=True).dt.as_unit("us"))
    return times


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
    year = wording.whole_years(parts["year"])
    return text.mask(numbered, year + "-" + month.str.zfill(2) + "-" + day.str.zfill(2) + parts["time"])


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
