"""`daybreak run`."""

import importlib
import signal
import sys
from datetime import date
from pathlib import Path
from typing import Annotated

import typer

from daybreak.cli import options
from daybreak.core.errors import DaybreakError
from daybreak.core.memory import importing

_OUTCOMES = {
    "done": "Sent.",
    "written": "The report has no recipients, so nothing was sent.",
    "preview": "This was a preview, so nothing was sent.",
}
_NO_NEWS = {
    "calm": "All is well, so nothing was sent.",
    "data": "Some data is still missing. That is no news, so nothing was sent.",
    "incident": "An incident is still open. That is no news, so nothing was sent.",
}


def run(
    report: Annotated[str, typer.Argument(metavar="REPORT", help="The name of a file in reports/, without .toml.")],
    config: options.ProjectFile = Path("config.toml"),
    as_of: Annotated[
        date | None, options.day_option("--as-of", "The last day covered. The default is yesterday.")
    ] = None,
    out: Annotated[Path | None, typer.Option("--out", metavar="DIR", help="Where to write the files.")] = None,
    no_send: Annotated[bool, typer.Option("--no-send", help="Preview: write the files and change nothing.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Send even if this period has been sent.")] = False,
    refresh: Annotated[bool, typer.Option("--refresh", help="Read all history from the warehouse again.")] = False,
    no_wait: Annotated[bool, typer.Option("--no-wait", help="Try once, and do not wait for late data.")] = False,
) -> None:
    """Run one report now: write its HTML, PDF and JSON, and send it unless it has been sent."""
    from daybreak.jobs.worker import Worker
    from daybreak.service.logs import log_plainly

    log_plainly()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # unwinds, which releases the lease
    with Worker(_prepare_worker) as worker:
        if not no_send:
            worker.start()  # first, since its imports take longer than those of this process
        with importing():
            from daybreak.project import Project

            project = Project.open(config)
            from daybreak.jobs.run import run_report

            if no_send:
                _prepare_worker()
        result = run_report(
            project,
            report,
            as_of=as_of,
            out=out,
            send=not no_send,
            force=force,
            refresh=refresh,
            patient=not no_wait,
            worker=worker,
        )
    if result.text:
        print(result.text)
    for path in result.files:
        print(f"Wrote {path}", file=sys.stderr)
    if not as_of and (day := result.old_data_ends):
        print(f"The data ends on {day}. To report on that day, add --as-of {day}.", file=sys.stderr)
    if result.problems:
        raise DaybreakError("\n".join(result.problems))
    repeat = f"{report} for {result.period.key} has already run. --force sends it again, and --no-send only writes it."
    quiet = {"quiet": _NO_NEWS[result.verdict]} if result.verdict else {}
    print((_OUTCOMES | quiet).get(result.status, repeat), file=sys.stderr)


def _prepare_worker() -> None:
    from daybreak.render.pdf import start_printer
    from daybreak.service.logs import log_plainly

    log_plainly()
    start_printer()
    importlib.import_module("daybreak.reporting.build")
