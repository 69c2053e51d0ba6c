"""What a report has to tell, from the log of changes."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from daybreak.alerting.feedback import active_mutes
from daybreak.anomalies.incident import Change
from daybreak.brief.model import Brief
from daybreak.core.segment import TOTAL, Segment
from daybreak.project import Project
from daybreak.reporting.request import ReportRequest
from daybreak.state import incidents as store
from daybreak.state.announcements import Cursor, read_cursor


def new_changes(
    project: Project, request: ReportRequest, metrics: tuple[str, ...], scope: Segment
) -> tuple[tuple[Change, ...], Cursor]:
    """The changes since the report's previous period, and the new cursor. A first run gets only what is still open."""
    with project.state.connect() as connection:
        cursor, last = read_cursor(connection, request.report), store.last_id(connection)
    changes = changes_after(project, cursor.change, metrics, scope) if cursor else []
    start = None if not cursor else cursor.start if cursor.period == request.claim else cursor.change
    # A period that is run again has the news of its first run too.
    changes += (
        opening_changes(project, metrics, scope) if start is None else changes_after(project, start, metrics, scope)
    )
    by_id = {change.id: change for change in changes if change.id <= last}
    return tuple(by_id[number] for number in sorted(by_id)), Cursor(request.report, request.claim, start, last)


def openings_in(project: Project, brief: Brief) -> list[Change]:
    """The opening of each incident that is still open, with the incident as the Brief shows it."""
    shown = {incident.id: incident for story in brief.stories for incident in story.incidents}
    return [
        replace(change, incident=shown[change.incident.id])
        for change in opening_changes(project, brief.metrics, brief.segment)
        if change.incident and change.incident.id in shown
    ]


def changes_after(project: Project, after_id: int, metrics: Collection[str], scope: Segment = TOTAL) -> list[Change]:
    """What a report has yet to tell, in order."""
    with project.state.connect() as connection:
        found = store.read_changes(connection, after_id)
    return _audible(project, found, metrics, scope)


def opening_changes(project: Project, metrics: Collection[str], scope: Segment = TOTAL) -> list[Change]:
    """What a new report or recipient is told: the opening of each incident that is still open."""
    with project.state.connect() as connection:
        found = store.read_changes_of(connection, [incident.id for incident in store.read_incidents(connection)])
    return _audible(project, [change for change in found if change.kind == "opened"], metrics, scope)


def _audible(project: Project, changes: Iterable[Change], metrics: Collection[str], scope: Segment) -> list[Change]:
    mutes = active_mutes(project)
    heard = [name for name in metrics if not any(mute.covers(name, scope) for mute in mutes)]
    return [
        change
        for change in changes
        if change.scope == scope and change.metric in heard
        if project.settings.is_own_grain(change.metric, change.incident.grain if change.incident else "day")
    ]
