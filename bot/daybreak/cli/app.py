"""The list of commands."""

import typer

from daybreak.cli.check import check
from daybreak.cli.demo import demo
from daybreak.cli.detect import detect
from daybreak.cli.explain import explain
from daybreak.cli.forecast import backtest, diagnose, forecast
from daybreak.cli.growth import growth
from daybreak.cli.init import init
from daybreak.cli.notes import notes
from daybreak.cli.repeat import repeat
from daybreak.cli.replay import replay
from daybreak.cli.run import run
from daybreak.cli.serve import resend, serve, status
from daybreak.cli.show import show

app = typer.Typer(
    help="The morning brief for a product's metrics.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

app.command()(demo)
app.command()(init)
app.command()(check)
app.command()(run)
app.command()(replay)
app.command()(serve)
app.command()(status)
app.command()(resend)
app.command()(notes)
app.command()(show)
app.command()(forecast)
app.command()(backtest)
app.command()(diagnose)
app.command()(detect)
app.command()(explain)
app.command()(growth)
app.command()(repeat)
