"""Retrains the repeat-buyer model on its schedule."""

from datetime import datetime

from daybreak.core.period import Period
from daybreak.jobs.claims import Attempt, Job, Outcome, attempt, run_to_end
from daybreak.jobs.schedule import Schedule
from daybreak.jobs.worker import Worker
from daybreak.project import Project
from daybreak.state.runs import COMPLETE, Run, claim_of


class RetrainingJob(Job):
    queue = "retraining"  # it may take hours, and no report should wait for it
    affects_health = False
    name, label = "(retraining)", "retraining the repeat-buyer model"

    def __init__(self, project: Project, cron: str) -> None:
        self.project, self.schedule = project, Schedule(cron, project.settings.timezone, "day")

    @classmethod
    def configured(cls, project: Project) -> list[Job]:
        return [cls(project, project.settings.repeat.schedule)] if project.settings.repeat else []

    def run_scheduled(self, period: Period, due_at: datetime, worker: Worker) -> None:
        self._attempt(claim_of(period), worker, due_at)

    def redo(self, run: Run, worker: Worker) -> tuple[bool, tuple[str, ...]]:
        redone = run_to_end(self.project, lambda _: self._attempt(run.period, worker, None), wait=True).run or run
        return (True, ()) if redone.status in COMPLETE else (False, (redone.detail,))

    def _attempt(self, claim: str, worker: Worker, due_at: datetime | None) -> Attempt:
        def work(_: Run) -> Outcome:
            worker.call(self.project.settings.service.retrain_timeout_seconds, _retrain, self.project)
            return Outcome("written")

        return attempt(self, claim, work, due_at=due_at, redo=["failed"], retries=bool(due_at))


def _retrain(project: Project) -> None:
    from daybreak.analyses.repeat.scheduled import retrain

    retrain(project)
