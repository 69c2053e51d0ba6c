"""What every job needs before it can be trusted to run: a state that works, its reports, and a sane clock."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from daybreak.config.project import report_files
from daybreak.core.errors import ConfigError, StateError
from daybreak.delivery.direct import tell_owner_directly
from daybreak.delivery.routing import tell_owner
from daybreak.jobs.clock import release_future
from daybreak.project import Project
from daybreak.state.identity import ForeignState, accept_lost_state, read_identity, replaces_lost_state

LOST_STATE = (
    "The state database had been deleted or emptied, and a new one took its place. Marks, mutes, notes and the record "
    "of what was sent are lost, so the latest period may be sent again. If you have a backup, put it back."
)


class ReportsMissing(ConfigError):
    """A project that had report files has none. The built-in ones would reach nobody."""

    def __init__(self, folder: Path) -> None:
        super().__init__(f"{folder} is missing or has no report files. Put them back, or run `daybreak init`.")


@contextmanager
def ready_to_run(project: Project) -> Iterator[None]:
    """Puts right what it can first. The owner is told of anything that stops every job, before it is raised."""
    with reporting_stops(project):
        with project.state.begin() as connection:
            if replaces_lost_state(connection):
                tell_owner(connection, project.settings, "the state was lost", LOST_STATE)
                accept_lost_state(connection)
        release_future(project)
        if not project.config.has_own_reports:  # reports that have been read run on without their files
            require_reports(project)
        yield


@contextmanager
def reporting_stops(project: Project) -> Iterator[None]:
    try:
        yield
    except (StateError, ForeignState) as error:
        advice = "No report is sent until this is fixed. `daybreak check` tests it."
        tell_owner_directly(project, "the state cannot be used", str(error), advice)
        raise
    except ReportsMissing as error:
        tell_owner_directly(project, "the reports are missing", str(error), "No report is sent until they are back.")
        raise


def require_reports(project: Project) -> None:
    """They must be in the folder now, and also have been when it was read, or else the built-in ones would run."""
    if project.config.has_own_reports:
        are_missing = not report_files(project.settings.reports)
    else:
        with project.state.connect() as connection:
            last = read_identity(connection)
        are_missing = last is not None and last.has_own_reports
    if are_missing:
        raise ReportsMissing(project.settings.reports)
