"""The list of commands."""

import typer

app = typer.Typer(
    help="The morning brief for a product's metrics.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


@app.callback()
def _group() -> None:
    pass
