"""`daybreak repeat`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from daybreak.cli import options
from daybreak.core.errors import InputError


def _file(name: str, description: str) -> object:
    return typer.Option(name, metavar="FILE", help=description)


Log = Annotated[
    Path | None,
    typer.Argument(
        metavar="[LOG]", help="A file with user_id and ts. The default is the config's [repeat] or [activity]."
    ),
]
Window = Annotated[
    int | None,
    typer.Option("--window", min=1, metavar="DAYS", help="Predict a purchase in so many days. The default is 180."),
]
NewDays = Annotated[
    int | None,
    typer.Option(
        "--new-days", min=1, metavar="DAYS", help="Score first purchases of the last so many days. The default is 60."
    ),
]
Segments = Annotated[str | None, typer.Option("--by", metavar="A,B", help="Columns to learn from and to group by.")]
Users = Annotated[Path | None, _file("--users", "A table of user_id and attributes, such as age band and gender.")]
Columns = Annotated[
    list[str] | None,
    typer.Option("--column", metavar="ROLE=NAME", help="The log's own name for a column, as in merchant=store_id."),
]
Buy = Annotated[str | None, typer.Option("--buy", metavar="A,B", help="The actions that are purchases.")]
Learner = Annotated[
    Literal["logistic", "tree", "forest", "adaboost", "boosting", "blend"] | None,
    typer.Option("--model", help="The kind of model. The default is chosen by a test on the log's history."),
]
Out = Annotated[Path | None, _file("--out", "Write the scores to this CSV or Parquet file instead of printing them.")]
Card = Annotated[Path | None, _file("--card", "Write the model card, as HTML or PDF.")]
Save = Annotated[Path | None, _file("--save", "Write the trained model.")]
Load = Annotated[Path | None, _file("--load", "Score with a saved model, and train nothing.")]
Store = Annotated[
    bool, typer.Option("--store", help="Do what `serve` does on schedule: train [repeat] for the reports.")
]


def repeat(
    log: Log = None,
    as_of: options.AsOf = None,
    window: Window = None,
    new_days: NewDays = None,
    by: Segments = None,
    users: Users = None,
    column: Columns = None,
    buy: Buy = None,
    model: Learner = None,
    out: Out = None,
    card: Card = None,
    save: Save = None,
    load: Load = None,
    store: Store = False,
    config: options.Config = None,
    date_order: options.DateOrder = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    format: options.Format = "table",
) -> None:
    """Give each recent first-time buyer's chance of buying again."""
    from daybreak.analyses.repeat.command import repeat
    from daybreak.analyses.repeat.scheduled import retrain
    from daybreak.cli import output
    from daybreak.project import Project

    if store:
        if any([log, window, new_days, by, users, column, buy, model, out, card, save, load]):
            raise InputError("--store takes everything from the config, so it goes only with --config and --as-of.")
        return output.note(f"Wrote {retrain(Project.open(config or 'config.toml'), as_of)}")
    scoring = repeat(
        log,
        as_of=as_of,
        window=window,
        new_days=new_days,
        by=by or (),
        users=users,
        columns=options.pairs("--column", column) or None,
        buy=buy or (),
        model=model,
        out=out,
        card=card,
        save=save,
        load=load,
        config=config,
        date_order=date_order,
        decimal=decimal,
        encoding=encoding,
        sheet=sheet,
    )
    if not out:
        output.print_table(scoring.scores, format)
    scores, days = scoring.scores, scoring.model.task.window_days
    output.note(
        f"{len(scores):,} first-time buyers up to {scoring.as_of}: "
        f"{scores['probability'].mean():.1%} are expected to buy again within {days} days."
    )
    if scoring.card and (auc := scoring.card.chosen.quality.auc):
        output.note(
            f"The {scoring.card.chosen.name} model had an AUC of {auc:.3f} on those of {scoring.card.tested_on}."
        )
    for written in filter(None, (out, card, save)):
        output.note(f"Wrote {written}")
    return None
