"""A configured project: its settings, its state and its clock."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self
from zoneinfo import ZoneInfo

from daybreak.config.project import Config, load_config
from daybreak.config.settings import Settings
from daybreak.core.period import Grain, Period, local_time

if TYPE_CHECKING:
    from sqlalchemy import Engine


def now() -> datetime:
    return datetime.now(UTC)


@dataclass(frozen=True)
class Project:
    config: Config

    @classmethod
    def open(cls, file: Path | str = "config.toml") -> Self:
        return cls(load_config(Path(file)))

    @property
    def settings(self) -> Settings:
        return self.config.settings

    def folder(self, name: str = "") -> Path:
        """A folder under the output folder, which ignores itself in git."""
        path = self.settings.output / name
        if not self.settings.output.exists():
            self.settings.output.mkdir(parents=True, exist_ok=True)
            (self.settings.output / ".gitignore").write_text("*\n")
        path.mkdir(parents=True, exist_ok=True)
        return path

    @cached_property
    def state(self) -> "Engine":
        from daybreak.state.database import open_state

        url = self.settings.state.url
        return open_state(url.get_secret_value() if url else f"sqlite:///{self.folder() / 'state.sqlite'}")

    def local(self, moment: datetime) -> datetime:
        """The wall-clock time in the project's zone, with no zone attached."""
        return local_time(moment, self.settings.timezone)

    def last_complete(self, moment: datetime, grain: Grain) -> Period:
        """The latest period that has ended by an instant. It is never an hour that the clocks skipped."""
        week_start = self.settings.calendar.week_start
        start = Period.containing(self.local(moment), grain, week_start).start
        began = start.replace(tzinfo=ZoneInfo(self.settings.timezone)).astimezone(UTC)
        return Period.containing(self.local(began - timedelta(seconds=1)), grain, week_start)

    def yesterday(self) -> date:
        return self.local(now()).date() - timedelta(days=1)
