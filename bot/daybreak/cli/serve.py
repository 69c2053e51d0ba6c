"""`daybreak serve`, `status` and `resend`."""

from pathlib import Path
from typing import Annotated

import typer

from daybreak.cli import options
from daybreak.core.errors import DaybreakError


def serve(config: options.ProjectFile = Path("config.toml")) -> None:
    """Send each report on its schedule and answer Slack commands, until stopped."""
    from daybreak.service.logs import log_as_json
    from daybreak.service.serve import serve

    log_as_json()
    serve(config)


def status(
    config: options.ProjectFile = Path("config.toml"),
    runs: Annotated[int, typer.Option("--runs", min=1, metavar="N", help="How many runs of each report to show.")] = 3,
) -> None:
    """Show recent runs, deliveries, open incidents and the next runs."""
    from daybreak.project import Project
    from daybreak.service.status import status_sections

    for title, lines in status_sections(Project.open(config), runs=runs).items():
        print(title, *(f"  {line}" for line in lines), "", sep="\n")


def resend(
    report: Annotated[str | None, typer.Argument(metavar="[REPORT]", help="One report. The default is all.")] = None,
    config: options.ProjectFile = Path("config.toml"),
    days: Annotated[
        int, typer.Option("--days", min=0, max=3650, metavar="N", help="How far back to go beyond the latest period.")
    ] = 2,
) -> None:
    """Send the messages that failed, and redo a report whose latest run failed."""
    from daybreak.jobs.resend import resend
    from daybreak.jobs.worker import Worker
    from daybreak.project import Project
    from daybreak.service.logs import log_plainly

    log_plainly()
    with Worker(log_plainly) as worker:
        resent = resend(Project.open(config), worker, report, days)
    if resent.runs or resent.messages or resent.problems:
        print(f"Runs redone: {resent.runs}. Messages delivered: {resent.messages}.")
    else:
        print("There is nothing to send again.")
    if resent.problems:
        raise DaybreakError("\n".join(resent.problems))
