"""What a job is, and one attempt at its period: claim it, do the work, and record how it went."""

import logging
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import ClassVar, Protocol

from sqlalchemy import Connection

from daybreak.core.errors import DaybreakError, InputError, describe
from daybreak.core.period import Period
from daybreak.core.secrets import redact
from daybreak.delivery.routing import tell_owner
from daybreak.jobs.schedule import Schedule
from daybreak.jobs.worker import Worker
from daybreak.project import Project, now
from daybreak.state.leases import Lease, LeaseLost, hold
from daybreak.state.runs import UNFINISHED, Run, RunStatus, find_run, save_run

log = logging.getLogger(__name__)

_LATE_AFTER = timedelta(minutes=15)  # a run that starts this long after it was due is marked as sent late
_RETRIES_IN_AGE = 24  # a run that has been failing for a day is tried every hour, and so on in proportion


class Job(Protocol):
    """Work that is done once for each period. A new kind is a module and a line in `due.JOB_TYPES`."""

    queue: ClassVar[str]
    """Jobs of one queue run one at a time, under one lease and in one worker process."""
    affects_health: ClassVar[bool]
    """Whether the service is unhealthy while a run is overdue."""
    project: Project
    name: str
    """As the state stores it."""
    label: str
    """As a sentence names it, such as "the report 'daily'"."""
    schedule: Schedule | None

    @classmethod
    def configured(cls, project: Project) -> "Sequence[Job]": ...

    def run_scheduled(self, period: Period, due_at: datetime, worker: Worker) -> None:
        """Make one attempt, without waiting."""

    def redo(self, run: Run, worker: Worker) -> tuple[bool, tuple[str, ...]]:
        """Do an earlier run again, for `resend`. Returns whether it completed, and what went wrong."""


@dataclass(frozen=True)
class Outcome:
    """How the work ended. `store` writes in the transaction that records it, so both happen or neither does."""

    status: RunStatus
    detail: str = ""
    retry_at: datetime | None = None
    store: Callable[[Connection], None] | None = None


@dataclass(frozen=True)
class Attempt:
    run: Run | None
    """None while another process has the lease."""
    worked: bool = False


def attempt(
    job: Job,
    period: str,
    work: Callable[[Run], Outcome],
    *,
    due_at: datetime | None = None,
    redo: Collection[RunStatus] = (),
    retries: bool = True,
) -> Attempt:
    """Only the scheduler gives `due_at`, and then a run waits for its `retry_at`. `redo` names endings to redo."""
    project = job.project
    with hold(project.state, job.queue, project.settings.service.lease_seconds) as lease:
        if not lease:
            return Attempt(None)
        with lease.transaction() as connection:
            found = find_run(connection, job.name, period)
            if found and not (found.is_owed(due_at, now()) if due_at else found.status in (*UNFINISHED, *redo)):
                return Attempt(found)
            is_slow_retry = found and due_at and found.status == "failed" and found.updated_at >= due_at
            is_resumed = found and (found.status in UNFINISHED or is_slow_retry)
            run = found if found and is_resumed else Run(job.name, period, "running", due_at or now(), now())
            expected_at = due_at if is_slow_retry else run.retry_at or due_at
            late = run.late or bool(due_at and expected_at and now() - expected_at > _LATE_AFTER)
            run = replace(run, status="running", updated_at=now(), late=late)
            save_run(connection, run)
        return Attempt(_work(job, lease, run, work, retries), worked=True)


def run_to_end(project: Project, attempt_once: Callable[[bool], Attempt], *, wait: bool) -> Attempt:
    """With `wait`, attempt until the run has finished. `attempt_once` is told whether this call has worked on it."""
    latest, opened, told = attempt_once(False), False, False
    while wait and (latest.run is None or latest.run.status in UNFINISHED):
        if not latest.run and not told:
            log.warning("Another process is running a report. Waiting for it to end, or for its lease to expire.")
            told = True
        opened = opened or latest.worked
        retry_at = latest.run.retry_at if latest.run else None
        time.sleep(max(0, (retry_at - now()).total_seconds()) if retry_at else project.settings.service.poll_seconds)
        latest = attempt_once(opened)
    return latest


def _work(job: Job, lease: Lease, run: Run, work: Callable[[Run], Outcome], retries: bool) -> Run:
    log.info("Started", extra={"job": run.job, "period": run.period})
    try:
        return _record(lease, run, work(run))
    except LeaseLost:
        raise
    except Exception as error:
        if not isinstance(error, DaybreakError):
            log.exception("Unexpected failure")
        run = replace(run, attempts=run.attempts + 1)
        return _record(lease, run, _after_failure(job, run, error, retries))
    except BaseException:
        _record(lease, run, Outcome("retrying", "Interrupted by a shutdown.", run.retry_at))
        raise


def _after_failure(job: Job, run: Run, error: Exception, retries: bool) -> Outcome:
    """A few quick retries, and then the owner is told. A scheduled job goes on being tried, ever more slowly."""
    settings, service, cause = job.project.settings, job.project.settings.service, redact(describe(error))
    may_pass, pause = not isinstance(error, InputError), service.pause_after(run.attempts)
    if retries and may_pass and run.attempts < service.run_attempts:
        return Outcome("retrying", cause, now() + pause)
    retry_at = now() + max(pause, (now() - run.due_at) / _RETRIES_IN_AGE) if may_pass and job.schedule else None
    if may_pass and run.attempts > service.run_attempts:  # the owner has been told
        return Outcome("failed", cause, retry_at)
    outlook = "`daybreak serve` keeps trying until the next period is due. " * bool(retry_at)
    advice = f"It was due for {run.period}, and attempt {run.attempts} failed. {outlook}`daybreak resend` tries now."
    headline = f"{job.label} failed"
    return Outcome("failed", cause, retry_at, lambda state: tell_owner(state, settings, headline, cause, advice))


def _record(lease: Lease, run: Run, outcome: Outcome) -> Run:
    run = replace(run, status=outcome.status, detail=outcome.detail, retry_at=outcome.retry_at, updated_at=now())
    with lease.transaction() as connection:
        if outcome.store:
            outcome.store(connection)
        save_run(connection, run)
    level = logging.WARNING if run.status in ("retrying", "waiting") else logging.INFO
    next_try = f" Trying again at {run.retry_at:%H:%M:%S} UTC." if run.retry_at and run.status != "failed" else ""
    about = {"job": run.job, "period": run.period, "status": run.status}
    log.log(level, "%s%s", run.detail or "Finished", next_try, extra=about)
    return run
