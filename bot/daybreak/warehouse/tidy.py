"""Tidy rows into panels, by one set of rules for queries and files: what is zero, what is missing, what adds up."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import pandas as pd

from daybreak.config.sources import Limits
from daybreak.core.arrays import Flags, Floats, Integers
from daybreak.core.errors import InputError
from daybreak.core.metric import Metric
from daybreak.core.observed import Observed
from daybreak.core.panel import FREQUENCIES, Panel
from daybreak.core.segment import OTHER, TOTAL, Segment
from daybreak.warehouse import grid

_DEFAULT_LIMITS = Limits()
_STEPS = {"hour": pd.Timedelta(hours=1), "day": pd.Timedelta(days=1)}


def observe(
    rows: pd.DataFrame,
    metric: Metric,
    *,
    limits: Limits = _DEFAULT_LIMITS,
    end: datetime | None = None,
    add_duplicates: bool = False,
) -> Observed:
    """One metric's total, watched segments and leaves, up to its newest date that is complete by `end`."""
    if metric.kind == "distinct" and metric.dimensions:
        raise InputError(f"{metric.name} is a distinct count, so its segments cannot be added up to a total.")
    cells = _Cells.of(rows, metric, limits, end, add_duplicates=add_duplicates, fold=True)
    absent = cells.absent()
    loaded = cells.is_log | ~absent.all(axis=0)
    if metric.kind == "level":
        shown = [np.where(absent, np.nan, values) for values in cells.measures]
        # A level that has not begun, or has ended, is no part of the total. A gap in one leaves the total unknown.
        exists = _any_so_far(~np.isnan(shown[0])) & _any_so_far(~absent[:, ::-1])[:, ::-1]
        added = [np.where(exists, values, np.where(loaded, 0.0, np.nan)) for values in shown]
    else:
        # Empty cells before a segment's first value mean that it had not begun.
        begun = _any_so_far(~absent & ~np.isnan(sum(cells.measures)))
        for values in cells.measures:
            values[~begun] = 0.0
            values[:, ~loaded] = np.nan
        shown = added = cells.measures

    def totals(groupings: Sequence[Sequence[str]]) -> Panel:
        groups = [grid.group(cells.leaves, grouping) for grouping in groupings]
        segments = tuple(segment for _, combinations in groups for segment in grid.segments_of(combinations))
        grid.check_size(metric.name, len(segments), len(cells.dates), limits)
        empty = np.empty((0, len(cells.dates)))
        sums = [np.vstack([empty, *(grid.add_rows(values, numbers) for numbers, _ in groups)]) for values in added]
        if metric.kind == "level":
            known = np.vstack([empty, *(grid.add_rows(~absent * 1.0, numbers) for numbers, _ in groups)])
            sums[0][known == 0] = np.nan
        return _panel(cells.dates, sums, segments, metric)

    leaves = _panel(cells.dates, shown, grid.segments_of(cells.leaves), metric)
    return Observed(metric, totals([()]), totals(grid.watched_groupings(metric.dimensions)), leaves)


def independent(rows: pd.DataFrame, metric: Metric, *, limits: Limits = _DEFAULT_LIMITS) -> Panel:
    """Each combination of the dimensions as a series of its own: there is no total, and an absent date is missing."""
    cells = _Cells.of(rows, metric, limits, None, add_duplicates=False, fold=False)
    absent = cells.absent()
    if cells.is_log:
        absent = ~_any_so_far(~absent)
    for values in cells.measures:
        values[absent] = np.nan
    return _panel(cells.dates, cells.measures, grid.segments_of(cells.leaves), metric)


