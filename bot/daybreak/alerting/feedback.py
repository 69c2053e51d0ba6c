"""What people tell Daybreak about its alerts. Slack, the command line and Python all call these.

A mute or a note changes what other people hear, so each is announced to them in the transaction that stores it.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from datetime import date, datetime, timedelta
from functools import partial
from typing import TYPE_CHECKING, get_args

from sqlalchemy import Connection

from daybreak.alerting.scopes import still_watched
from daybreak.anomalies.incident import Change, Incident, Mark, MarkKind, Mute
from daybreak.catalog.metrics import metrics_of
from daybreak.core.calendar import Event
from daybreak.core.errors import InputError, suggest
from daybreak.core.metric import check_metric_name
from daybreak.core.segment import TOTAL, Segment
from daybreak.dataset.audience import Audience
from daybreak.delivery.routing import tell_readers
from daybreak.project import Project, now
from daybreak.state import incidents as store
from daybreak.state import marks
from daybreak.state.marks import Note

if TYPE_CHECKING:
    from daybreak.render.templating import Words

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
        marks.end_mutes(connection, metric, segment, project.local(now()), by)
        marks.add_mute(connection, made, project.local(now()))
        _announce(project, connection, _covered_by(project, metric, segment), lambda say, *_: say.mute_notice(made))
    return made


def unmute(project: Project, metric: str, *, by: str, segment: Segment = TOTAL) -> None:
    _check_metrics(project, [metric])
    with store.editing(project.state) as connection:
        if not marks.end_mutes(connection, metric, segment, project.local(now()), by):
            raise InputError(f"'{metric}' is not muted.")
        reports = _covered_by(project, metric, segment)
        _announce(project, connection, reports, lambda say, *_: say.unmute_notice(metric, segment, by))


def active_mutes(project: Project) -> tuple[Mute, ...]:
    with project.state.connect() as connection:
        return marks.read_mutes(connection, project.local(now()))


def mark(
    project: Project, incident_id: str, kind: MarkKind, *, by: str, metrics: Collection[str] = ()
) -> tuple[Incident, ...]:
    """Mark an incident and the others of its group, or only those of `metrics`.

    `expected` closes them, and the same move opens no other. `real` keeps their dates out of later forecasts.
    """
    if kind not in get_args(MarkKind):
        raise InputError(f"'{kind}' is not a mark. {suggest(kind, get_args(MarkKind))}")
    group = find_incident(project, incident_id).group
    made = Mark(kind, by, project.local(now()).replace(microsecond=0))
    return _mark(project, lambda i: i.group == group and (not metrics or i.metric in metrics), made)


def note(
    project: Project,
    text: str,
    first_day: date,
    last_day: date | None = None,
    *,
    by: str,
    metrics: Sequence[str] = (),
    channel: str | None = None,
) -> Note:
    """Declare an event, as `[[events]]` does. Forecasts learn its effect, and what it moves opens no incident.

    `channel` is the Slack conversation where it was typed, which decides who may read its text.
    """
    event = Event(" ".join(text.split()), first_day, last_day or first_day, tuple(metrics))
    _check_metrics(project, metrics)
    if not 0 < len(event.name) <= LONGEST_NOTE or not event.name.isprintable():
        raise InputError(f"A note needs a name of up to {LONGEST_NOTE} printable characters, such as 'TV campaign'.")
    if not timedelta(0) <= event.last_day - first_day < LONGEST_EVENT:
        raise InputError("A note's last day must be on or after its first, and within a year of it.")
    if abs(first_day.year - project.yesterday().year) > 50:
        raise InputError(f"{first_day} is more than 50 years away. Check the year.")
    with store.editing(project.state) as connection:
        made = next((n for n in marks.read_notes(connection) if (n.event, n.channel) == (event, channel)), None)
        if not made:
            made = marks.add_note(connection, event, project.local(now()).replace(microsecond=0), by, channel)
            _announce_note(project, connection, made, removed_by=None)
    _mark(project, lambda i: i.state == "open" and _began_within(i, event), Mark("expected", made.by, made.at))
    return made


def remove_note(project: Project, number: int, *, by: str) -> Note:
    """Forecasts no longer allow for it, and the incidents that it closed are open again."""
    with store.editing(project.state) as connection:
        found = next((note for note in marks.read_notes(connection) if note.id == number), None)
        if not found:
            raise InputError(f"There is no note {number}.")
        marks.remove_note(connection, found, by)
        its_mark = Mark("expected", found.by, found.at)
        reopened = [
            replace(i, state="open", closed=None, mark=None)
            for i in store.read_incidents(connection, datetime.min)
            if i.state == "accepted" and i.mark == its_mark and _began_within(i, found.event)
        ]
        store.save_incidents(connection, reopened, {})
        store.append_changes(connection, [Change.to(i, "opened") for i in reopened if not i.held])
        _announce_note(project, connection, found, removed_by=by)
    return found


def list_notes(project: Project) -> tuple[Note, ...]:
    with project.state.connect() as connection:
        return marks.read_notes(connection)


def describe_note(say: "Words", note: Note, audience: Audience | None, metrics: Collection[str]) -> str:
    """It names no metric outside `metrics`, and has its text only if there is no `audience` or they may read it."""
    text = note.event.name if audience is None or audience.may_read(note) else ""
    return say.note_entry(note, text, [name for name in note.event.metrics if name in metrics])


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


def _mark(project: Project, is_chosen: Callable[[Incident], bool], made: Mark) -> tuple[Incident, ...]:
    with store.editing(project.state) as connection:
        chosen = [replace(i, mark=made) for i in store.read_incidents(connection, datetime.min) if is_chosen(i)]
        closed = {i.id: i.closed_as("accepted") for i in chosen if i.state == "open" and made.kind == "expected"}
        marked = tuple(closed.get(incident.id, incident) for incident in chosen)
        store.save_incidents(connection, marked, {})
        store.append_changes(connection, [Change.to(i, "accepted") for i in closed.values() if not i.held])
    return marked


def _began_within(incident: Incident, event: Event) -> bool:
    is_its_metric = not event.metrics or incident.metric in event.metrics
    return is_its_metric and event.first_day <= incident.start.date() <= event.last_day


def _covered_by(project: Project, metric: str, segment: Segment) -> list[str]:
    """The reports whose alerts a mute holds back."""
    return [
        name
        for name, report in project.config.reports.items()
        if metric in project.settings.metrics_of(report) and Segment.of(report.segment).is_within(segment)
    ]


def _announce_note(project: Project, connection: Connection, note: Note, removed_by: str | None) -> None:
    config, moved = project.config, set(note.event.metrics or project.settings.metric_names)
    shown = {name: config.settings.metrics_of(report) for name, report in config.reports.items()}

    def sentence(say: "Words", recipient: str, reports: Sequence[str]) -> str:
        audience = Audience(config.settings, tuple(config.reports[name] for name in reports), recipient)
        entry = describe_note(say, note, audience, {metric for name in reports for metric in shown[name]})
        return say.note_notice(entry, removed_by)

    _announce(project, connection, [name for name in shown if moved & set(shown[name])], sentence)


def _announce(
    project: Project,
    connection: Connection,
    reports: Sequence[str],
    sentence: Callable[["Words", str, Sequence[str]], str],
) -> None:
    """`sentence` is given a recipient, and those of the reports that it gets."""
    from daybreak.render.templating import Words

    say = Words(project.settings.style, metrics_of(project.settings))
    tell_readers(connection, project.config, reports, partial(sentence, say))


def _check_metrics(project: Project, names: Iterable[str]) -> None:
    for name in names:
        check_metric_name(name, project.settings.metric_names)
