"""Tries again what failed."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import Connection

from daybreak.delivery.channels import channels_by_recipient
from daybreak.delivery.dispatch import describe_unsent, flush_outbox
from daybreak.jobs.due import jobs_of, owed_run
from daybreak.jobs.readiness import ready_to_run
from daybreak.jobs.worker import Worker
from daybreak.project import Project, now
from daybreak.state.announcements import withdraw_messages
from daybreak.state.outbox import messages_by_key, pending_messages, revive_failed, unsent_messages
from daybreak.state.runs import latest_periods, recent_runs


@dataclass(frozen=True)
class Resent:
    runs: int
    messages: int
    problems: tuple[str, ...]


def resend(project: Project, worker: Worker, report: str | None = None, days: int = 2) -> Resent:
    """Send the messages that failed in the last `days` or in a report's latest period, and redo a failed latest run.

    If a recipient that was not reached has since been replaced, the latest report goes to those who lack it.
    So does one that is due and has not run, or that ran in the last `days` while it had no recipients.
    Older messages are left, so that fixing a channel does not flood it with stale reports.
    """
    with ready_to_run(project):
        return _resend(project, worker, report, now() - timedelta(days=days))


def _resend(project: Project, worker: Worker, report: str | None, since: datetime) -> Resent:
    if report:
        project.config.report(report)
    jobs = {job.name: job for job in jobs_of(project) if not report or job.name == report}
    with project.state.begin() as connection:
        misdirected = _withdraw_misdirected(project, connection, jobs)
        revive_failed(connection, list(jobs), since, project.settings.service.message_lifetime)
        queued = [message.key for message in pending_messages(connection) if message.job in jobs]
        latest = latest_periods(connection)
        again = [run for run in (*recent_runs(connection, 1), *latest) if run.status == "failed" and run.job in jobs]
        again += [run for run in latest if (run.job, run.period) in misdirected]
    addressed = [name for name, each in project.config.reports.items() if name in jobs and each.has_recipients]
    again += [run for run in latest if run.job in addressed and run.status == "written" and run.updated_at >= since]
    again += [run for name in addressed if (run := owed_run(jobs[name]))]
    flush_outbox(project, wait=True)
    with project.state.connect() as connection:
        unsent = [message for message in messages_by_key(connection, queued) if message.status != "sent"]
    redone = [jobs[run.job].redo(run, worker) for run in dict.fromkeys(again)]
    problems = [*map(describe_unsent, unsent), *(problem for _, problems in redone for problem in problems)]
    return Resent(sum(ok for ok, _ in redone), len(queued) - len(unsent), tuple(dict.fromkeys(problems)))


def _withdraw_misdirected(project: Project, connection: Connection, jobs: Collection[str]) -> set[tuple[str, str]]:
    """Drop the unsent messages to former recipients, and return the reports and periods that had any."""
    current = {name: channels_by_recipient(report) for name, report in project.config.reports.items() if name in jobs}
    unsent = [m for m in unsent_messages(connection) if m.job in current and m.is_withdrawable]
    misdirected = [message for message in unsent if message.recipient not in current[message.job]]
    withdraw_messages(connection, [message.key for message in misdirected])
    return {(message.job, message.period) for message in misdirected}
