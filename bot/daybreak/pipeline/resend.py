"""Tries again what failed."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from daybreak.core.period import Period
from daybreak.pipeline.claims import RETRAINING
from daybreak.pipeline.due import attempt_retraining
from daybreak.pipeline.isolation import Worker
from daybreak.pipeline.project import Project, now
from daybreak.pipeline.run import run_report, run_to_end
from daybreak.pipeline.sending import describe_unsent, flush_outbox
from daybreak.state.outbox import messages_by_key, pending_messages, revive_failed
from daybreak.state.runs import COMPLETE, Run, recent_runs


@dataclass(frozen=True)
class Resent:
    runs: int
    messages: int
    problems: tuple[str, ...]


def resend(project: Project, worker: Worker, report: str | None = None, days: int = 2) -> Resent:
    """Send the messages that failed in the last `days` or in a report's latest period, and redo a failed latest run.

    Older messages are left, so that fixing a channel does not flood it with stale reports.
    """
    if report:
        project.config.report(report)
    jobs = [report] if report else [*project.config.reports, *[RETRAINING] * bool(project.settings.repeat)]
    with project.state.begin() as connection:
        revive_failed(connection, jobs, now() - timedelta(days=days), project.settings.service.message_lifetime)
        queued = [message.key for message in pending_messages(connection) if message.job in jobs]
        failed = [run for run in recent_runs(connection, 1) if run.status == "failed" and run.job in jobs]
    flush_outbox(project, wait=True)
    with project.state.connect() as connection:
        unsent = [message for message in messages_by_key(connection, queued) if message.status != "sent"]
    redone = [_redo(project, run, worker) for run in failed]
    problems = [*map(describe_unsent, unsent), *(problem for _, problems in redone for problem in problems)]
    return Resent(sum(ok for ok, _ in redone), len(queued) - len(unsent), tuple(dict.fromkeys(problems)))


def _redo(project: Project, run: Run, worker: Worker) -> tuple[bool, tuple[str, ...]]:
    """Whether it worked, and what went wrong."""
    if run.job == RETRAINING:
        redone = run_to_end(project, lambda _: attempt_retraining(project, run.period, worker), wait=True).run
        return (True, ()) if redone and redone.status in COMPLETE else (False, (redone.detail if redone else "",))
    grain, week_start = project.config.report(run.job).period, project.settings.calendar.week_start
    period = Period.containing(datetime.fromisoformat(run.period), grain, week_start)
    is_current = grain == "hour" or period == Period.last_complete(project.local(now()), grain, week_start)
    result = run_report(project, run.job, as_of=None if is_current else period.last_day, worker=worker)
    return result.status in COMPLETE, result.problems
