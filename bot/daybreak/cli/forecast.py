"""`daybreak forecast`, `backtest` and `diagnose`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from daybreak.cli import options
from daybreak.core.errors import InputError

SumOver = Annotated[
    Literal["week", "month", "horizon"] | None,
    typer.Option("--sum-over", help="Print each period's total, with its own band, instead of each day."),
]
WhatIf = Annotated[
    list[str] | None,
    typer.Option("--what-if", metavar="DRIVER=CHANGE", help="Change a driver's future: spend=-20%, +500 or 0."),
]
Coefficients = Annotated[bool, typer.Option("--coefficients", help="Print what --model learnt instead of a forecast.")]
Models = Annotated[
    list[str] | None,
    typer.Option("--model", "--models", metavar="A,B", help="The models to test. The default is all but chronos."),
]
Folds = Annotated[int, typer.Option("--folds", min=1, metavar="N", help="How many past origins to forecast from.")]
Out = Annotated[Path, typer.Option("--out", metavar="FILE", help="Where to write the page, as HTML or PDF.")]


@options.reads_metric
def forecast(
    data: options.Data,
    reading: options.ReadOptions,
    horizon: options.Horizon = None,
    model: options.Model = None,
    total: options.Total = False,
    sum_over: SumOver = None,
    what_if: WhatIf = None,
    coefficients: Coefficients = False,
    plot: options.Plot = None,
    format: options.Format = "table",
) -> None:
    """Forecast a metric, or each series of a file, with 80% and 95% bands."""
    from daybreak.analyses import forecast as ahead
    from daybreak.analyses.inputs import open_input
    from daybreak.cli import output

    if coefficients and (not model or total or sum_over or plot or what_if):
        raise InputError("--coefficients needs --model, and does not go with --total, --sum-over, --what-if or --plot.")
    with output.progress("Forecasting") as progress:
        if coefficients and model:
            tables = ahead.coefficients(data, model=model, progress=progress, **reading)
        else:
            source, changes = open_input(data, **reading), options.pairs("--what-if", what_if)
            tables = ahead.forecast_tables(source, horizon, model, total, sum_over, plot, progress, changes)
        output.print_table(tables, format)


@options.reads_metric
def backtest(
    data: options.Data,
    reading: options.ReadOptions,
    models: Models = None,
    horizon: options.Horizon = None,
    folds: Folds = 5,
    format: options.Format = "table",
) -> None:
    """Rank the models by how well they would have forecast the recent past."""
    from daybreak.analyses.backtest import backtest
    from daybreak.cli import output

    with output.progress("Testing models") as progress:
        board = backtest(data, models=models or (), horizon=horizon, folds=folds, progress=progress, **reading)
    output.print_table(board, format)


@options.reads_metric
def diagnose(
    data: options.Data,
    reading: options.ReadOptions,
    out: Out = Path("diagnose.html"),
    format: options.Format = "table",
) -> None:
    """Write a page on a series' trend, season and stationarity, and print its findings."""
    from daybreak.analyses.diagnose import diagnose
    from daybreak.cli import output

    output.print_table(diagnose(data, out=out, **reading), format)
    output.note(f"Wrote {out}")
