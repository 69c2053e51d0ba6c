"""Keeps the state and the output folder from growing for ever."""

import re
from contextlib import suppress
from datetime import timedelta

from daybreak.project import Project, now
from daybreak.state.announcements import prune_announcements
from daybreak.state.incidents import prune_incidents, read_incidents
from daybreak.state.outbox import prune_outbox
from daybreak.state.runs import prune_runs

_OWN_FILE = re.compile(r".+-\d{4}-\d\d-\d\d(T\d\d)?(\.preview)?\.(html|pdf|json)|\..+\.partial")
_INCIDENT_RETENTION = timedelta(days=800)  # closed incidents are kept this long: their marks shape the yearly cycle


def prune(project: Project) -> None:
    """Touches only Daybreak's own folder, never one named with `--out`."""
    before = now() - timedelta(days=project.settings.service.keep_days)
    with project.state.begin() as connection:
        prune_runs(connection, before)
        prune_outbox(connection, before)
        prune_announcements(connection, {incident.group for incident in read_incidents(connection)})
        prune_incidents(connection, project.local(min(before, now() - _INCIDENT_RETENTION)))
    for path in project.folder("reports").iterdir():
        with suppress(FileNotFoundError):  # a replica got there first
            if _OWN_FILE.fullmatch(path.name) and path.stat().st_mtime < before.timestamp():
                path.unlink()
