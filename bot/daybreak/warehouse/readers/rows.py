"""A metric whose query or file gives its values."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import date, datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd

from daybreak.catalog.metrics import own_metric
from daybreak.config.settings import Settings
from daybreak.config.sources import query_of
from daybreak.core.metric import Metric
from daybreak.core.observed import Observed, Snapshot
from daybreak.core.period import Grain, Period, is_shorter, local_time, midnight
from daybreak.warehouse.cache import Stored
from daybreak.warehouse.connection import EARLIEST, spelling_of, zones_of
from daybreak.warehouse.files import is_large, read_large, read_table
from daybreak.warehouse.grid import group, stack, wall_clock, with_groups
from daybreak.warehouse.readers.base import Reader, ReadOrder, Tables
from daybreak.warehouse.rows import localize, tidy
from daybreak.warehouse.statements import can_resume
from daybreak.warehouse.tidy import observe
from daybreak.warehouse.zones import MARGIN

_TOLERANCE = 0.02  # late refunds and the like move an old day by less, and can wait for the reconciliation
_PLAN_REACH = timedelta(days=731)


class RowsReader(Reader):
    def __init__(self, name: str, settings: Settings) -> None:
        super().__init__(name, [name], settings.metrics[name], settings)
        self.source = settings.metrics[name]

    def read(self, order: ReadOrder) -> Tables:
        recent = self._with_recent(order, order.previous) if order.previous else None
        plan = {"plan": self._tidy([self._file_rows(self.source.plan)])} if self.source.plan else {}
        return {}, {"rows": self._rows(order, EARLIEST) if recent is None else recent, **plan}

    def snapshot(self, stored: Stored) -> Snapshot:
        settings, header = self.settings, stored.header
        rows = localize(stored.tables["rows"], zones_of(self.source, settings), self.source.grain)
        if newest := _newest_day(rows, header.end):
            oldest = newest - timedelta(days=settings.warehouse.history_days - 1)
            rows = rows[_as_written(rows).between(oldest, local_time(header.read_at, settings.timezone))]
            rows = rows.reset_index(drop=True)  # the numbers of the rows that are left would be a column more
        metric = replace(own_metric(self.name, settings), grain=self._grain(rows))
        if is_shorter("day", metric.grain):
            rows = rows.assign(date=_period_starts(_as_written(rows), metric.grain, settings.calendar.week_start))
        rows = with_groups(rows, settings.groups_of(self.source.by))
        observed = observe(rows, metric, limits=settings.limits, end=header.end)
        plan = self._plan(stored, metric) if settings.is_driver(self.name) else None
        return Snapshot(header.end, header.read_at, {self.name: observed}, plans={self.name: plan} if plan else {})

    def _plan(self, stored: Stored, metric: Metric) -> Observed | None:
        """Today's row alone is a day under way. It is a plan only in a source that has later rows too."""
        settings, has_file = self.settings, bool(self.source.plan) and "plan" in stored.tables
        rows = localize(stored.tables["plan" if has_file else "rows"], zones_of(self.source, settings), metric.grain)
        rows, today = rows.dropna(subset="value"), local_time(stored.header.read_at, settings.timezone).date()
        rows = rows[_as_written(rows) < midnight(today) + _PLAN_REACH]
        if not has_file:
            has_later = (_as_written(rows) >= midnight(today + timedelta(days=1))).any()
            unfinished = Period.containing(stored.header.end, metric.grain, settings.calendar.week_start)
            rows = rows[(_as_written(rows) >= unfinished.start) & has_later]
        if rows.empty:
            return None
        if is_shorter("day", metric.grain):
            rows = rows.assign(date=_period_starts(_as_written(rows), metric.grain, settings.calendar.week_start))
        return observe(rows, replace(metric, name=f"{self.name}'s plan"), limits=settings.limits)

    def _grain(self, rows: pd.DataFrame) -> Grain:
        """As configured or, where the config does not say, the longer grain by which the rows' dates are spaced."""
        times = _as_written(rows)
        if (np.diff(np.sort(pd.unique(times.to_numpy()[:100_000]))) < np.timedelta64(1, "D")).any():
            return self.source.grain  # single events have too many distinct times to list
        days = pd.DatetimeIndex(times.unique()).sort_values()
        if "grain" in self.source.model_fields_set or len(days) < 3:
            return self.source.grain
        gaps = np.diff(days.to_numpy()) / np.timedelta64(1, "D")
        if gaps.min() >= 28 and (days.day.nunique() == 1 or days.is_month_end.all()):
            return "month" if gaps.min() < 89 else "quarter"
        return "week" if np.median(gaps) == 7 and not (gaps % 7).any() else "day"

    def _rows(self, order: ReadOrder, start: date) -> pd.DataFrame:
        if self.source.file:
            return self._tidy([self._file_rows(self.source.file)])
        end = order.end.date() + (_PLAN_REACH if self.settings.is_driver(self.name) else MARGIN)
        return self._tidy(order.warehouse.query_in_parts(str(query_of(self.source)), start, end, order.sent))

    def _tidy(self, parts: Iterable[pd.DataFrame]) -> pd.DataFrame:
        source = self.source
        return stack(
            tidy(part, name=self.name, date=source.date, value=source.value, per=source.per, by=source.by)
            for part in parts
        )

    def _file_rows(self, file: Path) -> pd.DataFrame:
        source, limits, spelling = self.source, self.settings.limits, spelling_of(self.source)
        dates, numbers = [source.date], [source.value, *filter(None, [source.per])]
        if is_large(file, [*numbers, *source.by], spelling, limits):
            return read_large(file, source.by, limits, dates=dates, numbers=numbers, spelling=spelling)
        return read_table(
            file, dates=dates, numbers=numbers, texts=source.by, spelling=spelling, limits=limits, wide=True
        ).reset_index(drop=True)

    def _with_recent(self, order: ReadOrder, previous: Stored) -> pd.DataFrame | None:
        """The stored rows from before the restatement window and fresh ones since, or None if that will not do."""
        kept = previous.tables["rows"]
        newest = _newest_day(kept, min(order.end, previous.header.end))
        if not newest or is_shorter("day", self._grain(kept)) or not can_resume(query_of(self.source) or ""):
            return None
        start = newest - timedelta(days=self.source.lag_days + self.settings.warehouse.restatement_days - 1)
        fresh = self._rows(order, start.date() - MARGIN)
        # Both hold the day before the window. If they disagree on it, the past was restated, or the query's answer
        # depends on where it starts, as a count of first orders does.
        if fresh["date"].dtype != kept["date"].dtype or _has_moved(
            kept, fresh, start - timedelta(days=1), self.source.by
        ):
            return None
        return stack(rows[(_as_written(rows) < start) == (rows is kept)] for rows in (kept, fresh))

    @property
    def full_scan_remedy(self) -> str:
        if self.source.file or can_resume(query_of(self.source) or ""):
            return ""
        return "To read only recent days, filter on :start, and move any window function (OVER) into a view."


