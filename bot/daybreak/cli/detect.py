"""`daybreak detect`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from daybreak.cli import options
from daybreak.core.metric import Direction

if TYPE_CHECKING:
    import pandas as pd

Sensitivity = Annotated[
    float | None,
    typer.Option(
        "--sensitivity",
        metavar="N",
        help="False incidents a year on quiet data: for each series of a file, or in place of the project's setting.",
    ),
]
Good = Annotated[Direction | None, typer.Option("--good", help="Which direction is good news. The default is up.")]
MinChange = Annotated[
    float | None, typer.Option("--min-change", metavar="SHARE", help="The smallest gap worth an alert: 0.05 is 5%.")
]
Below = Annotated[float | None, typer.Option("--alert-below", metavar="VALUE", help="Always alert below this.")]
Above = Annotated[float | None, typer.Option("--alert-above", metavar="VALUE", help="Always alert above this.")]


@options.reads_metric
def detect(
    data: options.Data,
    reading: options.ReadOptions,
    total: options.Total = False,
    sensitivity: Sensitivity = None,
    good: Good = None,
    min_change: MinChange = None,
    alert_below: Below = None,
    alert_above: Above = None,
    plot: options.Plot = None,
    format: options.Format = "table",
) -> None:
    """Replay history and show when Daybreak would have alerted.

    The table lists the dates that alert. CSV and JSON list every date.
    """
    from daybreak.analyses.detect import Rules, detections
    from daybreak.analyses.inputs import open_input
    from daybreak.cli import output

    rules = Rules(sensitivity, good, min_change, alert_below, alert_above)
    source = open_input(data, **reading)
    incidents, series = 0, 0

    def tables() -> Iterator["pd.DataFrame"]:
        nonlocal incidents, series
        for part in detections(source, rules, total, plot):
            incidents, series = incidents + len(part.incidents), series + len(part.panel.segments)
            progress(series, max(source.count, series))
            if format != "table":
                yield part.table
            elif part.incidents:
                yield part.table[part.table["alert"]].drop(columns=["unusual", "reason"])

    with output.progress("Replaying") as progress:
        output.print_table(tables(), format)
    output.note(f"{incidents:,} incident{'s' * (incidents != 1)} in {series:,} series.")