@dataclass(frozen=True)
class _Cells:
    """Rows added into (leaves, dates) arrays: the values, and for a ratio the denominators."""

    dates: pd.DatetimeIndex
    leaves: pd.DataFrame
    measures: list[Floats]
    leaf_of_row: Integers
    date_of_row: Integers
    is_log: bool
    """The rows are single events, so that a date without any is zero."""

    @classmethod
    def of(
        cls,
        rows: pd.DataFrame,
        metric: Metric,
        limits: Limits,
        end: datetime | None,
        *,
        add_duplicates: bool,
        fold: bool,
    ) -> "_Cells":
        rows = rows.assign(date=pd.to_datetime(rows["date"]), **{d: grid.as_text(rows[d]) for d in metric.dimensions})
        times = rows["date"].dt.tz_localize(None)
        starts = times.dt.floor(_STEPS[metric.grain]) if metric.grain in _STEPS else times.dt.normalize()
        # A daily row stamped at noon has one time of day, or two across clock changes. Events have many.
        has_events = (times - starts).nunique() > 2
        if not has_events and not add_duplicates:
            _refuse_duplicates(rows, metric)
        rows = _one_row_a_date(rows.assign(date=starts), times, metric)
        dates = _dates(rows, metric, end)
        rows = rows[rows["date"].between(dates[0], dates[-1])]
        if has_events:
            rows = rows.dropna(subset=_measures(rows))
        if fold:
            rows = _folded(rows, metric.dimensions, limits.max_values)
        leaf_of_row, leaves = grid.group(rows, metric.dimensions)
        grid.check_size(metric.name, len(leaves), len(dates), limits)
        date_of_row, shape = dates.searchsorted(rows["date"], side="right") - 1, (len(leaves), len(dates))
        measures = [grid.spread(leaf_of_row, date_of_row, rows[m].to_numpy(float), shape) for m in _measures(rows)]
        return cls(dates, leaves, measures, leaf_of_row, date_of_row, has_events and metric.kind != "level")

    def absent(self) -> Flags:
        absent = np.ones(self.measures[0].shape, bool)
        absent[self.leaf_of_row, self.date_of_row] = False
        return absent


def _measures(rows: pd.DataFrame) -> list[str]:
    return [name for name in ("value", "per") if name in rows]


def _refuse_duplicates(rows: pd.DataFrame, metric: Metric) -> None:
    repeated = rows.duplicated(["date", *metric.dimensions])
    if repeated.any():
        row = rows[repeated].iloc[:1]
        segment = grid.segments_of(row[sorted(metric.dimensions)])[0]
        when = f"{row['date'].iloc[0]:%Y-%m-%d %H:%M}".removesuffix(" 00:00")
        raise InputError(
            f"{metric.name} has duplicate dates: {when} comes more than once{f' for {segment}' * (segment != TOTAL)}. "
            "Keep one row for each date and segment, or segment by the column that tells them apart."
        )


def _one_row_a_date(rows: pd.DataFrame, times: pd.Series, metric: Metric) -> pd.DataFrame:
    """Only sums and ratios add up within a date. A level takes its last reading."""
    key = ["date", *metric.dimensions]
    if metric.kind == "distinct":
        _refuse_duplicates(rows, metric)
    if metric.kind == "level":
        return rows.iloc[times.to_numpy().argsort(kind="stable")].drop_duplicates(key, keep="last")
    return rows


def _dates(rows: pd.DataFrame, metric: Metric, end: datetime | None) -> pd.DatetimeIndex:
    loaded = pd.DatetimeIndex(rows["date"][rows["value"].notna()].unique()).sort_values()
    if loaded.empty:
        raise InputError(f"{metric.name} has no values: every one is empty.")
    last = loaded[-1]
    if end is not None:
        step = _STEPS[metric.grain]
        complete = pd.Timestamp(end).floor(step) - pd.Timedelta(days=metric.lag_days)
        last = grid.loaded_until(loaded, step, complete) - step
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


def _any_so_far(flags: Flags) -> Flags:
    return np.logical_or.accumulate(flags, axis=1)


def _panel(dates: pd.DatetimeIndex, measures: Sequence[Floats], segments: tuple[Segment, ...], metric: Metric) -> Panel:
    if len(measures) == 2:
        return Panel.ratio(dates, measures[0], measures[1], segments, metric.grain)
    return Panel(dates, measures[0], segments, metric.grain)
