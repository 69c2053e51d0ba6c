"""`daybreak replay`."""

import sys
from datetime import date
from pathlib import Path
from typing import Annotated

import typer

from daybreak.cli import options


def replay(
    report: Annotated[str, typer.Argument(metavar="REPORT", help="The name of a file in reports/, without .toml.")],
    first: Annotated[date, options.day_option("--from", "The first morning.")],
    last: Annotated[date, options.day_option("--to", "The last morning.")],
    against: Annotated[
        Path | None, typer.Option("--against", metavar="FILE", help="Another config: show what it would change.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option("--out", metavar="FILE", help="The page. By default it is in the output folder.")
    ] = None,
    config: options.ProjectFile = Path("config.toml"),
) -> None:
    """Run a report over past mornings and print its alerts. Nothing is sent, and the state is not touched."""
    from daybreak.jobs import replay as replaying
    from daybreak.project import Project
    from daybreak.render.pages import save_page

    project, other = Project.open(config), against and Project.open(against)
    if other:
        other.config.report(report)  # a mistake is named before the long part
    page, mornings = out or project.folder() / f"replay-{report}.html", []
    for morning in replaying.replay(project.config, report, first, last):
        mornings.append(morning)
        for alert in morning.alerts:
            print(f"{morning.at:%Y-%m-%d %H:%M}  {alert.text}", flush=True)
    print(f"Runs: {len(mornings)}. Alerts: {sum(len(morning.alerts) for morning in mornings)}. Nothing was sent.")
    differences = []
    if other:
        differences = replaying.compare(mornings, list(replaying.replay(other.config, report, first, last)))
        print(f"\nWith {against}, runs that differ: {len(differences)}.")
    for each in differences:
        lines = [*(f"- {alert.text}" for alert in each.lost), *(f"+ {alert.text}" for alert in each.gained)]
        before, after = (side.verdict if side else "no run" for side in (each.own, each.other))
        for line in [f"{before} becomes {after}"] * (before != after) + lines:
            print(f"{each.at:%Y-%m-%d %H:%M}  {line}")
    context = {"report": report, "mornings": mornings, "against": against and against.name, "differences": differences}
    save_page("replay.html", page, project.settings.style, project=project.settings.name, **context)
    print(f"Wrote {page}", file=sys.stderr)
