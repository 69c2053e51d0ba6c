"""Fires reports on time, and keeps polling for retries, missed runs and unsent messages."""

import logging
from collections.abc import Callable
from functools import partial
from threading import Event, Thread, Timer

from daybreak.core.errors import DaybreakError, StateError
from daybreak.delivery.dispatch import LANES, Dispatcher, Lane
from daybreak.delivery.routing import NOTICE
from daybreak.jobs.due import JOB_TYPES, jobs_of, next_runs, run_due
from daybreak.jobs.pruning import prune
from daybreak.jobs.readiness import ready_to_run, reporting_stops
from daybreak.jobs.worker import Interrupted, Worker
from daybreak.project import Project, now
from daybreak.service.health import beat
from daybreak.service.logs import log_as_json
from daybreak.state.leases import try_writing

log = logging.getLogger(__name__)

_WORKER_IDLE_SECONDS = 300  # a worker process that has been idle this long is stopped, to free its memory
_HEARTBEAT_SECONDS = 60  # between requests to `heartbeat_url`
_PRUNING_SECONDS = 6 * 3600  # between removals of old files and records


class Scheduler:
    """It only says when to look. What is owed comes from the state, so no restart or misfire loses it.

    Each task has a thread, and its pauses go by the monotonic clock, which setting the date does not move.
    """

    def __init__(self, project: Project) -> None:
        self._project = project
        self._workers = {job_type.queue: Worker(log_as_json) for job_type in JOB_TYPES}
        self._stopping, self._out_of_time = Event(), Event()
        self._threads: dict[Thread, Event] = {}
        for queue in self._workers:
            self.repeat(partial(self._run_due, queue), self._until_next_look)
        for lane in LANES:
            self.repeat(partial(self._deliver, lane))
        self.repeat(self._watch_state)
        self.repeat(lambda: beat(self._project), lambda: _HEARTBEAT_SECONDS)
        self.repeat(lambda: prune(self._project), lambda: _PRUNING_SECONDS)

    def follow(self, project: Project) -> None:
        """Take up new settings at once. Work in progress finishes under the old ones."""
        self._project = project
        self._wake()

    def repeat(self, task: Callable[[], None], pause: Callable[[], float] | None = None) -> None:
        """Run `task` now, and again after each `pause`, which by default is `poll_seconds`."""
        woken = Event()

        def loop() -> None:
            while not self._stopping.is_set():
                self._guarded(task)
                woken.wait(pause() if pause else self._project.settings.service.poll_seconds)
                woken.clear()

        thread = Thread(target=loop, daemon=True)
        self._threads[thread] = woken
        thread.start()

    def stop(self) -> None:
        """Work in progress has `shutdown_seconds` to finish and be sent. After that it is released."""
        self._stopping.set()
        self._wake()
        deadline = Timer(self._project.settings.service.shutdown_seconds, self._interrupt)
        deadline.start()
        for thread in self._threads:
            thread.join()
        if self._project.config.has_own_reports:
            self._guarded(Dispatcher(self._project, self._out_of_time).deliver)
        deadline.cancel()
        self._interrupt()

    def _wake(self) -> None:
        for woken in self._threads.values():
            woken.set()

    def _interrupt(self) -> None:
        self._out_of_time.set()
        for worker in self._workers.values():
            worker.close()

    def _until_next_look(self) -> float:
        project, moment = self._project, now()
        firings = ((time - moment).total_seconds() for times in next_runs(project).values() for time in times)
        return min([project.settings.service.poll_seconds, *firings])

    def _run_due(self, queue: str) -> None:
        project, worker = self._project, self._workers[queue]
        with ready_to_run(project):
            for job in jobs_of(project):
                if job.queue == queue and not self._stopping.is_set():
                    self._guarded(partial(run_due, job, worker))
        worker.rest(_WORKER_IDLE_SECONDS)

    def _deliver(self, lane: Lane) -> None:
        """While the report files are missing, their messages wait. They would fail for having no recipient."""
        project = self._project
        Dispatcher(project, self._out_of_time).deliver_lane(lane, None if project.config.has_own_reports else NOTICE)

    def _watch_state(self) -> None:
        """Finds a broken state hours before a report needs it, and replaces one that has been deleted or emptied."""
        project = self._project
        try:
            with reporting_stops(project):
                try_writing(project.state)
        except StateError:
            Project(project.config).state.dispose()
            raise

    def _guarded(self, task: Callable[[], object]) -> None:
        """Every task comes round again, so a failure needs only to be reported."""
        try:
            with reporting_stops(self._project):
                task()
        except Interrupted:
            pass
        except Exception as error:
            log.error("%s", error, exc_info=not isinstance(error, DaybreakError))
