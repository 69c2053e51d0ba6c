"""Tidy rows added into a cell for each leaf segment and date."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Self

import numpy as np
import pandas as pd

from daybreak.config.sources import Limits
from daybreak.core.arrays import Flags, Floats, Integers
from daybreak.core.errors import InputError
from daybreak.core.metric import Metric
from daybreak.core.observed import Arrivals
from daybreak.core.panel import FREQUENCIES
from daybreak.core.period import Period
from daybreak.core.segment import OTHER, TOTAL
from daybreak.warehouse import grid

_STEPS = {"hour": pd.Timedelta(hours=1), "day": pd.Timedelta(days=1)}
_TIMETABLE_DATES = 5


@dataclass(frozen=True)
class Cells:
    dates: pd.DatetimeIndex
    leaves: pd.DataFrame
    measures: list[Floats]
    """(leaves, dates) values and, for a ratio, denominators."""
    absent: Flags
    """(leaves, dates) cells with no row."""
    empty_is_zero: Flags
    """(dates,) true in a log of single events, except for an hour that the clocks skipped."""
    arrivals: Arrivals | None
    """For a log of single events that is added up by the day."""

    @classmethod
    def of(
        cls,
        rows: pd.DataFrame,
        metric: Metric,
        limits: Limits,
        end: datetime | None = None,
        *,
        add_duplicates: bool = False,
        fold: bool = False,
    ) -> Self:
        texts = {name: grid.as_text(rows[name]) for name in metric.dimensions}
        rows = rows.assign(
            date=rows["date"] if rows["date"].dtype.kind == "M" else pd.to_datetime(rows["date"]), **texts
        )
        zone = rows["date"].dt.tz
        times = grid.wall_clock(rows["date"])
        rows, is_log = _whole_dates(rows, metric, add_duplicates=add_duplicates)
        dates = _dates(rows, metric, end)
        arrivals = _arrivals(times, dates) if is_log and metric.grain == "day" else None
        inside = rows["date"].between(dates[0], dates[-1]).to_numpy()
        rows = rows if inside.all() else rows[inside].reset_index(drop=True)
        date_of_row = _places(rows.pop("date"), dates)
        if fold:
            rows = _folded(rows, metric.dimensions, limits.max_values)
        leaf_of_row, leaves = grid.group(rows, metric.dimensions)
        copies = len(_measures(rows)) + metric.arithmetic.is_stock
        grid.check_size(metric.name, len(leaves), len(dates), limits, copies)
        shape = len(leaves), len(dates)
        measures = [
            grid.spread(leaf_of_row, date_of_row, rows[name].to_numpy(float), shape) for name in _measures(rows)
        ]
        absent = np.ones(shape, bool)
        absent[leaf_of_row, date_of_row] = False
        skipped = dates.tz_localize(zone, ambiguous=True, nonexistent="NaT").isna() & (metric.grain == "hour")
        return cls(dates, leaves, measures, absent, is_log & ~skipped, arrivals)


def _places(times: pd.Series, dates: pd.DatetimeIndex) -> Integers:
    """The date that each time falls in. Only the distinct times are searched for."""
    codes, distinct = pd.factorize(times)
    return np.asarray((dates.searchsorted(distinct, side="right").astype(np.int32) - 1)[codes])


def _arrivals(times: pd.Series, dates: pd.DatetimeIndex) -> Arrivals:
    counts = pd.concat(times.iloc[part].dt.floor("h").value_counts() for part in grid.slices_of(len(times)))
    hourly = counts.groupby(level=0).sum()
    daily = hourly.groupby(hourly.index.normalize()).sum().reindex(dates, fill_value=0)
    return Arrivals(hourly, times.max().to_pydatetime(), daily)


def _measures(rows: pd.DataFrame) -> list[str]:
    return [name for name in ("value", "per") if name in rows]


def _refuse_duplicates(rows: pd.DataFrame, metric: Metric) -> None:
    if len(row := grid.repeated_rows(rows, metric.dimensions)[:1]):
        segment = grid.segments_of(row[sorted(metric.dimensions)])[0]
        when = f"{row['date'].iloc[0]:%Y-%m-%d %H:%M}".removesuffix(" 00:00")
        raise InputError(
            f"{metric.name} has duplicate dates: {when} comes more than once{f' for {segment}' * (segment != TOTAL)}. "
            "Keep one row for each date and segment, or segment by the column that tells them apart."
        )


def _floored(times: pd.Series, step: pd.Timedelta) -> pd.Series:
    """Times that are whole steps already are not copied."""
    ticks = times.to_numpy().view(np.int64)
    each = step // pd.Timedelta(1, times.dt.unit)
    if not any((ticks[part] // each * each != ticks[part]).any() for part in grid.slices_of(len(times))):
        return times
    floors = np.empty(len(times), times.dtype)
    for part in grid.slices_of(len(times)):
        floors[part] = times.iloc[part].dt.floor(step)
    return pd.Series(floors, times.index, copy=False)


def _whole_dates(rows: pd.DataFrame, metric: Metric, *, add_duplicates: bool) -> tuple[pd.DataFrame, bool]:
    """Date each row by the start of its hour or day. Also says whether the rows are single events.

    A row that does not count gets no date, since dropping it would copy all the others.
    """
    times = grid.wall_clock(rows["date"])
    starts = _floored(times, _STEPS.get(metric.grain, _STEPS["day"]))
    slices = grid.slices_of(len(rows))
    # A daily row stamped at noon has one time of day, or two across clock changes.
    is_finer = len({time for part in slices for time in (times.iloc[part] - starts.iloc[part]).unique()[:3]}) > 2
    if not is_finer and not add_duplicates:
        _refuse_duplicates(rows, metric)
    rows = rows.assign(date=starts)
    if not metric.arithmetic.adds_rows:
        _refuse_duplicates(rows, metric)
    if metric.arithmetic.is_stock:
        in_order = rows.iloc[times.to_numpy().argsort(kind="stable")]
        return in_order.drop_duplicates(["date", *metric.dimensions], keep="last"), False
    if not is_finer:
        return rows, False
    # Rows on a timetable, such as hourly totals, end each date at one time. A last date that stops short is not whole.
    latest = pd.concat((times.iloc[part] - starts.iloc[part]).groupby(starts.iloc[part]).max() for part in slices)
    latest = latest.groupby(level=0).max()
    usual = latest.iloc[-_TIMETABLE_DATES - 1 : -1]
    if len(usual) < _TIMETABLE_DATES or usual.nunique() > 1:
        return rows.assign(date=starts.mask(rows[_measures(rows)].isna().any(axis=1))), True
    return rows.assign(date=starts.mask(starts == latest.index[-1])) if latest.iloc[-1] < usual.iloc[0] else rows, False


def _dates(rows: pd.DataFrame, metric: Metric, end: datetime | None) -> pd.DatetimeIndex:
    loaded = pd.DatetimeIndex(rows["date"].where(rows["value"].notna()).unique()).dropna().sort_values()
    if loaded.empty:
        raise InputError(f"{metric.name} has no values: every one is empty.")
    last = loaded[-1]
    if end is not None:
        complete = Period.last_complete(end - timedelta(days=metric.lag_days), metric.grain, loaded[0].weekday())
        last = min(last, pd.Timestamp(complete.start))
    if last < loaded[0]:
        raise InputError(
            f"{metric.name} has no complete value before {end:%Y-%m-%d}. Its first is {loaded[0]:%Y-%m-%d}."
        )
    return pd.date_range(loaded[0], last, freq=FREQUENCIES[metric.grain], unit="us")


def _folded(rows: pd.DataFrame, dimensions: Sequence[str], most: int) -> pd.DataFrame:
    """Keep each dimension's largest values, and name the rest `(other)`. Null is never folded."""
    for name in dimensions:
        if len(rows[name].cat.categories) > most:
            sizes = rows[_measures(rows)[-1]].abs().groupby(rows[name], observed=True).sum()
            kept = sorted({*sizes.nlargest(most).index, OTHER})
            folded = rows[name].cat.set_categories(kept)
            rows = rows.assign(**{name: folded.mask(folded.isna() & rows[name].notna(), OTHER)})
    return rows