def _as_written(rows: pd.DataFrame) -> pd.Series:
    return wall_clock(rows["date"])


def _newest_day(rows: pd.DataFrame, end: datetime) -> datetime | None:
    times = _as_written(rows)
    newest = times[(times < end) & rows["value"].notna()].max()
    return None if pd.isna(newest) else midnight(newest.date())


def _has_moved(before: pd.DataFrame, now: pd.DataFrame, day: datetime, by: Sequence[str]) -> bool:
    """Whether a day's values, or a ratio's denominators, differ by more than the tolerance over all its segments."""
    old, new = (
        rows[_as_written(rows).between(day, day + timedelta(days=1), inclusive="left")] for rows in (before, now)
    )
    both = stack([old, new])
    segments, values = group(both, by)[0], np.nan_to_num([both[name] for name in ("value", "per") if name in both])
    is_old = np.arange(len(both)) < len(old)
    moved, size = (
        np.abs([np.bincount(segments, each * signs) for each in values]) for signs in (2 * is_old - 1, is_old)
    )
    return bool((moved.sum(axis=1) > _TOLERANCE * size.sum(axis=1)).any())


def _period_starts(dates: pd.Series, grain: Grain, week_start: int) -> pd.Series:
    """A week's row is dated by its first day. It goes to the project's week that shares most of its days."""
    middles = dates + timedelta(days=3 * (grain == "week"))
    return middles.map({each: Period.containing(each, grain, week_start).start for each in middles.unique()})
