"""Runs a report once for its period, whether the command line, the scheduler or Python asks."""

import tempfile
from collections.abc import Collection
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from datetime import date, datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self, get_args

from sqlalchemy import Connection

from daybreak.brief.verdict import Verdict
from daybreak.core.errors import InputError
from daybreak.core.period import Period, midnight
from daybreak.delivery.dispatch import describe_unsent, flush_outbox
from daybreak.delivery.routing import tell_owner
from daybreak.jobs.claims import Attempt, Job, Outcome, attempt, run_to_end
from daybreak.jobs.clock import forget_future
from daybreak.jobs.pruning import prune
from daybreak.jobs.readiness import ready_to_run
from daybreak.jobs.schedule import Schedule
from daybreak.jobs.worker import Worker
from daybreak.project import Project, now
from daybreak.reporting.request import ReportOutput, ReportRequest
from daybreak.state.announcements import move_cursor, record_announcements, withdraw_messages
from daybreak.state.outbox import enqueue, messages_of
from daybreak.state.runs import COMPLETE, Run, RunStatus, period_key

if TYPE_CHECKING:
    from daybreak.brief.model import Brief

_Status = RunStatus | Literal["preview", "repeat", "busy"]
_LATE_DATA_POLLS = 12  # how many times a run reads late data again while it waits


@dataclass(frozen=True)
class RunResult:
    status: _Status
    """`repeat`: the period had already gone out. `busy`: another process is running a report."""
    period: Period
    files: tuple[Path, ...] = ()
    text: str = ""
    """The digest, for a terminal."""
    problems: tuple[str, ...] = ()
    """Why the run failed, which metrics it lacks, and what was not delivered."""
    verdict: Verdict | None = None
    old_data_ends: date | None = None
    """The newest complete day, if all the data stopped long ago."""

    @classmethod
    def of(cls, status: _Status, period: Period, output: ReportOutput, unsent: Collection[str] = ()) -> Self:
        problems = (*output.problems, *dict.fromkeys(unsent))
        return cls(status, period, output.files, output.text, problems, output.verdict, output.old_data_ends)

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
    with ready_to_run(project) if send else nullcontext():
        request = ReportRequest(
            name, *_period_of(project, name, as_of), out=out, send=send, force=force, refresh=refresh
        )
        if out:
            _check_writable(out)
        if not send:
            return RunResult.of("preview", request.period, _build(project, request))
        redo: Collection[RunStatus] = get_args(RunStatus) if force else ("written", "failed", "skipped")
        return ReportJob(project, name).run(request, worker, redo=redo, patient=patient, wait=wait)


class ReportJob(Job):
    queue = "reports"  # they share the stored snapshot, the incidents and the channels' threads
    affects_health = True

    def __init__(self, project: Project, name: str) -> None:
        self.project, self.name, self.label = project, name, f"the report '{name}'"
        self.report = report = project.config.report(name)
        zone = report.timezone or project.settings.timezone
        self.schedule = Schedule(report.schedule, zone, report.period) if report.schedule else None

    @classmethod
    def configured(cls, project: Project) -> list[Job]:
        return [cls(project, name) for name in project.config.reports]

    def run_scheduled(self, period: Period, due_at: datetime, worker: Worker) -> None:
        request = ReportRequest(self.name, period)
        attempt(self, request.claim, _ReportWork(self, request, worker, patient=True), due_at=due_at)

    def redo(self, run: Run, worker: Worker) -> tuple[bool, tuple[str, ...]]:
        grain, calendar = self.report.period, self.project.settings.calendar
        period = calendar.containing(datetime.fromisoformat(period_key(run.period)), grain)
        end = None if period == self.project.last_complete(now(), grain) else period.end
        request = ReportRequest(self.name, period, end)
        result = self.run(request, worker, redo=[run.status], patient=run.status == "failed", wait=True)
        return result.status in COMPLETE, result.problems

    def run(
        self, request: ReportRequest, worker: Worker | None, *, redo: Collection[RunStatus], patient: bool, wait: bool
    ) -> RunResult:
        """Claim, build and send. A finished run is done again only if its status is in `redo`."""
        # With nobody to send to, the person at the terminal is the reader, and wants the answer now.
        work = _ReportWork(self, request, worker, patient=patient and self.report.has_recipients)

        def attempt_once(again: bool) -> Attempt:
            return attempt(self, request.claim, work, redo=() if again else redo, retries=work.patient)

        last = run_to_end(self.project, attempt_once, wait=wait)
        flush_outbox(self.project, wait=wait and patient)
        prune(self.project)
        run, output = last.run, work.output
        if not run:
            return RunResult("busy", request.period)
        if run.status not in COMPLETE:
            return RunResult(run.status, request.period, problems=(run.detail,))
        with self.project.state.connect() as connection:
            unsent = [describe_unsent(m) for m in messages_of(connection, run.job, run.period) if m.status != "sent"]
        is_repeat = not last.worked or (run.status == "done" and not output.routing.drafts)
        return RunResult.of("repeat" if is_repeat else run.status, request.period, output, unsent)


