"""Whether the service is doing its job, for a probe and for a dead man's switch."""

import json
import logging
from http.client import HTTPException
from urllib.request import urlopen

from daybreak.core.errors import StateError
from daybreak.delivery.channels.base import TIMEOUT_SECONDS
from daybreak.jobs.due import overdue
from daybreak.project import Project

log = logging.getLogger(__name__)


def health_problems(project: Project) -> list[str]:
    try:
        return [f"Overdue: {report}" for report in overdue(project)]
    except StateError:
        return ["The state database cannot be reached."]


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
