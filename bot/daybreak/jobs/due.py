"""Compares the schedules with the record of runs, which is how a restart forgets nothing."""

from datetime import datetime, timedelta

from daybreak.core.period import Period
from daybreak.jobs.claims import RETRAINING, Attempt, Finish, attempt
from daybreak.jobs.run import ReportJob
from daybreak.jobs.schedule import Schedule, periods_due, schedules
from daybreak.jobs.worker import Worker
from daybreak.project import Project, now
from daybreak.reporting.order import Order
from daybreak.state.outbox import messages_of
from daybreak.state.runs import COMPLETE, Run, advance_schedule, claim_of, find_run, scheduled_since, skip_runs


def run_due(project: Project, schedule: Schedule, worker: Worker) -> None:
    """Attempt the job's latest period if it is owed, and record older ones as skipped."""
    due = _owed(project, schedule)
    if not due:
        return
    *missed, (period, due_at) = due.items()
    with project.state.begin() as connection:
        if missed:
            reason = f"Missed, and replaced by the run for {period.key}."
            skip_runs(
                connection,
                [Run(schedule.job, claim_of(old), "skipped", at, now(), detail=reason) for old, at in missed],
            )
            advance_schedule(connection, schedule.job, due_at - timedelta(seconds=1))
        run = find_run(connection, schedule.job, claim_of(period))
    if run and not run.is_owed(due_at, now()):
        return
    if schedule.job == RETRAINING:
        attempt_retraining(project, claim_of(period), worker, due_at=due_at)
    else:
        ReportJob(project, Order(schedule.job, period), worker).attempt(due_at=due_at)


def _owed(project: Project, schedule: Schedule) -> dict[Period, datetime]:
    """A job owes nothing from before it was first served, so a new install does not send last month's report."""
    with project.state.begin() as connection:
        since = scheduled_since(connection, schedule.job)
        if not since:
            advance_schedule(connection, schedule.job, now())
    return periods_due(project, schedule, since, now()) if since else {}


def attempt_retraining(project: Project, period: str, worker: Worker, due_at: datetime | None = None) -> Attempt:
    """Without `due_at` a person is asking, so a failed one is redone, and tried just once."""

    def work(_: Run) -> Finish:
        worker.call(project.settings.service.retrain_timeout_seconds, _retrain, project)
        return Finish("written")

    return attempt(project, RETRAINING, period, work, due_at=due_at, redo=["failed"], retries=bool(due_at))


def _retrain(project: Project) -> None:
    from daybreak.analyses.repeat.scheduled import retrain

    retrain(project)


def overdue(project: Project) -> list[str]:
    """A sentence for each scheduled report that has failed, or has reached nobody in the time that it may take."""
    service, found = project.settings.service, []
    allowed = timedelta(minutes=service.late_data_minutes, seconds=service.run_timeout_seconds)
    with project.state.connect() as connection:
        for schedule in schedules(project):
            since = scheduled_since(connection, schedule.job)
            if not since or schedule.job == RETRAINING:
                continue
            for period, due_at in periods_due(project, schedule, since, now()).items():
                run = find_run(connection, schedule.job, claim_of(period))
                states = {message.status for message in messages_of(connection, schedule.job, claim_of(period))}
                arrived = run and run.status in COMPLETE and (not states or "sent" in states)
                hopeless = (run and run.status == "failed") or states == {"failed"}
                if hopeless or (not arrived and now() > due_at + allowed):
                    found.append(f"{schedule.job} for {period.key} was due at {due_at:%Y-%m-%d %H:%M} UTC.")
    return found
