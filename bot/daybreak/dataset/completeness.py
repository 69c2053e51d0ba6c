"""Applies the dates' states to what was read: fills zeros, blanks gaps, and cuts off what is not whole yet."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import numpy as np
import pandas as pd

from daybreak.core.arrays import Floats
from daybreak.core.calendar import Calendar
from daybreak.core.metric import Metric
from daybreak.core.observed import Activity, Arrivals, Lateness, LateReason, Load, Observed, Silence, Snapshot
from daybreak.core.panel import FREQUENCIES, Panel
from daybreak.core.period import Period, is_shorter, local_time
from daybreak.dataset import tuning
from daybreak.dataset.hours import whole_hours, whole_hours_of_log
from daybreak.dataset.states import DateState, DateStates
from daybreak.growth.triangle import first_days, from_day


@dataclass(frozen=True, eq=False)
class Settled:
    observed: Observed
    states: DateStates
    late: Lateness | None
    silences: tuple[Silence, ...] = ()


def settle(observed: Observed, load: Load | None, calendar: Calendar, timezone: str, *, is_declared: bool) -> Settled:
    """A metric is due up to its `load`'s end. Without one, it is taken to be whole up to its last date."""
    metric, dates = observed.metric, observed.total.dates
    lag = metric.lag
    due = Period.last_complete(load.end - lag, metric.grain, calendar.week_start) if load else None
    if due and len(dates):
        dates = pd.date_range(dates[0], max(due.start, dates[-1]), freq=FREQUENCIES[metric.grain], unit="us")
    hours = None
    if load and metric.by_hour:
        hours = whole_hours_of_log(observed, load, calendar, timezone)
    elif load and load.sightings and len(dates) and not metric.lag_days:
        hours = whole_hours(observed, load, _states(observed, dates, calendar, is_declared), timezone)
    states = hours.states if hours else _states(observed, dates, calendar, is_declared)
    first, end, late = 0, len(dates), None
    if load and due:
        reason, partial_from = _still_loading(observed, load, due, lag)
        states.states[:, dates.searchsorted(partial_from) :] = DateState.PARTIAL
        # A period of a log is a gap only once later days have loaded, so it is no delay.
        is_period_of_log = observed.arrivals and is_shorter("day", metric.grain)
        end = int((~states.are(DateState.PARTIAL)).sum()) if is_period_of_log else states.whole
        if end < len(dates) and (reason or not hours or hours.is_late):
            reason = "stopped" if metric.by_hour else reason
            through = dates[end - 1].to_pydatetime() if end else None
            overdue = load.end - lag - Period.containing(dates[end], metric.grain, calendar.week_start).end
            last_event = observed.arrivals.last_event if observed.arrivals else None
            late = Lateness(metric.name, reason or "stale", due.start, through, last_event, overdue.days)
    if load or observed.arrivals:
        first = min(int(states.begun[0].argmax()), end)
    states = states.between(first, end)
    return Settled(_applied(observed, states, calendar.week_start), states, late, hours.silences if hours else ())


def activity_on(activity: Activity, dates: pd.DatetimeIndex, week_start: int) -> Activity:
    """The cohorts and growth accounting on DAU's dates."""
    end = dates[-1] + timedelta(days=1) if len(dates) else pd.Timestamp(1900, 1, 1)
    cohorts = {segment: first_days(part, int((part.days < end).sum())) for segment, part in activity.cohorts.items()}
    if len(dates):
        cohorts = {segment: from_day(part, int((part.days < dates[0]).sum())) for segment, part in cohorts.items()}
    accounting = {
        segment: {
            grain: table[table.index < Period.containing(end, grain, week_start).start]
            for grain, table in tables.items()
        }
        for segment, tables in activity.accounting.items()
    }
    return replace(activity, cohorts=cohorts, accounting=accounting)


def is_first_reading(snapshot: Snapshot, name: str, timezone: str) -> bool:
    """Whether a metric's newest date had only just ended when it was read, so that uploads may still be coming."""
    metric, dates = snapshot.metrics[name].metric, snapshot.metrics[name].total.dates
    read_at = local_time(snapshot.load_of(name).read_at, timezone) - metric.lag
    return len(dates) > 0 and dates[-1] == Period.last_complete(read_at, metric.grain, dates[-1].weekday()).start


