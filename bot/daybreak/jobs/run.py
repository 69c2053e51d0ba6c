"""Runs a report once for its period, whether the command line, the scheduler or Python asks."""

import logging
import tempfile
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from datetime import date, datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal, get_args

from sqlalchemy import Connection

from daybreak.core.errors import InputError
from daybreak.core.period import Period, midnight
from daybreak.delivery.notices import tell_owner
from daybreak.jobs.claims import Attempt, Finish, attempt
from daybreak.jobs.pruning import prune
from daybreak.jobs.sending import flush_outbox, undelivered
from daybreak.jobs.worker import Worker
from daybreak.project import Project, now
from daybreak.reporting.order import Built, Order
from daybreak.state.announcements import move_cursor, record_announcements, withdraw_messages
from daybreak.state.outbox import enqueue, messages_of
from daybreak.state.runs import COMPLETE, UNFINISHED, Run, Status

if TYPE_CHECKING:
    from daybreak.brief.model import Brief

log = logging.getLogger(__name__)

_LOOKS_AT_LATE_DATA = 12


@dataclass(frozen=True)
class RunResult:
    status: Status | Literal["preview", "repeat", "busy"]
    """`repeat`: the period had already gone out. `busy`: another process is running a report."""
    period: Period
    files: tuple[Path, ...] = ()
    text: str = ""
    """The digest, for a terminal."""
    problems: tuple[str, ...] = ()
    """Why the run failed, which metrics it lacks, and what was not delivered."""

    @cached_property
    def brief(self) -> "Brief | None":
        from daybreak.brief.model import Brief

        return Brief.model_validate_json(self.files[-1].read_bytes()) if self.files else None


def run_report(
    project: Project,
    name: str,
    *,
    as_of: date | None = None,
    out: Path | None = None,
    send: bool = True,
    force: bool = False,
    refresh: bool = False,
    patient: bool = True,
    wait: bool = True,
    worker: Worker | None = None,
) -> RunResult:
    """Write the report for the last complete period, as HTML, PDF and JSON, and send it unless it has been sent.

    `as_of` is the last day covered; an earlier one than yesterday changes no incident. `send=False` is a preview,
    which claims and changes nothing. `force` sends again. `refresh` reads all history anew. `patient=False`
    neither waits for late data nor retries. `wait=False` returns in place of sleeping, and a later call takes up
    whatever is left. A `worker` enforces the time limit.
    """
    order = Order(name, *period_of(project, name, as_of), out=out, send=send, force=force, refresh=refresh)
    if out:
        _check_writable(out)
    if not send:
        built = _build(project, order)
        return RunResult("preview", order.period, built.files, built.text, built.problems)
    redo: Collection[Status] = get_args(Status) if force else ("written", "failed", "skipped")
    return run_order(project, order, worker, redo=redo, patient=patient, wait=wait)


def run_order(
    project: Project, order: Order, worker: Worker | None, *, redo: Collection[Status], patient: bool, wait: bool
) -> RunResult:
    """Claim, build and send. `redo` names the ways in which an earlier run may have ended for this one to go ahead."""
    report = project.config.report(order.report)
    # With nobody to send to, the person at the terminal is the reader, and wants the answer now.
    job = ReportJob(project, order, worker, patient=patient and report.has_recipients)
    outcome = run_to_end(project, lambda again: job.attempt(redo=() if again else redo), wait=wait)
    flush_outbox(project, wait=wait and patient)
    prune(project)
    return job.result(outcome)


