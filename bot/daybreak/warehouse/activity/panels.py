"""A log's counts as metrics, cohorts and growth accounting."""

from dataclasses import replace
from datetime import timedelta
from functools import cached_property

import numpy as np
import pandas as pd

from daybreak.config.settings import Settings
from daybreak.core.arrays import Floats, Integers
from daybreak.core.cohorts import AGES, CURVE_AGES, WINDOWS, Cohorts, PeriodCohorts
from daybreak.core.errors import InputError, TooLittleHistory
from daybreak.core.metric import Metric
from daybreak.core.observed import Activity, Arrivals, Observed
from daybreak.core.panel import Panel
from daybreak.core.period import Grain, Period
from daybreak.core.rollup import complete_periods
from daybreak.core.segment import TOTAL, Segment
from daybreak.warehouse.activity.counts import Counts
from daybreak.warehouse.activity.measures import EVERYTHING, Returns
from daybreak.warehouse.activity.plan import GRAINS, CountRequest
from daybreak.warehouse.activity.totals import in_every_grouping, period_starts
from daybreak.warehouse.grid import check_size, spread
from daybreak.warehouse.zones import EPOCH, day_number, days_of

_HOURLY_WEEKS = 8


class Panels:
    """Every array has a row for each segment that had users in `days`, in the order of `segments`."""

    def __init__(
        self, counts: Counts, request: CountRequest, settings: Settings, *, to_the_end: bool = False, reach: int = 366
    ) -> None:
        """Days run to the request's end, but unless `to_the_end` no more than `reach` days past the latest event."""
        self._counts, self._request, self._tables = counts, request, counts.tables
        self._step_metrics = {name: funnel.step_metrics(name) for name, funnel in settings.funnels.items()}
        active = counts.active_days
        oldest = active[active < counts.end][-1] + 1 - settings.warehouse.history_days
        self.days = range(
            active[active >= oldest][0], counts.end if to_the_end else min(counts.end, active[-1] + 1 + reach)
        )
        self.dates = days_of(self.days)
        present = [self._tables["rolling"], *([self._sizes] if request.has_cohorts else [])]
        present += [
            table for name, table in self._tables.items() if name.startswith("distinct") and name.endswith("day")
        ]
        present += [self._totals] if request.measures.totals else []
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
        measures, name = self._request.measures, metric.funnel or metric.entries_of or metric.name
        for rows in measures.selections_of(name):
            if rows.events and set(rows.events) <= set(self._unseen_events):
                names = " or ".join(f"'{event}'" for event in rows.events)
                raise InputError(f"No event in the log is named {names}. Check its spelling, and activity.event.")
        if name in measures.returns:
            return self._observed(metric, self._retention(measures.returns[name]))
        if name in measures.totals:
            values = self._daily(self._totals, f"total_{list(measures.totals).index(name)}")
            return self._settled(metric, self._panel("day", values))
        if name in measures.distinct:
            count = measures.distinct[name]
            table = f"distinct_{measures.id_columns.index(count.column)}" if count.column else "distinct"
            kind, periods = measures.selections.index(count.rows), {}
            for grain in GRAINS:
                counts = self._tables[f"{table}_{grain}"].query(f"kind == {kind}")
                periods[grain] = self._panel(grain, self._at(counts, "n", self._periods[grain]))
            return self._settled(metric, periods.pop("day"), periods)
        if name in measures.funnels:
            reached = self._reached[name]
            if metric.entries_of:
                return self._settled(metric, self._panel("day", reached[0]))
            place = self._step_metrics[name].index(metric.name) if metric.funnel else None
            parts = (reached[-1], reached[0]) if place is None else (reached[place + 1], reached[place])
            return self._settled(metric, Panel.ratio(self.dates, *parts, self.segments))
        if metric.name == "dau":
            return self.distinct(metric)
        if metric.name in WINDOWS:
            values = self._daily(self._tables["rolling"], metric.name)
            ends = {g: [day_number(p.last_day) - self.days.start for p in self._periods[g]] for g in GRAINS[1:]}
            periods = {grain: self._panel(grain, values[:, columns]) for grain, columns in ends.items()}
            return self._observed(metric, self._panel("day", values), periods)
        if metric.name == "new_users":
            return self._observed(metric, self._panel("day", self._daily(self._sizes, "n")))
        stickiness = self._daily(self._tables["day"], "active"), self._daily(self._tables["rolling"], "mau")
        return self._observed(metric, Panel.ratio(self.dates, *stickiness, self.segments))

    def activity(self) -> Activity:
        wanted = self.segments if self._request.every_segment else (TOTAL, *self._request.segments)
        rows = {segment: row for row, segment in enumerate(self.segments) if segment in set(wanted)}
        hours, measures = self._tables["hours"], self._request.measures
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
            period_cohorts={
                name: {segment: self._period_cohorts(returns, segment) for segment in rows}
                for name, returns in measures.returns.items()
                if self._counts.has_curves and returns.rows in measures.returning_by(returns.retention.grain)
            },
            unseen_events=self._unseen_events,
        )

    @cached_property
    def _arrivals(self) -> Arrivals:
        hours = self._tables["hours"]
        slots = np.arange(max(self.days.start, self._counts.end - 7 * _HOURLY_WEEKS) * 24, self._counts.end * 24)
        hourly = hours.set_index("slot")["named"].reindex(slots, fill_value=0)
        return Arrivals(
            hourly.set_axis(EPOCH + pd.to_timedelta(slots, unit="h").as_unit("us")).rename(None),
            EPOCH + timedelta(seconds=int(hours["latest"].max())),
            pd.Series(self._by_period("day", "active")[self.segments.index(TOTAL)], self.dates),
        )

    @cached_property
    def _totals(self) -> pd.DataFrame:
        wanted = self._tables["totals"].filter(regex="^(code|day|total_.*)$")
        return in_every_grouping(wanted, self._counts.codes)

    @cached_property
    def _unseen_events(self) -> tuple[str, ...]:
        names = self._request.measures.event_names
        return tuple(name for place, name in enumerate(names) if not self._tables["totals"][f"named_{place}"].any())

    @cached_property
    def _reached(self) -> dict[str, list[Floats]]:
        """For each funnel and step, the entries that got at least that far."""
        found = {}
        for place, (name, funnel) in enumerate(self._request.measures.funnels.items()):
            table = self._tables["funnels"]
            table = in_every_grouping(table[table["funnel"] == place], self._counts.codes)
            steps = [table["reached"] == 0, *(table["reached"] >= step for step in range(1, len(funnel.steps)))]
            found[name] = [self._daily(table[rows], "n") for rows in steps]
        return found

    def _settled(self, metric: Metric, panel: Panel, periods: dict[Grain, Panel] | None = None) -> Observed:
        """Without the newest dates, whose values can still change."""
        if len(self.days) <= metric.lag_days:
            raise TooLittleHistory(f"It needs {metric.lag_days + 1} days of events, and the log has {len(self.days)}.")
        end, week_start = panel.end - timedelta(days=metric.lag_days), self._request.week_start
        whole = {g: each.before(Period.containing(end, g, week_start).start) for g, each in (periods or {}).items()}
        return self._observed(metric, panel.before(end), whole)

    def _retention(self, returns: Returns) -> Panel:
        grain, age = returns.retention.grain, returns.retention.age
        starts = self._cohort_starts(grain)
        if len(starts) <= age:
            first = Period.containing(self.dates[0], grain, self._request.week_start)
            needed = (first.shifted(age).end - self.dates[0]).days
            raise TooLittleHistory(f"It needs {needed} days of events, and the log has {len(self.days)}.")
        table, column = self._returns(returns)
        table = in_every_grouping(table[table["age"] == age], self._counts.codes)
        back, sizes = (
            self._spread(rows, name, self._places(rows, grain), len(starts))
            for rows, name in ((table, column), (self._sizes, "n"))
        )
        return Panel.ratio(starts[:-age], back[:, age:], sizes[:, :-age], self.segments, grain)

    def _period_cohorts(self, returns: Returns, segment: Segment) -> PeriodCohorts:
        grain = returns.retention.grain
        (table, column), starts, ages = self._returns(returns), self._cohort_starts(grain), CURVE_AGES[grain]
        table, sizes = self._within(table, segment), self._within(self._tables["sizes"], segment)
        age, place = table["age"].to_numpy(), self._places(table, grain)
        followed = place >= age
        back = spread(
            (place - age)[followed], age[followed] - 1, table[column].to_numpy(float)[followed], (len(starts), ages)
        )
        back[np.add.outer(np.arange(len(starts)), np.arange(1, ages + 1)) >= len(starts)] = np.nan
        joined = self._places(sizes, grain)
        new = spread(np.zeros_like(joined), joined, sizes["n"].to_numpy(float), (1, len(starts)))[0]
        return PeriodCohorts(grain, starts, new, back)

    def _returns(self, returns: Returns) -> tuple[pd.DataFrame, str]:
        """The table of users who were back, and the column for this kind of return."""
        if (returns.rows, returns.retention.grain) == (EVERYTHING, "day"):
            return self._tables["returns"], "n"
        return self._tables[f"returns_{returns.retention.grain}"], self._request.measures.column(returns.rows)

    def _cohort_starts(self, grain: Grain) -> pd.DatetimeIndex:
        """The first day of each period that has ended, from the one in which the log begins."""
        *ended, _ = np.unique(
            period_starts(np.arange(self.days.start, self.days.stop + 1), grain, self._request.week_start)
        )
        return pd.DatetimeIndex(EPOCH + pd.to_timedelta(ended, unit="D"), dtype="datetime64[us]")

    def _places(self, table: pd.DataFrame, grain: Grain) -> Integers:
        """The place of each row's day among `_cohort_starts`, or -1."""
        starts = (self._cohort_starts(grain) - EPOCH).days
        return np.asarray(starts.get_indexer(period_starts(table["day"].to_numpy(), grain, self._request.week_start)))

    def _within(self, table: pd.DataFrame, segment: Segment) -> pd.DataFrame:
        codes = self._counts.codes
        return table[codes.project(table["code"].to_numpy(), segment.dimensions) == codes.code(segment)]

    def _cohorts(self, segment: Segment, dau: Floats) -> Cohorts:
        """A segment's cohorts count returns anywhere, so its old pool is what is left of its DAU, if anything."""
        count = len(self.days)
        sizes, returns = self._within(self._tables["sizes"], segment), self._within(self._tables["returns"], segment)
        age, day, users = returns["age"].to_numpy(), returns["day"].to_numpy() - self.days.start, returns["n"]
        followed = (day >= age) & (day < count) & (age < AGES)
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
        return spread(rows, places, table[column].to_numpy(float), (len(self._codes), width))

    def _panel(self, grain: Grain, values: Floats) -> Panel:
        return Panel(self._starts(grain), values, self.segments, grain)

    def _observed(self, metric: Metric, panel: Panel, periods: dict[Grain, Panel] | None = None) -> Observed:
        is_decided_later = bool(metric.retention or metric.steps or metric.funnel)
        arrivals = replace(self._arrivals, days_later=metric.lag_days * is_decided_later)
        return replace(Observed.of(metric, panel), periods=periods or {}, arrivals=arrivals)
