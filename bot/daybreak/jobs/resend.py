"""Tries again what failed."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import Connection

from daybreak.core.period import Period
from daybreak.delivery.recipients import named_recipients
from daybreak.jobs.claims import RETRAINING
from daybreak.jobs.due import attempt_retraining
from daybreak.jobs.run import run_order, run_to_end
from daybreak.jobs.sending import describe_unsent, flush_outbox
from daybreak.jobs.worker import Worker
from daybreak.project import Project, now
from daybreak.reporting.order import Order
from daybreak.state.announcements import withdraw_messages
from daybreak.state.outbox import messages_by_key, pending_messages, revive_failed, unsent_messages
from daybreak.state.runs import COMPLETE, Run, latest_periods, period_key, recent_runs


@dataclass(frozen=True)
class Resent:
    runs: int
    messages: int
    problems: tuple[str, ...]


def resend(project: Project, worker: Worker, report: str | None = None, days: int = 2) -> Resent:
    """Send the messages that failed in the last `days` or in a report's latest period, and redo a failed latest run.

    If a recipient that was not reached has since been replaced, the latest report goes to those who lack it.
    Older messages are left, so that fixing a channel does not flood it with stale reports.
    """
    if report:
        project.config.report(report)
    jobs = [report] if report else [*project.config.reports, *[RETRAINING] * bool(project.settings.repeat)]
    with project.state.begin() as connection:
        misdirected = _withdraw_misdirected(project, connection, jobs)
        revive_failed(connection, jobs, now() - timedelta(days=days), project.settings.service.message_lifetime)
        queued = [message.key for message in pending_messages(connection) if message.job in jobs]
        latest = latest_periods(connection)
        again = [run for run in (*recent_runs(connection, 1), *latest) if run.status == "failed" and run.job in jobs]
        again += [run for run in latest if (run.job, run.period) in misdirected]
    flush_outbox(project, wait=True)
    with project.state.connect() as connection:
        unsent = [message for message in messages_by_key(connection, queued) if message.status != "sent"]
    redone = [_redo(project, run, worker) for run in dict.fromkeys(again)]
    problems = [*map(describe_unsent, unsent), *(problem for _, problems in redone for problem in problems)]
    return Resent(sum(ok for ok, _ in redone), len(queued) - len(unsent), tuple(dict.fromkeys(problems)))


def _withdraw_misdirected(project: Project, connection: Connection, jobs: Collection[str]) -> set[tuple[str, str]]:
    """Drop the unsent messages to former recipients, and return the reports and periods that had any."""
    current = {name: named_recipients(report) for name, report in project.config.reports.items() if name in jobs}
    unsent = [m for m in unsent_messages(connection) if m.job in current and m.is_withdrawable]
    misdirected = [message for message in unsent if message.recipient not in current[message.job]]
    withdraw_messages(connection, [message.key for message in misdirected])
    return {(message.job, message.period) for message in misdirected}


def _redo(project: Project, run: Run, worker: Worker) -> tuple[bool, tuple[str, ...]]:
    """Whether it worked, and what went wrong."""
    if run.job == RETRAINING:
        redone = run_to_end(project, lambda _: attempt_retraining(project, run.period, worker), wait=True).run
        return (True, ()) if redone and redone.status in COMPLETE else (False, (redone.detail if redone else "",))
    grain, week_start = project.config.report(run.job).period, project.settings.calendar.week_start
    period = Period.containing(datetime.fromisoformat(period_key(run.period)), grain, week_start)
    order = Order(run.job, period, end=None if period == project.last_complete(now(), grain) else period.end)
    result = run_order(project, order, worker, redo=[run.status], patient=run.status == "failed", wait=True)
    return result.status in COMPLETE, result.problems
