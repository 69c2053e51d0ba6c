"""Finds the metrics whose data is late, and cuts off their dates that are not whole."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import pandas as pd

from daybreak.core.observed import Activity, Arrivals, Lateness, Observed, Snapshot
from daybreak.core.period import MONDAY, Period, local_time
from daybreak.growth.triangle import first_days

WEEKS_COMPARED = 4
FEWEST_MISSED = 20
"""Chance alone almost never empties hours that have always held this many events."""
SMALLEST_SHARE = 0.02
_BEFORE_ALL = datetime(1900, 1, 1)


def late_metrics(snapshot: Snapshot) -> dict[str, Lateness]:
    """Each metric whose newest date is absent or not whole."""
    found = (_lateness(snapshot, observed) for observed in snapshot.metrics.values())
    return {late.metric: late for late in found if late}


def whole_dates(snapshot: Snapshot, late: Mapping[str, Lateness], week_start: int) -> Snapshot:
    """Each late metric ends at its newest whole date, and the cohorts end with DAU."""
    metrics, activity = dict(snapshot.metrics), snapshot.activity
    for name, lateness in late.items():
        grain = metrics[name].metric.grain
        end = Period.containing(lateness.through, grain, week_start).end if lateness.through else _BEFORE_ALL
        metrics[name] = _before(metrics[name], end, week_start)
        if activity and name == "dau":
            activity = _activity_before(activity, end, week_start)
    return replace(snapshot, metrics=metrics, activity=activity)


def is_first_reading(snapshot: Snapshot, name: str, timezone: str) -> bool:
    """Whether a metric's newest date had only just ended when it was read, so that uploads may still be coming."""
    metric, dates = snapshot.metrics[name].metric, snapshot.metrics[name].total.dates
    read_at = local_time(snapshot.load_of(name).read_at, timezone) - metric.lag
    return len(dates) > 0 and dates[-1] == Period.last_complete(read_at, metric.grain).start


def _lateness(snapshot: Snapshot, observed: Observed) -> Lateness | None:
    metric, dates = observed.metric, observed.total.dates
    load, lag = snapshot.load_of(metric.name), metric.lag
    due = Period.last_complete(load.end - lag, metric.grain, dates[-1].weekday() if len(dates) else MONDAY)
    log = observed.arrivals
    cut_short = _day_cut_short(log, due.end + lag) if log else None
    if cut_short is None and load.ready and len(dates) and dates[-1] >= due.start:
        return None
    whole = dates[
        dates < (Period.containing(cut_short - lag, due.grain, due.start.weekday()) if cut_short else due).start
    ]
    return Lateness(
        metric.name,
        "not_ready" if not load.ready else "stopped" if cut_short else "stale",
        due.start,
        through=whole[-1].to_pydatetime() if len(whole) else None,
        last_event=log.last_event if log else None,
    )


def _day_cut_short(log: Arrivals, end: datetime) -> datetime | None:
    """The day of the log's last event, if that is before `end` and the day should have gone on."""
    day = Period.containing(log.last_event, "day")
    return day.start if day.end <= end and stopped_early(log.hourly_events, log.last_event, day.end) else None


def stopped_early(hourly_events: pd.Series, last_event: datetime, end: datetime) -> bool:
    """Whether the whole hours from the last event up to `end` are usually busy on that weekday."""
    silent_from, hour = pd.Timestamp(last_event).floor("h") + timedelta(hours=1), timedelta(hours=1)
    if silent_from >= end:
        return False
    weeks = [timedelta(weeks=back) for back in range(1, WEEKS_COMPARED + 1)]
    days = [(hourly_events[end - back - timedelta(days=1) : end - back - hour], back) for back in weeks]
    counts = [(day[silent_from - back :].sum(), day.sum()) for day, back in days if day.sum()]
    if not counts:
        return False
    missed, whole = np.quantile(counts, 0.25, axis=0)
    return bool(missed >= max(FEWEST_MISSED, SMALLEST_SHARE * whole))


def _before(observed: Observed, end: datetime, week_start: int) -> Observed:
    total, segments, leaves = (panel.before(end) for panel in (observed.total, observed.segments, observed.leaves))
    periods = {
        grain: panel.before(Period.containing(end, grain, week_start).start)
        for grain, panel in observed.periods.items()
    }
    return Observed(observed.metric, total, segments, leaves, periods)


def _activity_before(activity: Activity, end: datetime, week_start: int) -> Activity:
    cohorts = {segment: first_days(part, int((part.days < end).sum())) for segment, part in activity.cohorts.items()}
    accounting = {
        segment: {
            grain: table[table.index < Period.containing(end, grain, week_start).start]
            for grain, table in tables.items()
        }
        for segment, tables in activity.accounting.items()
    }
    return replace(activity, cohorts=cohorts, accounting=accounting)
