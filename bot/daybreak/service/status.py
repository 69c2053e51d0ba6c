"""The status in words, for the command line and for Slack."""

from collections import Counter
from collections.abc import Collection
from datetime import datetime

from daybreak.catalog.metrics import metrics_of
from daybreak.core.secrets import redact
from daybreak.delivery.dispatch import describe_unsent
from daybreak.jobs.status import status
from daybreak.project import Project
from daybreak.render.templating import Words
from daybreak.render.typography import one_line
from daybreak.state.outbox import Message
from daybreak.state.runs import Run

Sections = dict[str, list[str]]

_RUN_WORDS = {"done": "made", "quiet": "all well", "waiting": "waiting for data", "retrying": "to be retried"}


def status_sections(project: Project, runs: int, *, with_incidents: bool = True) -> Sections:
    found, metrics = status(project, runs), metrics_of(project.settings)
    causes = Counter(f"{message.job}: {describe_unsent(message)}" for message in found.unsent)
    sections = {
        "Overdue": found.overdue,
        "Runs": [f"{_run(project, run, messages)} {run.detail}" for run, messages in found.runs.items()]
        or ["None yet."],
        "Not delivered": [cause + f" ({count} messages)" * (count > 1) for cause, count in causes.items()],
    }
    if with_incidents:
        say = Words(project.settings.style, metrics)
        sections["Open incidents"] = [say.incident(i) for i in found.incidents if i.metric in metrics] or ["None."]
        sections["Muted"] = [say.mute(mute) for mute in found.mutes]
    sections["Next runs"] = [_next(job, time) for job, time in found.next_runs.items()] or ["Nothing has a schedule."]
    return {title: [one_line(redact(line)) for line in lines] for title, lines in sections.items() if lines}


def report_status(project: Project, reports: Collection[str], channel: str) -> Sections:
    """What one channel may know: its own reports and its own deliveries, without the causes of failures."""
    found = status(project, runs=1)
    own = {run: [m for m in messages if m.recipient == channel] for run, messages in found.runs.items()}
    coming = [_next(job, time) for job, time in found.next_runs.items() if job in reports]
    return {
        "Runs": [_run(project, run, messages) for run, messages in own.items() if run.job in reports] or ["None yet."],
        "Next runs": coming or ["Nothing has a schedule."],
    }


def _run(project: Project, run: Run, messages: list[Message]) -> str:
    state = _RUN_WORDS.get(run.status, run.status) + ", late" * run.late
    sent = sum(message.status == "sent" for message in messages)
    deliveries = f" Delivered {sent} of {len(messages)}." if messages else ""
    return f"{run.job} for {run.period}: {state} ({project.local(run.updated_at):%Y-%m-%d %H:%M}).{deliveries}"


def _next(job: str, time: datetime) -> str:
    return f"{job}: {time:%a %Y-%m-%d %H:%M %Z}"
