"""Judges a snapshot, and keeps the project's incidents up to date."""

from dataclasses import replace
from datetime import datetime

from daybreak.alerting.feedback import active_mutes, project_calendar
from daybreak.alerting.lookouts import scopes_of, score, watched_panel, without_clock_changes
from daybreak.alerting.tracking import Tracker
from daybreak.alerting.watched import Watch, Watched
from daybreak.anomalies.incident import Incident
from daybreak.anomalies.scores import history_needed
from daybreak.anomalies.shortfall import NO_SHORTFALL, usual_shortfall
from daybreak.core.calendar import Calendar
from daybreak.core.observed import Lateness, Snapshot
from daybreak.core.period import Period
from daybreak.core.segment import TOTAL
from daybreak.dataset.completeness import is_first_reading, late_metrics
from daybreak.forecast.engine import MIN_HISTORY
from daybreak.project import Project
from daybreak.state import incidents as store
from daybreak.state.verdicts import read_verdicts

__all__ = ["Watch", "Watched", "watch"]


def watch(project: Project, snapshot: Snapshot, *, live: bool) -> Watch:
    """Judge every date since the last one judged. A second call for the same dates changes nothing.

    Without `live` nothing is written. Nor is it for a metric that was already judged beyond this snapshot:
    its incidents are then replayed as they stood at the snapshot's end.
    """
    late, calendar, mutes = late_metrics(project, snapshot), project_calendar(project), active_mutes(project)
    marked = _marked_incidents(project, snapshot)
    prepared = (_prepare(project, snapshot, name, late.get(name), calendar, marked) for name in snapshot.metrics)
    metrics = {watched.metric.name: watched for watched in prepared if watched}
    # The slow part is done. Incidents are read and written in one transaction, so that no mark is overwritten.
    with store.editing(project.state) if live else project.state.connect() as connection:
        incidents, changes = Tracker(project, snapshot, metrics, calendar, mutes, connection, live).track()
    metrics = {
        name: replace(watched, incidents=tuple(i for i in incidents if i.metric == name))
        for name, watched in metrics.items()
    }
    problems = {name: text for name in snapshot.metrics if (text := _too_little_history(name, metrics.get(name)))}
    return Watch(metrics, problems, late, tuple(incidents), tuple(changes), mutes)


def _marked_incidents(project: Project, snapshot: Snapshot) -> list[Incident]:
    with project.state.connect() as connection:
        marked = [incident for incident in store.read_incidents(connection, datetime.min) if incident.mark]
        definitions = store.read_definitions(connection)
    current = {(name, observed.metric.definition) for name, observed in snapshot.metrics.items()}
    return [incident for incident in marked if (incident.metric, definitions.get(incident.id)) in current]


def _prepare(
    project: Project, snapshot: Snapshot, name: str, late: Lateness | None, calendar: Calendar, marked: list[Incident]
) -> Watched | None:
    """Replay a metric's whole dates, if it has any."""
    metric = snapshot.metrics[name].metric
    panel = watched_panel(snapshot.metrics[name], scopes_of(project, name))
    if late:
        panel = panel.before(Period.containing(late.through, metric.grain).end if late.through else datetime.min)
    if panel.dates.empty:
        return None
    with project.state.connect() as connection:
        reported = read_verdicts(connection, metric).get(TOTAL, {})
    first_readings = {date: r.first_reading for date, r in reported.items() if r.first_reading is not None}
    is_first = is_first_reading(project, snapshot, metric, panel.dates[-1])
    shortfall = usual_shortfall(panel, first_readings) if is_first else NO_SHORTFALL
    judged = without_clock_changes(panel, project.settings.timezone)
    own = [incident for incident in marked if incident.metric == name]
    return Watched(metric, panel, score(judged, calendar.for_metric(name), own, shortfall))


def _too_little_history(name: str, watched: Watched | None) -> str | None:
    if watched is None:
        return f"{name} has no complete value yet."
    grain, count = watched.panel.grain, int(watched.panel.series().count())
    if count > MIN_HISTORY[grain]:
        return None
    band, alerts = MIN_HISTORY[grain] + 1, history_needed(grain)
    return f"{name} has too little history: {count} of the {band} {grain}s that a band needs. Alerts need {alerts}."
