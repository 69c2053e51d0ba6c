"""Cuts half-loaded dates off a snapshot, so that no outlook or target learns from them."""

from dataclasses import replace
from datetime import datetime

from daybreak.core.observed import Activity, Observed, Snapshot
from daybreak.core.period import Period
from daybreak.dataset.completeness import late_metrics
from daybreak.growth.triangle import first_days
from daybreak.project import Project

_BEFORE_ALL = datetime(1900, 1, 1)


def whole_dates(project: Project, snapshot: Snapshot) -> Snapshot:
    """Each late metric ends at its newest whole date, and the cohorts end with DAU."""
    week_start = project.settings.calendar.week_start
    ends = {
        name: Period.containing(late.through, snapshot.metrics[name].metric.grain).end if late.through else _BEFORE_ALL
        for name, late in late_metrics(project, snapshot).items()
    }
    metrics = {
        **snapshot.metrics,
        **{name: _before(snapshot.metrics[name], end, week_start) for name, end in ends.items()},
    }
    activity = snapshot.activity
    if activity and "dau" in ends:
        activity = _activity_before(activity, ends["dau"], week_start)
    return replace(snapshot, metrics=metrics, activity=activity)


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
