"""The arguments and options that several commands share."""

import functools
import inspect
from collections.abc import Callable
from datetime import date
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from daybreak.core.memory import importing
from daybreak.core.metric import Kind
from daybreak.core.period import Grain, read_day


def day_option(name: str, description: str) -> Any:
    return typer.Option(name, parser=lambda text: read_day(text, name), metavar="DAY", help=description)


def pairs(option: str, typed: list[str] | None) -> dict[str, str]:
    """The values of an option that is repeated as NAME=VALUE."""
    if wrong := [text for text in typed or () if "=" not in text]:
        raise typer.BadParameter(f"write '{wrong[0]}' as NAME=VALUE.", param_hint=option)
    return {name.strip(): value for name, _, value in (text.partition("=") for text in typed or ())}


def _text(name: str, metavar: str, description: str) -> Any:
    return typer.Option(name, metavar=metavar, help=description)


OutputFormat = Literal["table", "csv", "json"]

Data = Annotated[str, typer.Argument(metavar="METRIC_OR_FILE", help="A metric's name, or a CSV, XLSX or Parquet file.")]
Config = Annotated[Path | None, _text("--config", "FILE", "The config file. A metric's name defaults to config.toml.")]
ProjectFile = Annotated[Path, _text("--config", "FILE", "The config file.")]
AsOf = Annotated[date | None, day_option("--as-of", "The last day to use. Later rows are ignored.")]
Country = Annotated[str | None, _text("--country", "CODE", "Whose public holidays apply: US, or AU-VIC for a region.")]
By = Annotated[str | None, _text("--by", "A,B", "The columns that tell series or segments apart.")]
Horizon = Annotated[int | None, typer.Option("--horizon", min=1, metavar="STEPS", help="How many steps ahead.")]
Model = Annotated[str | None, _text("--model", "NAME", "The model to use. An unknown name lists them all.")]
DateOrder = Annotated[Literal["dmy", "mdy"] | None, typer.Option("--date-order", help="How the file means 01/02/2027.")]
Decimal = Annotated[Literal[".", ","] | None, typer.Option("--decimal", help="The file's decimal mark.")]
Sheet = Annotated[str | None, _text("--sheet", "NAME", "The workbook's sheet, where several have the columns.")]
Encoding = Annotated[str | None, _text("--encoding", "NAME", "A CSV file's encoding, such as cp1252 or gbk.")]
Format = Annotated[OutputFormat, typer.Option("--format", help="How to print the result.")]
Plot = Annotated[Path | None, _text("--plot", "FILE", "Also draw a chart, as PNG, SVG or PDF.")]
Total = Annotated[bool, typer.Option("--total", help="Treat the --by series as segments of one metric, with a total.")]

ReadOptions = dict[str, Any]
"""The options below that were given, as keyword arguments for a pipeline function."""

_READING = {
    "date": Annotated[str | None, _text("--date", "COLUMN", "The column of dates. The default is `date`.")],
    "value": Annotated[str | None, _text("--value", "COLUMN", "The column of values. The default is `value`.")],
    "per": Annotated[str | None, _text("--per", "COLUMN", "The column of denominators, which makes a ratio.")],
    "by": By,
    "drivers": Annotated[str | None, _text("--drivers", "A,B", "Columns that move the value, such as spend.")],
    "kind": Annotated[Kind | None, typer.Option("--kind", help="How a file's values combine. The default is sum.")],
    "grain": Annotated[Grain | None, typer.Option("--grain", help="Roll the values up to complete periods of this.")],
    "as_of": AsOf,
    "country": Country,
    "timezone": Annotated[str | None, _text("--timezone", "ZONE", "Where a day begins, for a file's UTC timestamps.")],
    "events": Annotated[Path | None, _text("--events", "FILE", "Your own events: columns name, start and maybe end.")],
    "config": Config,
    "date_order": DateOrder,
    "decimal": Decimal,
    "sheet": Sheet,
    "encoding": Encoding,
}


def reads_metric(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options that say how to read a metric, gathered into its `reading` parameter."""

    @functools.wraps(command)
    def with_options(**given: Any) -> None:
        reading = {name: value for name in _READING if (value := given.pop(name)) is not None}
        with importing():
            import_module("daybreak.analyses.inputs")
        command(reading=reading, **given)

    own = [parameter for parameter in inspect.signature(command).parameters.values() if parameter.name != "reading"]
    shared = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in _READING.items()
    ]
    with_options.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
    with_options.__annotations__ = {parameter.name: parameter.annotation for parameter in (*own, *shared)}
    return with_options
