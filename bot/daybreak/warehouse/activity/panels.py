"""A log's counts as metrics, cohorts and growth accounting."""

from datetime import timedelta
from functools import cached_property

import numpy as np
import pandas as pd

from daybreak.config.settings import Settings
from daybreak.core.arrays import Floats, Integers
from daybreak.core.closed import loaded_until
from daybreak.core.cohorts import AGES, Cohorts
from daybreak.core.errors import TooLittleHistory
from daybreak.core.metric import Metric
from daybreak.core.observed import Activity, Arrivals, Observed
from daybreak.core.panel import Panel
from daybreak.core.period import Grain, Period
from daybreak.core.rollup import complete_periods
from daybreak.core.segment import TOTAL, Segment
from daybreak.warehouse.activity.counts import Counts
from daybreak.warehouse.activity.plan import GRAINS, WINDOWS, CountRequest
from daybreak.warehouse.activity.totals import in_every_grouping
from daybreak.warehouse.grid import check_size, spread
from daybreak.warehouse.zones import EPOCH, day_number, days_of

_HOURLY_WEEKS = 8


class Panels:
    """Every array has a row for each segment that had users in `days`, in the order of `segments`."""

    def __init__(self, counts: Counts, request: CountRequest, settings: Settings, *, to_the_end: bool = False) -> None:
        """Days run to the latest event, or with `to_the_end` through empty days to the request's end."""
        self._counts, self._request, self._tables = counts, request, counts.tables
        active = counts.active_days
        loaded = pd.DatetimeIndex(EPOCH + pd.to_timedelta(active, unit="D"))
        end = pd.Timestamp(EPOCH + timedelta(days=counts.end))
        until = loaded_until(loaded, pd.Timedelta(days=1), end, settings.calendar.country)
        oldest = active[active < counts.end][-1] + 1 - settings.warehouse.history_days
        self.days = range(active[active >= oldest][0], counts.end if to_the_end else day_number(until))
        self.dates = days_of(self.days)
        present = [self._tables["rolling"], *([self._sizes] if request.has_cohorts else [])]
        codes = [table["code"][table["day"].between(self.days[0], self.days[-1])] for table in present]
        self._codes: Integers = np.unique(np.concatenate(codes))
        check_size("The log", len(self._codes), len(self.days), settings.limits)
        self.segments = counts.codes.segments(self._codes)

    def distinct(self, metric: Metric) -> Observed:
        """Distinct users a day, and in each calendar week and month."""
        periods = {grain: self._panel(grain, self._by_period(grain, "active")) for grain in GRAINS}
        return self._observed(metric, periods.pop("day"), periods)

    def metric(self, metric: Metric) -> Observed:
        """One of the metrics that `[activity]` yields."""
        if metric.name == "dau":
            return self.distinct(metric)
        if metric.name in WINDOWS:
            values = self._daily(self._tables["rolling"], metric.name)
            ends = {g: [day_number(p.last_day) - self.days.start for p in self._periods[g]] for g in GRAINS[1:]}
            periods = {grain: self._panel(grain, values[:, columns]) for grain, columns in ends.items()}
            return self._observed(metric, self._panel("day", values), periods)
        if metric.name == "new_users":
            return self._observed(metric, self._panel("day", self._daily(self._sizes, "n")))
        if metric.name == "stickiness":
            parts = self._daily(self._tables["day"], "active"), self._daily(self._tables["rolling"], "mau")
            return self._observed(metric, Panel.ratio(self.dates, *parts, self.segments))
        return self._observed(metric, self._retention(metric.lag_days))

    def activity(self) -> Activity:
        wanted = self.segments if self._request.every_segment else (TOTAL, *self._request.segments)
        rows = {segment: row for row, segment in enumerate(self.segments) if segment in set(wanted)}
        hours = self._tables["hours"]
        books = {grain: self._accounting(grain) for grain in GRAINS}
        return Activity(
            cohorts={segment: self._cohorts(segment, books["day"]["active"][row]) for segment, row in rows.items()},
            accounting={
                segment: {
                    grain: pd.DataFrame({name: v[row] for name, v in book.items()}, self._starts(grain), dtype=np.int64)
                    for grain, book in books.items()
                }
                for segment, row in rows.items()
            },
            null_users=int(hours["anonymous"].sum()),
            future_events=self._counts.future_events,
        )

    @cached_property
    def _arrivals(self) -> Arrivals:
        hours = self._tables["hours"]
        slots = np.arange(max(self.days.start, self._counts.end - 7 * _HOURLY_WEEKS) * 24, self._counts.end * 24)
        hourly = hours.set_index("slot")["named"].reindex(slots, fill_value=0)
        return Arrivals(
            hourly.set_axis(EPOCH + pd.to_timedelta(slots, unit="h").as_unit("us")).rename(None),
            EPOCH + timedelta(seconds=int(hours["latest"].max())),
        )

    def _retention(self, age: int) -> Panel:
        if len(self.days) <= age:
            raise TooLittleHistory(f"It needs {age + 1} days of events, and the log has {len(self.days)}.")
        returns = self._tables["returns"].query(f"age == {age}")
        back = self._daily(in_every_grouping(returns, self._counts.codes), "n")
        return Panel.ratio(self.dates[:-age], back[:, age:], self._daily(self._sizes, "n")[:, :-age], self.segments)

    def _cohorts(self, segment: Segment, dau: Floats) -> Cohorts:
        """A segment's cohorts count returns anywhere, so its old pool is what is left of its DAU, if anything."""
        codes, count = self._counts.codes, len(self.days)
        sizes, returns = (
            table[codes.project(table["code"].to_numpy(), segment.dimensions) == codes.code(segment)]
            for table in (self._tables["sizes"], self._tables["returns"])
        )
        age, day, users = returns["age"].to_numpy(), returns["day"].to_numpy() - self.days.start, returns["n"]
        followed = (day >= age) & (day < count)
        active = spread((day - age)[followed], age[followed], users.to_numpy(float)[followed], (count, AGES))
        active[np.add.outer(np.arange(count), np.arange(AGES)) >= count] = np.nan
        old_active = np.maximum(dau - np.bincount(day[followed], users[followed], count), 0)

        joined = sizes["day"].to_numpy() - self.days.start
        new = spread(np.zeros_like(joined), joined, sizes["n"].to_numpy(float), (1, count))[0]
        aged = np.concatenate([np.zeros(AGES), new.cumsum()])[:count] + sizes["n"][joined < 0].sum()
        # Users with no sign-up time, or from another segment, are in no cohort here, yet the pool must hold them.
        return Cohorts(self.dates, new, active, old_active, np.maximum(aged, np.maximum.accumulate(old_active)))

    def _accounting(self, grain: Grain) -> dict[str, Floats]:
        active, new, retained = (self._by_period(grain, name) for name in ("active", "new", "retained"))
        before = self._at(self._tables[grain], "active", [period.previous() for period in self._periods[grain]])
        resurrected, churned = active - new - retained, before - retained
        return {"active": active, "new": new, "retained": retained, "resurrected": resurrected, "churned": churned}

    @cached_property
    def _sizes(self) -> pd.DataFrame:
        return in_every_grouping(self._tables["sizes"], self._counts.codes)

    @cached_property
    def _periods(self) -> dict[Grain, list[Period]]:
        days = Panel(self.dates, np.empty((1, len(self.dates))))
        return {grain: complete_periods(days, grain, self._request.week_start) for grain in GRAINS}

    def _starts(self, grain: Grain) -> pd.DatetimeIndex:
        if grain == "day":
            return self.dates
        return pd.DatetimeIndex([period.start for period in self._periods[grain]], dtype="datetime64[us]")

    def _by_period(self, grain: Grain, column: str) -> Floats:
        return self._at(self._tables[grain], column, self._periods[grain])

    def _at(self, table: pd.DataFrame, column: str, periods: list[Period]) -> Floats:
        starts = pd.Index([day_number(period.first_day) for period in periods], dtype=np.int64)
        return self._spread(table, column, starts.get_indexer(table["day"]), len(periods))

    def _daily(self, table: pd.DataFrame, column: str) -> Floats:
        return self._spread(table, column, table["day"].to_numpy() - self.days.start, len(self.days))

    def _spread(self, table: pd.DataFrame, column: str, places: Integers, width: int) -> Floats:
        rows = pd.Index(self._codes).get_indexer(table["code"])
        return spread(rows, np.where(rows < 0, -1, places), table[column].to_numpy(float), (len(self._codes), width))

    def _panel(self, grain: Grain, values: Floats) -> Panel:
        return Panel(self._starts(grain), values, self.segments, grain)

    def _observed(self, metric: Metric, panel: Panel, periods: dict[Grain, Panel] | None = None) -> Observed:
        watched = sorted((s for s in self.segments if 1 <= len(s) <= 2), key=lambda s: (len(s), s.dimensions))
        leaves = [segment for segment in self.segments if len(segment) == len(metric.dimensions)]
        total, arrivals = panel.select([TOTAL]), self._arrivals if self._request.has_cohorts else None
        return Observed(metric, total, panel.select(watched), panel.select(leaves), periods or {}, arrivals)
