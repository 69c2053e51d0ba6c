"""Fires reports on time, and keeps polling for retries, missed runs and unsent messages."""

import logging
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from threading import Event, Timer

from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.base import BaseTrigger
from sqlalchemy.exc import DBAPIError

from daybreak.core.errors import DaybreakError
from daybreak.delivery.dispatch import LANES, Dispatcher
from daybreak.jobs.claims import RETRAINING
from daybreak.jobs.due import run_due
from daybreak.jobs.pruning import prune
from daybreak.jobs.schedule import Schedule, schedules
from daybreak.jobs.worker import Interrupted, Worker
from daybreak.project import Project
from daybreak.service.health import beat
from daybreak.service.logs import log_as_json
from daybreak.state.outbox import Kind

log = logging.getLogger(__name__)

_WORKER_IDLE_SECONDS = 300
_HEARTBEAT_SECONDS, _PRUNING_SECONDS = 60, 6 * 3600


class CronTrigger(BaseTrigger):  # type: ignore[misc]
    """APScheduler's own counts weekdays from Monday, and fires twice when the clocks go back."""

    def __init__(self, schedule: Schedule) -> None:
        self.schedule = schedule

    def get_next_fire_time(self, previous_fire_time: datetime | None, now: datetime) -> datetime | None:
        return next(self.schedule.times_after(previous_fire_time or now), None)


class Scheduler:
    """APScheduler only says when to look. What is owed comes from the state, so no restart or misfire loses it."""

    def __init__(self, project: Project) -> None:
        self._workers = {"reports": Worker(log_as_json), "retraining": Worker(log_as_json)}
        self._stopping, self._out_of_time = Event(), Event()
        self._clock = BackgroundScheduler(
            timezone=UTC,
            executors={"default": ThreadPoolExecutor(8), **{queue: ThreadPoolExecutor(1) for queue in self._workers}},
            job_defaults={"misfire_grace_time": None, "coalesce": True, "max_instances": 1},
        )
        self._clock.start()
        self.follow(project)

    def follow(self, project: Project) -> None:
        """Take up new settings. Work in progress finishes under the old ones."""
        self._project, poll = project, project.settings.service.poll_seconds
        for job in self._clock.get_jobs():
            if isinstance(job.trigger, CronTrigger):
                job.remove()
        for schedule in schedules(project):
            queue = _queue(schedule)
            self._clock.add_job(_guarded, CronTrigger(schedule), [partial(self._run_due, queue)], executor=queue)
        for queue in self._workers:
            self.every(poll, queue, partial(self._run_due, queue), queue)
        for lane in LANES:
            self.every(poll, lane[0], partial(self._deliver, lane))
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
        _guarded(self._dispatcher().deliver)
        deadline.cancel()
        self._interrupt()

    def _interrupt(self) -> None:
        self._out_of_time.set()
        for worker in self._workers.values():
            worker.close()

    def _run_due(self, queue: str) -> None:
        project, worker = self._project, self._workers[queue]
        for schedule in schedules(project):
            if _queue(schedule) == queue and not self._stopping.is_set():
                _guarded(partial(run_due, project, schedule, worker))
        worker.rest(_WORKER_IDLE_SECONDS)

    def _deliver(self, lane: tuple[Kind, ...]) -> None:
        self._dispatcher().deliver_lane(lane)

    def _dispatcher(self) -> Dispatcher:
        return Dispatcher(self._project.state, self._project.config, self._out_of_time)


def _queue(schedule: Schedule) -> str:
    """Retraining may take hours, and no report should wait for it."""
    return "retraining" if schedule.job == RETRAINING else "reports"


def _guarded(task: Callable[[], object]) -> None:
    """Every task comes round again, so a failure needs only to be logged."""
    try:
        task()
    except Interrupted:
        pass
    except DBAPIError as error:
        log.error("The state database failed: %s", error.orig)
    except Exception as error:
        log.error("%s", error, exc_info=not isinstance(error, DaybreakError))
