"""`daybreak demo`."""

from pathlib import Path
from typing import Annotated

import typer


def demo(
    out: Annotated[Path, typer.Option("--out", metavar="DIR", help="Where to build it.")] = Path("daybreak-demo"),
) -> None:
    """Build a simulated warehouse and write its reports. It needs no account."""
    from daybreak.cli.output import note
    from daybreak.core.errors import DaybreakError
    from daybreak.demo.project import write_demo
    from daybreak.jobs.run import run_report
    from daybreak.project import Project, now

    note("Simulating a shop, then forecasting it.")
    config = write_demo(out, now())
    project = Project.open(config)
    results = {name: run_report(project, name) for name in ("daily", "weekly", "monthly", "campaign")}
    if problems := [problem for result in results.values() for problem in result.problems]:
        raise DaybreakError("\n".join(problems))
    print(results["daily"].text)
    print("\nThe reports, all on simulated data:")
    for result in results.values():
        print(*(f"  {path}" for path in result.files if path.suffix != ".json"), sep="\n")
    print(f"\nNext, try: daybreak explain revenue --config {config}")
