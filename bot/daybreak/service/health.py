"""Whether the service is doing its job, for a probe and for a dead man's switch."""

import json
import logging
from concurrent.futures import Future
from http.client import HTTPException
from threading import Lock, Thread
from urllib.request import urlopen

from daybreak.core.errors import DaybreakError, StateError, describe
from daybreak.delivery.channels.base import TIMEOUT_SECONDS
from daybreak.jobs.due import overdue
from daybreak.jobs.readiness import ReportsMissing, require_reports
from daybreak.project import Project
from daybreak.state.leases import try_writing

log = logging.getLogger(__name__)

_PATIENCE_SECONDS = 3  # a state that takes longer to answer counts as failed, since a probe will not wait
_examinations: dict[int, Future[list[str]]] = {}
"""Those in progress, by project. Requests share one, so a locked state does not gather threads."""
_starting = Lock()


def health_problems(project: Project) -> list[str]:
    with _starting:
        if not (examination := _examinations.get(id(project))):
            examination = _examinations[id(project)] = Future()
            Thread(target=_examine, args=(project, examination), daemon=True).start()
    try:
        return examination.result(_PATIENCE_SECONDS)
    except TimeoutError:
        return ["The state database is locked, or does not answer."]


def health_reply(project: Project) -> tuple[int, str, str]:
    problems = health_problems(project)
    return 503 if problems else 200, "application/json", json.dumps({"healthy": not problems, "problems": problems})


def beat(project: Project) -> None:
    """The monitor raises its alarm when requests stop, so none is made while there is a problem."""
    url = project.settings.service.heartbeat_url
    if url and not health_problems(project):
        try:
            urlopen(url.get_secret_value(), timeout=TIMEOUT_SECONDS).close()
        except (OSError, HTTPException) as error:
            log.warning("The heartbeat failed: %s", error)


def _examine(project: Project, examination: Future[list[str]]) -> None:
    """Anyone who reaches the port reads the answer, so a cause that may name a path or a host stays in the log."""
    try:
        try_writing(project.state)
        require_reports(project)
        problems = [f"Overdue: {report}" for report in overdue(project)]
    except StateError:
        problems = ["The state database cannot be read or written."]
    except ReportsMissing:
        problems = ["The report files are missing."]
    except Exception as error:
        log.error("%s", describe(error), exc_info=not isinstance(error, DaybreakError))
        problems = ["The service cannot examine itself. The reason is in its log."]
    with _starting:
        del _examinations[id(project)]
    examination.set_result(problems)
