"""From a file or a table to the text of a config."""

from dataclasses import dataclass
from datetime import date
from pathlib import Path

from daybreak.config.sources import ActivitySettings
from daybreak.core.bundled import BUNDLED
from daybreak.project import now
from daybreak.starter.config_text import can_be_written, config_text, funnel_name
from daybreak.starter.source import Located
from daybreak.starter.survey import survey
from daybreak.warehouse.activity import read_activity
from daybreak.warehouse.log import open_log

_RETENTION = {"day": ("d1", "d7", "d30"), "week": ("w1", "m1"), "month": ("m1",)}


@dataclass(frozen=True)
class Proposal:
    text: str
    as_of: date | None
    """The last complete day, if that is earlier than yesterday."""
    needs_url: bool
    """Whether the warehouse's URL was left out of the text, and must be in the environment."""
    has_hours: bool
    """Whether the log is up to date and has times of day, so that an hourly report can watch it."""
    funnel: str | None
    """The name of the funnel's metric."""


def propose(folder: Path, located: Located) -> Proposal:
    settings, source, today = located.settings(), ActivitySettings(**located.activity), now().date()
    with open_log(source, settings) as log:
        found, has_times = survey(log, located.sample, today), log.has_times_of_day
    grain = read_activity(source, settings, now=now(), as_of=found.last_day).retention_grain
    starter = (BUNDLED / "config.toml").read_text(encoding="utf-8")
    return Proposal(
        config_text(folder, located, found, _RETENTION[grain], starter[starter.index("# [slack]") :]),
        found.last_day if (today - found.last_day).days > 1 else None,
        needs_url=located.url is not None and not can_be_written(located.url),
        has_hours=has_times and (today - found.last_day).days <= 1,
        funnel=funnel_name(found) if found.funnel else None,
    )
