"""The always-on process: the scheduler, Slack commands and the health endpoint."""

import logging
import signal
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from signal import SIGINT, SIGTERM

from daybreak.config.project import report_files
from daybreak.core.errors import ConfigError, StateError, describe
from daybreak.delivery.channels.base import Permanent
from daybreak.delivery.direct import tell_owner_directly
from daybreak.delivery.routing import tell_owner
from daybreak.jobs.due import next_runs
from daybreak.jobs.readiness import ReportsMissing, reporting_stops
from daybreak.project import Project
from daybreak.service.health import health_reply
from daybreak.service.http import Endpoint
from daybreak.service.scheduler import Scheduler
from daybreak.service.slack.app import SlackApp

log = logging.getLogger(__name__)

_SETTLING_SECONDS = 0.5  # changed config files are read only once they have stayed the same for this long


def serve(file: Path) -> None:
    """Run until SIGTERM or Ctrl-C. Changed files are read at the next poll, or at once on SIGHUP."""
    received: SimpleQueue[int] = SimpleQueue()  # unlike an Event, safe to use in a signal handler
    for name in {"SIGTERM", "SIGINT", "SIGHUP"} & set(signal.Signals.__members__):
        signal.signal(signal.Signals[name], lambda number, _: received.put(number))
    with closing(Service(Project.open(file))) as service:
        while True:
            with suppress(Empty):
                if received.get(timeout=service.project.settings.service.poll_seconds) in (SIGTERM, SIGINT):
                    return
            service.reload_if_changed()


class Service:
    def __init__(self, project: Project) -> None:
        self.project, self._files = project, _files(project)
        # Another project's state stops the start. One that has failed does not, since it may come back.
        with suppress(StateError), reporting_stops(project):
            project.state.connect().close()
        with ExitStack() as parts:
            settings = project.settings
            if port := settings.service.health_port:
                health = Endpoint(settings.service.host, port, "GET", "/health", lambda *_: health_reply(self.project))
                parts.callback(health.close)
            self._scheduler = Scheduler(project)
            parts.callback(self._scheduler.stop)
            if settings.slack and settings.slack.takes_commands:
                slack = SlackApp(lambda: self.project)
                parts.callback(slack.close)
                self._scheduler.repeat(lambda: self._keep_ready(slack))
            self._parts = parts.pop_all()
        self._log_schedule("Serving")

    def reload_if_changed(self) -> None:
        files = _files(self.project)
        if files == self._files:
            return
        time.sleep(_SETTLING_SECONDS)  # a report file caught empty while it is saved would load with no recipients
        if files != _files(self.project):
            return
        self._files = files
        try:
            project = Project.open(self.project.config.file)
            _refuse_new_connections(self.project, project)
            if self.project.config.has_own_reports and not project.config.has_own_reports:
                raise ReportsMissing(project.settings.reports)
            with suppress(StateError):  # the owner hears of that by itself
                project.state.connect().close()
        except Exception as error:
            advice = "The service carries on with the settings that it had."
            self._tell_owner("the changed config was refused", describe(error), advice)
            return
        if stopped := sorted(_sent_on_schedule(self.project) - _sent_on_schedule(project)):
            cause = f"The file of {', '.join(stopped)} is gone, or has lost its schedule or its recipients."
            self._tell_owner("a report is no longer sent", cause, "If that is intended, there is nothing to do.")
        self.project = project
        self._scheduler.follow(project)
        self._log_schedule("Reloaded")

    def close(self) -> None:
        log.info("Stopping")
        self._parts.close()
        log.info("Stopped")

    def _keep_ready(self, slack: SlackApp) -> None:
        try:
            slack.keep_ready()
        except (Permanent, ConfigError) as error:
            self._tell_owner("Slack commands cannot be taken", str(error), "Scheduled reports still run.")

    def _tell_owner(self, headline: str, cause: str, advice: str) -> None:
        try:
            with self.project.state.begin() as connection:
                tell_owner(connection, self.project.settings, headline, cause, advice)
        except StateError:
            tell_owner_directly(self.project, headline, cause, advice)

    def _log_schedule(self, what: str) -> None:
        coming = [f"{job} at {times[0]:%Y-%m-%d %H:%M %Z}" for job, times in next_runs(self.project).items()]
        log.info("%s %s. Next: %s.", what, self.project.config.file, ", ".join(coming) or "no report has a schedule")


def _files(project: Project) -> dict[Path, bytes]:
    """The config as it is on disk. A file that cannot be read is left out, which is a change like any other."""
    files = {}
    for path in (project.config.file, *report_files(project.settings.reports)):
        with suppress(OSError):
            files[path] = path.read_bytes()
    return files


def _sent_on_schedule(project: Project) -> set[str]:
    return {name for name, report in project.config.reports.items() if report.schedule and report.has_recipients}


def _refuse_new_connections(old: Project, new: Project) -> None:
    before, after = _connections(old), _connections(new)
    if changed := [key for key in before if before[key] != after[key]]:
        raise ConfigError(f"{', '.join(changed)} cannot change while the service runs. Restart it.")


def _connections(project: Project) -> dict[str, object]:
    """The settings that are used once, at the start."""
    settings, slack = project.settings, project.settings.slack
    listens = slack and slack.takes_commands
    return {
        "output": settings.output,
        "state.url": settings.state.url,
        "service.host": settings.service.host,
        "service.health_port": settings.service.health_port,
        **{
            f"slack.{key}": getattr(slack, key) if listens else None
            for key in ("bot_token", "app_token", "signing_secret", "port", "api_url")
        },
    }
