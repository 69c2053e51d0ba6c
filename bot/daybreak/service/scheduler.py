"""Fires reports on time, and keeps polling for retries, missed runs and unsent messages."""

import logging
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from threading import Event, Timer

from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.base import BaseTrigger

from daybreak.core.errors import DaybreakError, StateError
from daybreak.delivery.dispatch import LANES, Dispatcher, Lane
from daybreak.jobs.due import JOB_TYPES, jobs_of, run_due
from daybreak.jobs.pruning import prune
from daybreak.jobs.schedule import Schedule
from daybreak.jobs.worker import Interrupted, Worker
from daybreak.project import Project
from daybreak.service.health import beat
from daybreak.service.logs import log_as_json

log = logging.getLogger(__name__)

_WORKER_IDLE_SECONDS = 300  # a worker process that has been idle this long is stopped, to free its memory
_HEARTBEAT_SECONDS = 60  # between requests to `heartbeat_url`
_PRUNING_SECONDS = 6 * 3600  # between removals of old files and records


class CronTrigger(BaseTrigger):  # type: ignore[misc]
    """APScheduler's own counts weekdays from Monday, and fires twice when the clocks go back."""

    def __init__(self, schedule: Schedule) -> None:
        self.schedule = schedule

    def get_next_fire_time(self, previous_fire_time: datetime | None, now: datetime) -> datetime | None:
        return next(self.schedule.times_after(previous_fire_time or now), None)


class Scheduler:
    """APScheduler only says when to look. What is owed comes from the state, so no restart or misfire loses it."""

    def __init__(self, project: Project) -> None:
        self._workers = {job_type.queue: Worker(log_as_json) for job_type in JOB_TYPES}
        self._stopping, self._out_of_time = Event(), Event()
        shared = ThreadPoolExecutor(len(LANES) + 4)  # a thread for each lane, and enough for the other tasks
        self._clock = BackgroundScheduler(
            timezone=UTC,
            executors={"default": shared, **{queue: ThreadPoolExecutor(1) for queue in self._workers}},
            job_defaults={"misfire_grace_time": None, "coalesce": True, "max_instances": 1},
        )
        self._clock.start()
        self.follow(project)

    def follow(self, project: Project) -> None:
        """Take up new settings. Work in progress finishes under the old ones."""
        self._project, poll = project, project.settings.service.poll_seconds
        for entry in self._clock.get_jobs():
            if isinstance(entry.trigger, CronTrigger):
                entry.remove()
        for job in jobs_of(project):
            if job.schedule:
                task = partial(self._run_due, job.queue)
                self._clock.add_job(_guarded, CronTrigger(job.schedule), [task], executor=job.queue)
        for queue in self._workers:
            self.every(poll, queue, partial(self._run_due, queue), queue)
        for lane in LANES:
            self.every(poll, f"delivery {lane}", partial(self._deliver, lane))
        self.every(_HEARTBEAT_SECONDS, "heartbeat", lambda: beat(self._project))
        self.every(_PRUNING_SECONDS, "pruning", lambda: prune(self._project))

    def every(self, seconds: float, name: str, task: Callable[[], None], executor: str = "default") -> None:
        """Run `task` now and then at intervals, in place of any earlier task of that name."""
        when = {"seconds": seconds, "next_run_time": datetime.now(UTC)}
        self._clock.add_job(_guarded, "interval", [task], id=name, executor=executor, replace_existing=True, **when)

    def stop(self) -> None:
        """Work in progress has `shutdown_seconds` to finish and be sent. After that it is released."""
        self._stopping.set()
        deadline = Timer(self._project.settings.service.shutdown_seconds, self._interrupt)
        deadline.start()
        self._clock.shutdown()
        _guarded(Dispatcher(self._project, self._out_of_time).deliver)
        deadline.cancel()
        self._interrupt()

    def _interrupt(self) -> None:
        self._out_of_time.set()
        for worker in self._workers.values():
            worker.close()

    def _run_due(self, queue: str) -> None:
        project, worker = self._project, self._workers[queue]
        for job in jobs_of(project):
            if job.queue == queue and not self._stopping.is_set():
                _guarded(partial(run_due, job, worker))
        worker.rest(_WORKER_IDLE_SECONDS)

    def _deliver(self, lane: Lane) -> None:
        Dispatcher(self._project, self._out_of_time).deliver_lane(lane)


def _guarded(task: Callable[[], object]) -> None:
    """Every task comes round again, so a failure needs only to be logged."""
    try:
        task()
    except Interrupted:
        pass
    except StateError as error:
        log.error("%s", error)
    except Exception as error:
        log.error("%s", error, exc_info=not isinstance(error, DaybreakError))