def _check_writable(folder: Path) -> None:
    """Before the claim, so that a mistyped folder is no failed run and troubles no owner."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"--out {folder} is not a folder that can be written to: {error.strerror}.") from None


def period_of(project: Project, name: str, as_of: date | None) -> tuple[Period, datetime | None]:
    """The period to cover and, if the run is backdated, where its data ends."""
    grain, week_start = project.config.report(name).period, project.settings.calendar.week_start
    yesterday = project.yesterday()
    if as_of and as_of > yesterday:
        raise InputError(f"{as_of} is not over yet in {project.settings.timezone}. Use --as-of {yesterday} or earlier.")
    if as_of and as_of.year < 1900:
        raise InputError(f"--as-of {as_of} is too long ago. Check the year.")
    if as_of and (as_of < yesterday or grain == "hour"):
        return Period.ending_by(as_of, grain, week_start), midnight(as_of + timedelta(days=1))
    return project.last_complete(now(), grain), None


def run_to_end(project: Project, attempt_once: Callable[[bool], Attempt], *, wait: bool) -> Attempt:
    """Attempt until the run has finished. The argument says whether an earlier attempt has already opened it."""
    outcome, opened, told = attempt_once(False), False, False
    while wait and (outcome.run is None or outcome.run.status in UNFINISHED):
        if not outcome.run and not told:
            log.warning("Another process is running a report. Waiting for it to end, or for its lease to expire.")
            told = True
        opened = opened or outcome.worked
        retry_at = outcome.run.retry_at if outcome.run else None
        time.sleep(max(0, (retry_at - now()).total_seconds()) if retry_at else project.settings.service.poll_seconds)
        outcome = attempt_once(opened)
    return outcome


@dataclass
class ReportJob:
    project: Project
    order: Order
    worker: Worker | None
    patient: bool = True
    """Whether to wait for late data and to retry failures."""
    built: Built = field(default_factory=Built)

    def attempt(self, *, due_at: datetime | None = None, redo: Collection[Status] = ()) -> Attempt:
        name, period = self.order.report, self.order.claim
        return attempt(self.project, name, period, self._work, due_at=due_at, redo=redo, retries=self.patient)

    def result(self, outcome: Attempt) -> RunResult:
        run, built = outcome.run, self.built
        if not run:
            return RunResult("busy", self.order.period)
        if run.status not in COMPLETE:
            return RunResult(run.status, self.order.period, problems=(run.detail,))
        problems = (*built.problems, *undelivered(self.project, run.job, run.period))
        is_repeat = not outcome.worked or (run.status == "done" and not built.drafts)
        return RunResult("repeat" if is_repeat else run.status, self.order.period, built.files, built.text, problems)

    def _work(self, run: Run) -> Finish:
        project, service = self.project, self.project.settings.service
        # An hourly report must go out before the next one takes its place.
        patience = min(
            timedelta(minutes=service.late_data_minutes), (self.order.period.end - self.order.period.start) / 2
        )
        deadline = run.due_at + patience
        order = replace(self.order, late=run.late, may_wait=self.patient and self.order.live and now() < deadline)
        built = self.built = (
            self.worker.call(service.run_timeout_seconds, _build, project, order)
            if self.worker
            else _build(project, order)
        )
        if built.late_metrics:
            retry_at = min(deadline, now() + patience / _LOOKS_AT_LATE_DATA)
            late = ", ".join(built.late_metrics)
            return Finish("waiting", f"Data is late for {late}. Waiting until {deadline:%H:%M} UTC at most.", retry_at)
        has_recipients = project.config.report(order.report).has_recipients
        with project.state.connect() as connection:
            has_messages = built.drafts or messages_of(connection, run.job, run.period)
        status: Status = "done" if has_messages else "quiet" if has_recipients else "written"
        return Finish(status, " ".join(built.problems), store=self._store)

    def _store(self, connection: Connection) -> None:
        settings, name, built = self.project.settings, self.order.report, self.built
        withdraw_messages(connection, built.replaced)
        enqueue(connection, name, self.order.claim, built.drafts, settings.service.message_lifetime)
        record_announcements(connection, built.announcements)
        # A report that nobody receives has told nobody, so its first real run still announces what is open.
        if built.cursor and self.project.config.report(name).has_recipients:
            move_cursor(connection, built.cursor)
        if built.problems and settings.owner.has_recipients:
            tell_owner(connection, settings, f"the report '{name}' is incomplete", "\n".join(built.problems))


def _build(project: Project, order: Order) -> Built:
    """Imports on the call, so that a process which hands the work to a worker stays small."""
    from daybreak.reporting.build import build

    return build(project, order)
