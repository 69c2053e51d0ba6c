"""Finds the metrics whose data is late."""

from datetime import datetime, timedelta

from daybreak.anomalies.completeness import stopped_early
from daybreak.anomalies.verdict import Lateness
from daybreak.core.metric import Metric
from daybreak.core.observed import Activity, Observed, Snapshot
from daybreak.core.period import Period
from daybreak.project import Project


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