def _check_writable(folder: Path) -> None:
    """Checked before the claim, so that a mistyped folder is not recorded as a failed run or reported to the owner."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"--out {folder} is not a folder that can be written to: {error.strerror}.") from None


def _period_of(project: Project, name: str, as_of: date | None) -> tuple[Period, datetime | None]:
    """The period to cover and, if the run is backdated, where its data ends."""
    grain, calendar = project.config.report(name).period, project.settings.calendar
    yesterday = project.yesterday()
    if as_of and as_of > yesterday:
        raise InputError(f"{as_of} is not over yet in {project.settings.timezone}. Use --as-of {yesterday} or earlier.")
    if as_of and as_of.year < 1900:
        raise InputError(f"--as-of {as_of} is too long ago. Check the year.")
    if as_of and (as_of < yesterday or grain == "hour"):
        end = midnight(as_of + timedelta(days=1))
        return calendar.last_complete(end, grain), end
    return project.last_complete(now(), grain), None


@dataclass
class _ReportWork:
    """One attempt at building a report. `output` keeps the latest attempt's output."""

    job: ReportJob
    request: ReportRequest
    worker: Worker | None
    patient: bool
    """Whether to wait for late data and to retry failures."""
    output: ReportOutput = field(default_factory=ReportOutput)

    def __call__(self, run: Run) -> Outcome:
        project, service, period = self.job.project, self.job.project.settings.service, self.request.period
        # An hourly report must go out before the next one takes its place.
        patience = min(timedelta(minutes=service.late_data_minutes), (period.end - period.start) / 2)
        deadline = run.due_at + patience
        request = replace(self.request, late=run.late, may_wait=self.patient and self.request.live and now() < deadline)
        worker, limit = self.worker, service.run_timeout_seconds
        output = self.output = worker.call(limit, _build, project, request) if worker else _build(project, request)
        if output.late_metrics:
            retry_at = min(deadline, now() + patience / _LATE_DATA_POLLS)
            late = ", ".join(output.late_metrics)
            return Outcome("waiting", f"Data is late for {late}. Waiting until {deadline:%H:%M} UTC at most.", retry_at)
        with project.state.connect() as connection:
            has_messages = output.routing.drafts or messages_of(connection, run.job, run.period)
        status: RunStatus = "done" if has_messages else "quiet" if self.job.report.has_recipients else "written"
        return Outcome(status, " ".join(output.problems), store=self._store)

    def _store(self, connection: Connection) -> None:
        settings, output = self.job.project.settings, self.output
        store_messages(connection, self.job.project, self.request, output)
        if output.overdue:
            advice = "Check the load. If these days were closed, declare them under [[events]] with closed = true."
            tell_owner(connection, settings, "data is overdue", "\n".join(output.overdue), advice)
        if output.problems and settings.owner.has_recipients:
            tell_owner(connection, settings, f"{self.job.label} is incomplete", "\n".join(output.problems))


def store_messages(connection: Connection, project: Project, request: ReportRequest, output: ReportOutput) -> None:
    """Queue a run's messages, and record what they tell."""
    withdraw_messages(connection, output.routing.replaced)
    enqueue(connection, request.report, request.claim, output.routing.drafts, project.settings.service.message_lifetime)
    record_announcements(connection, output.routing.announcements)
    # A report that nobody receives has told nobody, so its first real run still announces what is open.
    if output.cursor and project.config.report(request.report).has_recipients:
        move_cursor(connection, output.cursor)


def _build(project: Project, request: ReportRequest) -> ReportOutput:
    """Imports on the call, so that a process which hands the work to a worker stays small."""
    from daybreak.reporting.build import build

    with project.state.connect() as connection:
        is_new = not messages_of(connection, request.report, request.claim)
    if request.live and is_new:
        forget_future(project)
    return build(project, request)
