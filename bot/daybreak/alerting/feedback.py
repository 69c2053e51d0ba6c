"""What people tell Daybreak about its alerts. Slack and Python both call these."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from datetime import date, datetime, timedelta
from typing import get_args

from daybreak.alerting.scopes import still_watched
from daybreak.anomalies.incident import Change, Incident, Mark, MarkKind, Mute
from daybreak.core.calendar import Event
from daybreak.core.errors import InputError, suggest
from daybreak.core.metric import check_metric_name
from daybreak.core.segment import TOTAL, Segment
from daybreak.project import Project, now
from daybreak.state import incidents as store
from daybreak.state.marks import add_mute, add_note, end_mutes, read_mutes, read_notes

LONGEST_MUTE = timedelta(days=90)
LONGEST_NOTE = 200
LONGEST_EVENT = timedelta(days=366)


def mute(project: Project, metric: str, duration: timedelta, *, by: str, segment: Segment = TOTAL) -> Mute:
    """Hold back a metric's alerts, in every report or in those limited to `segment`. It replaces an earlier mute."""
    _check_metrics(project, [metric])
    if not timedelta(0) < duration <= LONGEST_MUTE:
        raise InputError(f"A mute lasts up to {LONGEST_MUTE.days} days. For longer, set alerts = false on the metric.")
    made = Mute(metric, project.local(now() + duration).replace(microsecond=0), by, segment)
    with store.editing(project.state) as connection:
        end_mutes(connection, metric, segment, project.local(now()), by)
        add_mute(connection, made)
    return made


def unmute(project: Project, metric: str, *, by: str, segment: Segment = TOTAL) -> None:
    _check_metrics(project, [metric])
    with store.editing(project.state) as connection:
        if not end_mutes(connection, metric, segment, project.local(now()), by):
            raise InputError(f"'{metric}' is not muted.")


def active_mutes(project: Project) -> tuple[Mute, ...]:
    with project.state.connect() as connection:
        return read_mutes(connection, project.local(now()))


def mark(
    project: Project, incident_id: str, kind: MarkKind, *, by: str, metrics: Collection[str] = ()
) -> tuple[Incident, ...]:
    """Mark an incident and the others of its group, or only those of `metrics`.

    `expected` closes them, and the same move opens no other. `real` keeps their dates out of later forecasts.
    """
    if kind not in get_args(MarkKind):
        raise InputError(f"'{kind}' is not a mark. {suggest(kind, get_args(MarkKind))}")
    group = find_incident(project, incident_id).group
    return _mark(project, lambda i: i.group == group and (not metrics or i.metric in metrics), kind, by)


def note(
    project: Project, text: str, first_day: date, last_day: date | None = None, *, by: str, metrics: Sequence[str] = ()
) -> Event:
    """Declare an event, as `[[events]]` does. Forecasts learn its effect, and what it moves opens no incident."""
    event = Event(" ".join(text.split()), first_day, last_day or first_day, tuple(metrics))
    _check_metrics(project, metrics)
    if not 0 < len(event.name) <= LONGEST_NOTE or not event.name.isprintable():
        raise InputError(f"A note needs a name of up to {LONGEST_NOTE} printable characters, such as 'TV campaign'.")
    if not timedelta(0) <= event.last_day - first_day < LONGEST_EVENT:
        raise InputError("A note's last day must be on or after its first, and within a year of it.")
    if abs(first_day.year - project.yesterday().year) > 50:
        raise InputError(f"{first_day} is more than 50 years away. Check the year.")
    with store.editing(project.state) as connection:
        if event not in read_notes(connection):
            add_note(connection, event, project.local(now()), by)

    def is_covered(incident: Incident) -> bool:
        began_within = first_day <= incident.start.date() <= event.last_day
        return began_within and incident.state == "open" and (not metrics or incident.metric in metrics)

    _mark(project, is_covered, "expected", by)
    return event


def find_incident(project: Project, incident_id: str) -> Incident:
    with project.state.connect() as connection:
        found = store.read_incident(connection, incident_id.lower())
    if found is None:
        raise InputError(f"There is no incident '{incident_id}'.")
    return found


def list_incidents(project: Project, *, since: datetime | None = None) -> tuple[Incident, ...]:
    """The open incidents, and those closed from the local time `since` on. The oldest comes first."""
    with project.state.connect() as connection:
        return tuple(still_watched(project.config, store.read_incidents(connection, since)))


def _mark(project: Project, is_chosen: Callable[[Incident], bool], kind: MarkKind, by: str) -> tuple[Incident, ...]:
    made = Mark(kind, by, project.local(now()).replace(microsecond=0))
    with store.editing(project.state) as connection:
        chosen = [replace(i, mark=made) for i in store.read_incidents(connection, datetime.min) if is_chosen(i)]
        closed = {i.id: i.closed_as("accepted") for i in chosen if i.state == "open" and kind == "expected"}
        marked = tuple(closed.get(incident.id, incident) for incident in chosen)
        store.save_incidents(connection, marked, {})
        store.append_changes(connection, [Change.to(i, "accepted") for i in closed.values() if not i.held])
    return marked


def _check_metrics(project: Project, names: Iterable[str]) -> None:
    for name in names:
        check_metric_name(name, project.settings.metric_names)
