"""One attempt at a job's period: claim it, do the work, and record how it went."""

import logging
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from sqlalchemy import Connection

from daybreak.core.errors import DaybreakError, InputError, describe
from daybreak.core.secrets import redact
from daybreak.delivery.notices import tell_owner
from daybreak.project import Project, now
from daybreak.state.leases import Lease, LeaseLost, hold
from daybreak.state.runs import UNFINISHED, Run, Status, find_run, save_run

log = logging.getLogger(__name__)

RETRAINING = "(retraining)"
"""The job that retrains the repeat-buyer model."""
_LATE_AFTER = timedelta(minutes=15)


@dataclass(frozen=True)
class Finish:
    """How the work ended. `store` writes in the transaction that records it, so both happen or neither does."""

    status: Status
    detail: str = ""
    retry_at: datetime | None = None
    store: Callable[[Connection], None] | None = None


@dataclass(frozen=True)
class Attempt:
    run: Run | None
    """None while another process has the lease."""
    worked: bool = False


def attempt(
    project: Project,
    job: str,
    period: str,
    work: Callable[[Run], Finish],
    *,
    due_at: datetime | None = None,
    redo: Collection[Status] = (),
    retries: bool = True,
) -> Attempt:
    """`due_at` is given by the scheduler, which also keeps to a run's `retry_at`. `redo` reopens finished runs."""
    # Reports share one lease because they share the stored snapshot, the incidents and the channels' threads.
    name = "retraining" if job == RETRAINING else "reports"
    with hold(project.state, name, project.settings.service.lease_seconds) as lease:
        if not lease:
            return Attempt(None)
        with lease.transaction() as connection:
            found = find_run(connection, job, period)
            if found and not (found.is_owed(due_at, now()) if due_at else found.status in (*UNFINISHED, *redo)):
                return Attempt(found)
            run = found if found and found.status in UNFINISHED else Run(job, period, "running", due_at or now(), now())
            late = run.late or (due_at is not None and now() - (run.retry_at or due_at) > _LATE_AFTER)
            run = replace(run, status="running", updated_at=now(), late=late)
            save_run(connection, run)
        return Attempt(_work(project, lease, run, work, retries), worked=True)


def _work(project: Project, lease: Lease, run: Run, work: Callable[[Run], Finish], retries: bool) -> Run:
    log.info("Started", extra={"job": run.job, "period": run.period})
    try:
        return _record(lease, run, work(run))
    except LeaseLost:
        raise
    except Exception as error:
        if not isinstance(error, DaybreakError):
            log.exception("Unexpected failure")
        run = replace(run, attempts=run.attempts + 1)
        return _record(lease, run, _after_failure(project, run, error, retries))
    except BaseException:
        _record(lease, run, Finish("retrying", "Interrupted by a shutdown.", run.retry_at))
        raise


def _after_failure(project: Project, run: Run, error: Exception, retries: bool) -> Finish:
    service, cause = project.settings.service, redact(describe(error))
    if retries and run.attempts < service.run_attempts and not isinstance(error, InputError):
        return Finish("retrying", cause, now() + service.pause_after(run.attempts))
    what = "retraining the repeat-buyer model" if run.job == RETRAINING else f"the report '{run.job}'"
    advice = f"It was due for {run.period}, and attempt {run.attempts} was the last. `daybreak resend` tries again."
    return Finish(
        "failed",
        cause,
        store=lambda connection: tell_owner(connection, project.settings, f"{what} failed", cause, advice),
    )


def _record(lease: Lease, run: Run, finish: Finish) -> Run:
    run = replace(run, status=finish.status, detail=finish.detail, retry_at=finish.retry_at, updated_at=now())
    with lease.transaction() as connection:
        if finish.store:
            finish.store(connection)
        save_run(connection, run)
    level = logging.WARNING if run.status in ("retrying", "waiting") else logging.INFO
    next_try = f" Trying again at {run.retry_at:%H:%M:%S} UTC." if run.retry_at else ""
    about = {"job": run.job, "period": run.period, "status": run.status}
    log.log(level, "%s%s", run.detail or "Finished", next_try, extra=about)
    return run
