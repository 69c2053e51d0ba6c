"""Keeps the state and the output folder from growing for ever."""

import re
from contextlib import suppress
from datetime import UTC, timedelta

from daybreak.project import Project, now
from daybreak.state.announcements import prune_announcements
from daybreak.state.incidents import prune_incidents, read_incidents
from daybreak.state.outbox import prune_outbox
from daybreak.state.runs import newest_assessed, prune_runs

_OWN_FILE = re.compile(r".+-\d{4}-\d\d-\d\d(T\d\d)?(\.preview)?\.(html|pdf|json)|\..+\.partial|[0-9a-f]{32}")
_DATA_LAG = timedelta(days=2)  # how far the present usually is from the start of the newest date, at most
_INCIDENT_RETENTION = timedelta(days=800)  # closed incidents are kept this long: their marks shape the yearly cycle


def prune(project: Project) -> None:
    """Touches only Daybreak's own folder, never one named with `--out`."""
    with project.state.begin() as connection:
        # Ages are counted from the newest data, so that a clock which is years ahead for a moment removes nothing.
        assessed = newest_assessed(connection)
        moment = min(now(), assessed.replace(tzinfo=UTC) + _DATA_LAG) if assessed else now()
        before = moment - timedelta(days=project.settings.service.keep_days)
        prune_runs(connection, before)
        prune_outbox(connection, before)
        prune_announcements(connection, {incident.group for incident in read_incidents(connection)})
        prune_incidents(connection, project.local(min(before, moment - _INCIDENT_RETENTION)))
    for path in (*project.output.glob("reports/*"), *project.output.glob("notices/*")):
        with suppress(FileNotFoundError):  # a replica got there first
            if _OWN_FILE.fullmatch(path.name) and path.stat().st_mtime < before.timestamp():
                path.unlink()
