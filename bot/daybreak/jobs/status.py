"""What has run, what has not arrived, what is open and what comes next."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from daybreak.alerting.feedback import active_mutes, list_incidents
from daybreak.anomalies.incident import Incident, Mute
from daybreak.jobs.due import next_runs, overdue
from daybreak.project import Project
from daybreak.state.outbox import Message, messages_of, unsent_messages
from daybreak.state.runs import Run, recent_runs


@dataclass(frozen=True)
class Status:
    runs: Mapping[Run, list[Message]]
    """The latest runs of each job, each with its messages."""
    unsent: list[Message]
    overdue: list[str]
    incidents: tuple[Incident, ...]
    mutes: tuple[Mute, ...]
    next_runs: Mapping[str, datetime]


def status(project: Project, runs: int = 3) -> Status:
    """The latest `runs` of each report with their deliveries, open incidents, mutes and the next scheduled times."""
    with project.state.connect() as connection:
        recent = {run: messages_of(connection, run.job, run.period) for run in recent_runs(connection, runs)}
        unsent = unsent_messages(connection)
    coming = {job: times[0] for job, times in next_runs(project).items()}
    return Status(recent, unsent, overdue(project), list_incidents(project), active_mutes(project), coming)
