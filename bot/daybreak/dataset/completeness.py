"""Finds the metrics whose data is late."""

from datetime import datetime, timedelta

import numpy as np
import pandas as pd

from daybreak.core.metric import Metric
from daybreak.core.observed import Activity, Lateness, Observed, Snapshot
from daybreak.core.period import Period
from daybreak.project import Project

WEEKS_COMPARED = 4
FEWEST_MISSED = 20
"""Chance alone almost never empties hours that have always held this many events."""
SMALLEST_SHARE = 0.02


def late_metrics(project: Project, snapshot: Snapshot) -> dict[str, Lateness]:
    """Each metric whose newest date is absent or not whole. It reads no state and writes none."""
    found = (_lateness(project, snapshot, observed) for observed in snapshot.metrics.values())
    return {late.metric: late for late in found if late}


def is_first_reading(project: Project, snapshot: Snapshot, metric: Metric, date: datetime) -> bool:
    """Whether a date was the latest to have ended when the snapshot was read, so that uploads may still be coming."""
    read_at = project.local(snapshot.read_at) - timedelta(days=metric.lag_days)
    return date == Period.last_complete(read_at, metric.grain).start


def _lateness(project: Project, snapshot: Snapshot, observed: Observed) -> Lateness | None:
    metric, dates = observed.metric, observed.total.dates
    lag = timedelta(days=metric.lag_days)
    due = Period.last_complete(snapshot.end - lag, metric.grain)
    log = None if metric.name in project.settings.metrics else snapshot.activity
    cut_short = _day_cut_short(log, due.end + lag) if log else None
    if cut_short is None and snapshot.ready and len(dates) and dates[-1] >= due.start:
        return None
    whole = dates[dates < (cut_short - lag if cut_short else due.start)]
    return Lateness(
        metric.name,
        "not_ready" if not snapshot.ready else "stopped" if cut_short else "stale",
        due.start,
        through=whole[-1].to_pydatetime() if len(whole) else None,
        last_event=log.last_event if log else None,
    )


def _day_cut_short(log: Activity, end: datetime) -> datetime | None:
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
