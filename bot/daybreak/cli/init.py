"""`daybreak init`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from daybreak.cli import options
from daybreak.core.errors import InputError

if TYPE_CHECKING:
    from daybreak.starter.propose import Proposal

Source = Annotated[
    str | None,
    typer.Option(
        "--from", metavar="SOURCE", help="A log of events to write the config for: a file, or a warehouse's URL."
    ),
]
Table = Annotated[str | None, typer.Option("--table", metavar="NAME", help="With a URL, the table of events.")]
User = Annotated[str | None, typer.Option("--user", metavar="COLUMN", help="The user ids, if they are not found.")]
Time = Annotated[str | None, typer.Option("--time", metavar="COLUMN", help="The timestamps, if they are not found.")]
SlackUrl = Annotated[
    str | None,
    typer.Option("--slack-url", metavar="URL", help="The public address for commands over HTTP, not Socket Mode."),
]

# Not among the built-in reports, which a project without any gets unasked: this one reads the warehouse every hour.
_HOURLY_REPORT = """period = "hour"
schedule = "10 * * * *"
alerts_only = true

# Each run scans today's rows of the log, and `daybreak check` says how many. Delete this file to stop that.
# slack = ["C0123456789"]
# quiet_hours = "22:00-07:00"
"""


def init(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="Where to write the project.")] = Path(),
    source: Source = None,
    table: Table = None,
    user: User = None,
    time: Time = None,
    date_order: options.DateOrder = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    url: SlackUrl = None,
) -> None:
    """Write a config, report files and a Slack app manifest. Files that exist are kept."""
    import json

    from daybreak.core.bundled import BUNDLED
    from daybreak.service.manifest import slack_manifest

    starters = [BUNDLED / "config.toml", *sorted((BUNDLED / "reports").glob("*.toml"))]
    files = {folder / path.relative_to(BUNDLED): path.read_text(encoding="utf-8") for path in starters}
    files[folder / "slack-manifest.json"] = json.dumps(slack_manifest(url=url), indent=2) + "\n"
    config, hourly = folder / "config.toml", folder / "reports" / "hourly.toml"
    files[hourly] = _HOURLY_REPORT
    advice = f"Next, name your table or file in {config}, and run `daybreak check` in that folder."
    if source is not None:
        from daybreak.starter.propose import propose
        from daybreak.starter.source import locate
        from daybreak.warehouse.files import Spelling

        if config.exists():
            raise InputError(f"{config} exists, and is never overwritten. Name another folder, or move that file.")
        proposal = propose(folder, locate(source, table, user, time, Spelling(date_order, decimal, sheet, encoding)))
        files[config], advice = proposal.text, _next_steps(config, proposal)
        if not proposal.has_hours:
            del files[hourly]
    elif any((table, user, time, date_order, decimal, sheet, encoding)):
        raise InputError("These options describe a log. Name it with --from.")
    for path, text in files.items():
        if path.exists():
            print(f"Kept  {path}")
            continue
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
        print(f"Wrote {path}")
    print(f"\n{advice}")


def _next_steps(config: Path, proposal: "Proposal") -> str:
    from shlex import quote

    from daybreak.starter.config_text import URL_VARIABLE

    as_of = f" --as-of {proposal.as_of}" if proposal.as_of else ""
    lines = [
        proposal.as_of and f"The log's last complete day is {proposal.as_of}, so runs need{as_of}.",
        not proposal.has_hours
        and "No hourly report was written: it needs a log that is up to date, with times of day.",
        proposal.needs_url and f"The URL may hold a password, so it was not written. Export it as {URL_VARIABLE}.",
        f"Next, read {config}, above all its time zone, and try:",
        f"  cd {quote(str(config.parent))}",
        f"  daybreak check{as_of}",
        f"  daybreak run daily --no-send{as_of}",
        proposal.funnel and f"  daybreak show {proposal.funnel} --grain week{as_of}",
        proposal.has_hours and "  daybreak run hourly --no-send",
    ]
    return "\n".join(line for line in lines if line)