def _states(observed: Observed, dates: pd.DatetimeIndex, calendar: Calendar, is_declared: bool) -> DateStates:
    """A daily metric of a log has the states of the log's own days. Any other has those of its total."""
    total, arrivals, grain = observed.total, observed.arrivals, observed.metric.grain
    if arrivals and grain == "day" and len(dates):
        days = pd.date_range(dates[0], periods=len(dates) + arrivals.days_later, unit="us")
        counts = arrivals.daily.reindex(days).replace(0, np.nan).to_numpy(float)[None]
        states = DateStates.of(counts, days, grain, calendar, are_counts=True)
        later = replace(
            states.between(arrivals.days_later, len(days)), dates=dates, begun=states.begun[:, : len(dates)]
        )
        if observed.metric.arithmetic.takes_last:  # A trailing window has a value on a closed day too.
            later = replace(later, empty=np.zeros_like(later.empty))
            is_loaded = np.arange(len(dates)) < later.whole
            later.states[later.are(DateState.CLOSED, DateState.ZERO) & is_loaded] = DateState.VALUE
        return later
    if arrivals and len(dates):
        return _of_periods(observed.metric, dates, arrivals, calendar)
    sizes = total.values if total.denominators is None else np.where(np.isnan(total.values), np.nan, total.denominators)
    are_counts = observed.metric.arithmetic.is_recounted
    return DateStates.of(
        _on(sizes, total, dates), dates, grain, calendar, are_counts=are_counts, is_declared=is_declared
    )


def _of_periods(metric: Metric, dates: pd.DatetimeIndex, log: Arrivals, calendar: Calendar) -> DateStates:
    """Weekly or monthly retention is partial until its period of return has loaded, and a gap if much is lost."""
    counts, states = (
        log.daily.replace(0, np.nan).to_numpy(float)[None],
        DateStates.whole_on(dates, metric.grain, calendar),
    )
    days = DateStates.of(counts, log.daily.index, "day", calendar, are_counts=True)
    is_lost = pd.Series(days.are(DateState.GAP)[0], days.dates)[: days.whole]
    for column, start in enumerate(dates + metric.lag):
        period = Period.containing(start, metric.grain, calendar.week_start)
        lost = is_lost[period.start : period.end - timedelta(days=1)]
        if lost.empty or lost.index[-1].date() < period.last_day:
            states.states[0, column] = DateState.PARTIAL
        elif lost.mean() >= tuning.LOST_SHARE:
            states.states[0, column] = DateState.GAP
    return states


def _still_loading(observed: Observed, load: Load, due: Period, lag: timedelta) -> tuple[LateReason | None, datetime]:
    """Why the newest dates are partial, if they are, and from when."""
    log = observed.arrivals
    day = Period.containing(log.last_event, "day") if log and observed.metric.grain != "hour" else None
    is_stopped = log and day and day.end <= due.end + lag and stopped_early(log, day.end)
    stopped_from = Period.containing(day.start - lag, due.grain, due.start.weekday()).start if day else due.end
    if not load.ready:
        return "not_ready", min(due.start, stopped_from) if is_stopped else due.start
    if is_stopped:
        return "stopped", stopped_from
    return ("rising", due.start) if load.is_rising else (None, datetime.max)


def stopped_early(log: Arrivals, end: datetime) -> bool:
    """Whether the whole hours from the last event up to `end` are usually busy on that weekday."""
    silent_from, hour = pd.Timestamp(log.last_event).floor("h") + timedelta(hours=1), timedelta(hours=1)
    if silent_from >= end:
        return False
    weeks = [timedelta(weeks=back) for back in range(1, tuning.WEEKS_COMPARED + 1)]
    days = [(log.hourly_events[end - back - timedelta(days=1) : end - back - hour], back) for back in weeks]
    counts = [(day[silent_from - back :].sum(), day.sum()) for day, back in days if day.sum()]
    if not counts:
        return False
    missed, whole = np.quantile(counts, 0.25, axis=0)
    return bool(missed >= max(tuning.FEWEST_MISSED, tuning.SMALLEST_MISSED * whole))


def _applied(observed: Observed, states: DateStates, week_start: int) -> Observed:
    is_gap = states.are(DateState.GAP)
    is_zero = states.are(DateState.ZERO) & (not observed.metric.arithmetic.is_stock)
    if states.dates.equals(observed.total.dates) and not is_gap.any() and not is_zero.any():
        return observed

    def applied(panel: Panel) -> Panel:
        if not panel.segments:
            return replace(
                panel, dates=states.dates, values=np.empty((0, len(states.dates))), numerators=None, denominators=None
            )
        arrays = [panel.values] if panel.denominators is None else panel.parts
        first, *second = (np.where(is_gap, np.nan, np.where(is_zero, 0, _on(a, panel, states.dates))) for a in arrays)
        if second:
            return Panel.ratio(states.dates, first, second[0], panel.segments, panel.grain)
        return Panel(states.dates, first, panel.segments, panel.grain)

    total, segments, leaves = map(applied, (observed.total, observed.segments, observed.leaves))
    end = total.end if len(total.dates) else datetime(1900, 1, 1)
    periods = {
        grain: panel.before(Period.containing(end, grain, week_start).start)
        for grain, panel in observed.periods.items()
    }
    return replace(observed, total=total, segments=segments, leaves=leaves, periods=periods)


def _on(values: Floats, panel: Panel, dates: pd.DatetimeIndex) -> Floats:
    """One of a panel's arrays on other dates, with NaN for those that it lacks."""
    columns = panel.dates.get_indexer(dates)
    return np.where(columns >= 0, values[:, columns], np.nan)
