"""`daybreak check`."""

from pathlib import Path
from typing import Annotated

import typer

from daybreak.cli import options
from daybreak.core.errors import DaybreakError


def check(
    config: options.ProjectFile = Path("config.toml"),
    show_sql: Annotated[bool, typer.Option("--show-sql", help="Print each query with a week of its values.")] = False,
    send_test: Annotated[
        bool, typer.Option("--send-test", help="Also send a sample digest, marked as a test, to every recipient.")
    ] = False,
    as_of: options.AsOf = None,
) -> None:
    """Test the config, queries and channels, and list the definitions and next runs. It sends no report."""
    from daybreak.cli.output import print_table
    from daybreak.jobs.check import check_project
    from daybreak.project import Project

    checkup = check_project(Project.open(config), as_of, send_test=send_test)
    for finding in checkup.findings:
        print(f"{finding.outcome.upper():<6}  {finding.subject}: {finding.detail}")
    for source in checkup.sources if show_sql else ():
        print(f"\n-- {source.name}", *(f"{query};" for query in source.queries), sep="\n\n", end="\n\n")
        if len(source.last_week):
            print_table(source.last_week, "table")
    print("\nDefinitions", *(f"  {subject}: {rule}" for subject, rule in checkup.definitions.items()), sep="\n")
    print("\nNext runs" if checkup.next_runs else "\nNo report has a schedule.")
    for job, times in checkup.next_runs.items():
        print(f"  {job}: {', '.join(f'{time:%a %Y-%m-%d %H:%M %Z}' for time in times)}")
    if failed := [finding.subject for finding in checkup.findings if not finding.ok]:
        raise DaybreakError(f"These checks failed: {', '.join(failed)}.")
