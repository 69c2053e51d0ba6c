"""The Dataset: metrics with late dates cut, and with their calendar and masks. Everything else asks it."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Self

import numpy as np
import pandas as pd

from daybreak.anomalies.incident import Incident
from daybreak.anomalies.shortfall import NO_SHORTFALL, usual_shortfall
from daybreak.core.arrays import Flags
from daybreak.core.calendar import Calendar
from daybreak.core.cohorts import PeriodCohorts
from daybreak.core.drivers import Driver
from daybreak.core.errors import InputError
from daybreak.core.observed import Lateness, Silence, Snapshot
from daybreak.core.panel import Panel
from daybreak.core.period import Grain, Period, is_shorter
from daybreak.core.rollup import narrow, roll_up
from daybreak.core.segment import TOTAL, Segment
from daybreak.dataset import tuning
from daybreak.dataset.completeness import activity_on, settle
from daybreak.dataset.drivers import on_grain
from daybreak.dataset.formulas import derive
from daybreak.dataset.series import MetricSeries
from daybreak.dataset.states import DateState, DateStates
from daybreak.growth.model import outlook_by
from daybreak.growth.outlook import History, Outlook


@dataclass(frozen=True)
class Exclusion:
    """Dates not to learn from, in every series of a metric that overlaps a segment."""

    metric: str
    segment: Segment
    first: datetime
    last: datetime | None
    """None runs to the newest date."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Dataset(Snapshot):
    calendar: Calendar
    timezone: str
    states: Mapping[str, DateStates]
    late: Mapping[str, Lateness] = field(default_factory=dict)
    silences: Mapping[str, tuple[Silence, ...]] = field(default_factory=dict)
    """For each hourly metric that is read from a source, the present one and those that ended lately."""
    exclusions: tuple[Exclusion, ...] = ()
    open_incidents: tuple[Incident, ...] = ()
    first_readings: Mapping[str, Mapping[datetime, float]] = field(default_factory=dict)
    """For each metric whose newest date has only just ended, how its earlier dates first read."""
    own_drivers: tuple[Driver, ...] = ()
    """For a Dataset made from a file, its other columns that move the value."""

    @classmethod
    def of(
        cls, snapshot: Snapshot, calendar: Calendar, timezone: str, *, is_whole: bool = False, is_declared: bool = True
    ) -> Self:
        """`is_whole` takes the user's word that the data is complete up to its last date.

        Unless `is_declared`, nobody has said that the metrics are sums: a file's values may just as well be prices.
        """
        settled = {
            name: settle(
                observed,
                None if is_whole else snapshot.load_of(name),
                calendar.for_metric(name),
                timezone,
                is_declared=is_declared,
            )
            for name, observed in snapshot.metrics.items()
        }
        metrics, activity = {name: each.observed for name, each in settled.items()}, snapshot.activity
        if activity and "dau" in metrics:
            activity = activity_on(activity, metrics["dau"].total.dates, calendar.week_start)
        return cls(
            **vars(replace(snapshot, metrics=metrics, activity=activity)),
            calendar=calendar,
            timezone=timezone,
            states={name: each.states for name, each in settled.items()},
            late={name: each.late for name, each in settled.items() if each.late},
            silences={name: each.silences for name, each in settled.items() if each.silences},
        )._with_formulas()

    def _with_formulas(self) -> Self:
        """A formula is as late as its latest input."""
        metrics, late, states = dict(self.metrics), dict(self.late), dict(self.states)
        for metric in self.formulas:
            metrics[metric.name] = derive(metric, metrics, self.calendar.week_start)
            states[metric.name] = DateStates.of_formula(
                [states[name] for name in metric.inputs], metrics[metric.name].total
            )
            due = Period.last_complete(self.end - metric.lag, metric.grain, self.calendar.week_start).start
            dates, waited_for = metrics[metric.name].total.dates, [late[name] for name in metric.inputs if name in late]
            if waited_for and (dates.empty or dates[-1] < due):
                latest = min(waited_for, key=lambda each: each.through or datetime.min)
                through = dates[-1].to_pydatetime() if len(dates) else None
                late[metric.name] = replace(latest, metric=metric.name, due=due, through=through)
        return replace(self, metrics=metrics, late=late, states=states, formulas=())

    def series(self, name: str, segment: Segment = TOTAL) -> MetricSeries:
        """A metric's total, or one of its segments."""
        return self.series_on(name, self._row(name, segment))

    def calendar_of(self, name: str) -> Calendar:
        """With the fiscal periods that the metric's own dates can make up."""
        return self.calendar.for_grain(self.metrics[name].metric.grain) if name in self.metrics else self.calendar

    def monitored(self, name: str, scopes: Iterable[Segment] = (), *, with_segments: bool = True) -> MetricSeries:
        """The series that can alert: the total, the watched segments, and any of `scopes` that is deeper than those."""
        observed = self.metrics[name]
        most = tuning.MOST_HOURLY_SEGMENTS if observed.metric.by_hour else tuning.MOST_SEGMENTS
        panels = [observed.total, _largest(observed.segments, most * with_segments)]
        for scope in scopes:
            if scope != TOTAL and scope not in panels[1].row_of:
                with suppress(InputError):  # The report that asks for it says so.
                    panels.append(self._row(name, scope))
        return self.series_on(name, Panel.stacked(panels))

    def series_on(self, name: str, panel: Panel) -> MetricSeries:
        """Any rows of a metric's panels."""
        observed, readings = self.metrics[name], self.first_readings.get(name)
        drivers = tuple(on_grain(each, panel.grain, self.calendar.week_start) for each in self._drivers(name))
        panel = replace(panel, drivers=drivers)
        follows_cohorts = name == "dau" or (name == "new_users" and observed.metric.model == "default")
        kept = self.activity.cohorts if self.activity and follows_cohorts and not drivers else {}
        has_cohorts = [segment for segment, cohorts in kept.items() if cohorts.days.equals(panel.dates)]
        return MetricSeries(
            observed.metric,
            panel,
            self.calendar.for_metric(name),
            self.timezone,
            self.states[name],
            self._mask([name], panel),
            usual_shortfall(observed.total, readings) if readings else NO_SHORTFALL,
            {segment: self.history(segment) for segment in panel.segments if segment in has_cohorts},
            tuple(observed.periods.values()) if observed.metric.arithmetic.is_recomputed else (),
        )

    def history(self, segment: Segment = TOTAL) -> History:
        """What the cohort model learns from."""
        if not self.activity or "dau" not in self.metrics:
            raise InputError(
                self.failures.get("dau", "There are no cohorts. Add [activity] or [cohorts] to the config.")
            )
        if segment not in self.activity.cohorts:
            raise InputError(
                f"No cohorts are kept for {segment}. They are for each segment that a report or target names."
            )
        cohorts = self.activity.cohorts[segment]
        reported = self._row("dau", segment).series(segment).reindex(cohorts.days)
        dau = Panel(cohorts.days, reported.to_numpy()[None], (segment,))
        mask, states = self._mask(["dau", "new_users"], dau)[0], self.states["dau"]
        if not states.dates.equals(cohorts.days):
            return History(cohorts, dau.values[0], self.calendar, segment, mask)

        def closures(ahead: pd.DatetimeIndex) -> Flags:
            return np.asarray(states.closed_ahead(ahead)[0])

        mask |= (states.are(DateState.GAP, DateState.CLOSED) & ~states.on_cycle)[0]
        return History(cohorts, dau.values[0], self.calendar, segment, mask, closures)

    def period_cohorts(self, name: str, segment: Segment = TOTAL) -> PeriodCohorts | None:
        """The whole periods of the cohorts behind a retention metric, unless it is the cohort model's."""
        cohorts = self.activity.period_cohorts.get(name, {}).get(segment) if self.activity else None
        if not cohorts or name not in self.metrics or self.metrics[name].total.dates.empty:
            return None
        observed = self.metrics[name]
        return cohorts.before(observed.total.end + observed.metric.lag)

    def outlook(self, segment: Segment, horizon: int, model: str | None = None) -> Outlook:
        """DAU's forecast with the cohorts that it is made of."""
        history = self.history(segment)
        return outlook_by(model or self.metrics["dau"].metric.model, history, horizon)

    def rolled_up(self, grain: Grain) -> Self:
        """Each metric in complete periods of that grain, unless its own dates are longer."""
        metrics = {
            name: roll_up(observed, grain, self.calendar.week_start)
            for name, observed in self.metrics.items()
            if is_shorter(observed.total.grain, grain)
        }
        first_readings = {name: found for name, found in self.first_readings.items() if name not in metrics}
        states = {name: self.states[name].over(observed.total) for name, observed in metrics.items()}
        return replace(
            self, metrics={**self.metrics, **metrics}, states={**self.states, **states}, first_readings=first_readings
        )

    def _drivers(self, name: str) -> Iterator[Driver]:
        """Those that could be read. A file brings its own."""
        yield from self.own_drivers
        for driver in self.metrics[name].metric.drivers:
            if driver in self.metrics and len(self.metrics[driver].total.dates):
                plan = self.plans.get(driver)
                yield Driver(driver, self.metrics[driver].every_segment, plan.every_segment if plan else None)

    def _row(self, name: str, segment: Segment) -> Panel:
        return replace(narrow(self.metrics[name], segment).total, segments=(segment,))

    def _mask(self, names: Iterable[str], panel: Panel) -> Flags:
        mask = np.zeros(panel.values.shape, bool)
        for exclusion in self.exclusions:
            if exclusion.metric in names:
                first = max(panel.dates.searchsorted(exclusion.first, side="right") - 1, 0)
                end = panel.dates.searchsorted(exclusion.last, side="right") if exclusion.last else None
                if exclusion.first < panel.end:
                    mask[[segment.overlaps(exclusion.segment) for segment in panel.segments], first:end] = True
        return mask


def _largest(segments: Panel, most: int) -> Panel:
    if len(segments.segments) <= most:
        return segments
    sizes = np.nansum(np.abs(segments.sizes), axis=1)
    rows = np.sort(np.argsort(-sizes, kind="stable")[:most])
    return segments.select([segments.segments[row] for row in rows])
