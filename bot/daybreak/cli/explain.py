"""`daybreak explain`."""

from datetime import date, timedelta
from typing import Annotated

import typer

from daybreak.cli import options
from daybreak.core.explanation import Against
from daybreak.core.segment import NULL

Since = Annotated[
    date | None, options.day_option("--since", "Explain all dates from this day. The default is the last.")
]
Compared = Annotated[Against, typer.Option("--against", help="What the gap is measured from.")]
Target = Annotated[
    float | None,
    typer.Option(
        "--target", metavar="VALUE", help="The value that those dates should have had, instead of the config's."
    ),
]
Within = Annotated[
    list[str] | None,
    typer.Option("--segment", metavar="DIMENSION=VALUE", help="Look inside this segment only. It may be repeated."),
]


@options.reads_metric
def explain(
    data: options.Data,
    reading: options.ReadOptions,
    since: Since = None,
    against: Compared = "expected",
    target: Target = None,
    segment: Within = None,
    format: options.Format = "table",
) -> None:
    """Name the segments behind a metric's gap to its expected value. --by names a file's dimensions."""
    from daybreak.analyses.explain import explain
    from daybreak.cli import output

    within = {name: None if value == NULL else value for name, value in options.pairs("--segment", segment).items()}
    found = explain(data, since=since, against=against, target=target, segment=within, **reading)
    if format == "json":
        return output.print_json(found.to_dict())
    first, last = found.start, found.end - timedelta(hours=1)
    form = "%Y-%m-%d" if (first.hour, last.hour) == (0, 23) else "%Y-%m-%d %H:%M"
    dates = " to ".join(dict.fromkeys(f"{moment:{form}}" for moment in (first, last)))
    output.note(f"{found.metric}, {dates}, against {found.against}")
    output.print_table(
        found.to_frame().dropna(axis="columns", how="all") if format == "table" else found.to_frame(), format
    )
    if not found.dimensions:
        output.note("There are no dimensions to search. Name some with --by, or with `by` in the config.")
    elif not found.causes:
        output.note("No single segment explains the gap.")
    if found.rest is None:
        output.note("A user can be in several segments, so their shares need not add up.")
    return None
