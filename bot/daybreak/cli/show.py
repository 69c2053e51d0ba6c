"""`daybreak show`."""

from datetime import date
from pathlib import Path
from typing import Annotated

import typer

from daybreak.cli import options
from daybreak.core.period import Grain


def show(
    metric: Annotated[str, typer.Argument(metavar="METRIC", help="A metric's name.")],
    start: Annotated[date | None, options.day_option("--from", "Only periods that begin on or after this day.")] = None,
    end: Annotated[date | None, options.day_option("--to", "Only periods that begin on or before this day.")] = None,
    grain: Annotated[Grain | None, typer.Option("--grain", help="Roll up to complete periods of this.")] = None,
    by: options.By = None,
    as_of: options.AsOf = None,
    config: options.ProjectFile = Path("config.toml"),
    format: options.Format = "table",
) -> None:
    """Print a metric's actual values, by period and segment."""
    from daybreak.analyses.show import show
    from daybreak.cli import output

    output.print_table(show(metric, start=start, end=end, grain=grain, by=by or (), as_of=as_of, config=config), format)
