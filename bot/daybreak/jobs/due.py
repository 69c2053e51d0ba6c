"""The project's jobs, and what each owes. That comes from the record of runs, so a restart forgets nothing."""

from datetime import datetime, timedelta
from itertools import islice
from zoneinfo import ZoneInfo

from sqlalchemy import Connection

from daybreak.core.period import Period
from daybreak.jobs.claims import Job
from daybreak.jobs.retraining import RetrainingJob
from daybreak.jobs.run import ReportJob
from daybreak.jobs.schedule import periods_due
from daybreak.jobs.worker import Worker
from daybreak.project import Project, now
from daybreak.state.outbox import messages_of
from daybreak.state.runs import COMPLETE, Run, advance_schedule, claim_of, find_run, save_run, scheduled_since

JOB_TYPES: list[type[Job]] = [ReportJob, RetrainingJob]


def jobs_of(project: Project) -> list[Job]:
    return [job for job_type in JOB_TYPES for job in job_type.configured(project)]


def next_runs(project: Project, count: int = 1) -> dict[str, list[datetime]]:
    """The coming times of each scheduled job, in its schedule's zone."""
    return {
        job.name: [time.astimezone(ZoneInfo(schedule.zone)) for time in islice(schedule.times_after(now()), count)]
        for job in jobs_of(project)
        if (schedule := job.schedule)
    }


def run_due(job: Job, worker: Worker) -> None:
    """Attempt the job's latest period if it is owed, and record older ones as skipped."""
    if not job.schedule:
        return
    with job.project.state.begin() as connection:
        since = scheduled_since(connection, job.name)
        if not since:  # nothing is owed from before now, so a new install does not send last month's report
            advance_schedule(connection, job.name, now())
            return
    due = periods_due(job.project, job.schedule, since, now())
    if not due:
        return
    *missed, (period, due_at) = due.items()
    with job.project.state.begin() as connection:
        if missed:
            reason = f"Missed, and replaced by the run for {period.key}."
            for old, old_due_at in missed:
                skipped = Run(job.name, claim_of(old), "skipped", old_due_at, now(), detail=reason)
                save_run(connection, skipped, keep_finished=True)
            advance_schedule(connection, job.name, due_at - timedelta(seconds=1))
        run = find_run(connection, job.name, claim_of(period))
    if not run or run.is_owed(due_at, now()):
        job.run_scheduled(period, due_at, worker)


def owed_run(job: Job) -> Run | None:
    """The run of the latest period that the schedule has called for, if nothing has finished it."""
    with job.project.state.connect() as connection:
        if not (due := _called_for(connection, job)):
            return None
        period, due_at = due.popitem()
        run = find_run(connection, job.name, claim_of(period))
    if run is None:
        return Run(job.name, claim_of(period), "failed", due_at, now())
    return run if run.status == "retrying" else None


def overdue(project: Project) -> list[str]:
    """A sentence for each scheduled report that has failed, or has reached nobody in the time that it may take."""
    service, found = project.settings.service, []
    allowed = timedelta(minutes=service.late_data_minutes, seconds=service.run_timeout_seconds)
    with project.state.connect() as connection:
        for job in (job for job in jobs_of(project) if job.affects_health):
            for period, due_at in _called_for(connection, job).items():
                run = find_run(connection, job.name, claim_of(period))
                states = {message.status for message in messages_of(connection, job.name, claim_of(period))}
                arrived = run and run.status in COMPLETE and (not states or "sent" in states)
                is_retried_slowly = run and run.status not in COMPLETE and run.attempts >= service.run_attempts
                has_failed = is_retried_slowly or (run and run.status == "failed")
                hopeless = has_failed or states == {"failed"}
                if hopeless or (not arrived and now() > due_at + allowed):
                    found.append(f"{job.name} for {period.key} was due at {due_at:%Y-%m-%d %H:%M} UTC.")
    return found


def _called_for(connection: Connection, job: Job) -> dict[Period, datetime]:
    """The periods that have come due and that the schedule has not moved past, each with its time."""
    since = scheduled_since(connection, job.name)
    return periods_due(job.project, job.schedule, since, now()) if since and job.schedule else {}
