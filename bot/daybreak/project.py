"""A configured project: its settings, its state and its clock."""

import os.path
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self
from zoneinfo import ZoneInfo

from daybreak.config.project import Config, load_config
from daybreak.config.settings import Settings
from daybreak.core.errors import StateError
from daybreak.core.period import Grain, Period, local_time
from daybreak.core.secrets import redact, without_credentials

if TYPE_CHECKING:
    from sqlalchemy import Engine

    from daybreak.state.identity import Identity

CLOCK_SKEW = timedelta(minutes=15)
"""How far replicas' clocks may differ. A stored time that is further ahead was written while a clock was wrong."""


_replayed: ContextVar[datetime | None] = ContextVar("replayed", default=None)


def now() -> datetime:
    return _replayed.get() or datetime.now(UTC)


@contextmanager
def clock_at(moment: datetime) -> Iterator[None]:
    """For a replay, `now` stands still at an earlier moment."""
    token = _replayed.set(moment)
    try:
        yield
    finally:
        _replayed.reset(token)


@dataclass(frozen=True)
class Project:
    config: Config

    @classmethod
    def open(cls, file: Path | str = "config.toml") -> Self:
        return cls(load_config(Path(file)))

    @property
    def settings(self) -> Settings:
        return self.config.settings

    def for_period(self, grain: Grain) -> "Project":
        """As a report of that period sees it. An hourly one sees the log's metrics by the hour."""
        if (grain == "hour") == self.settings.is_by_hour:
            return self
        view = Project(self.config.by_hour(grain == "hour"))
        vars(view).update(state=self.state, output=self.output)
        return view

    @cached_property
    def output(self) -> Path:
        """The output folder, unless it is another project's."""
        self._next_marker()
        return self.settings.output

    def folder(self, name: str = "") -> Path:
        """A folder under the output folder, which ignores itself in git."""
        path = self.output / name
        if not self.output.exists():
            self.output.mkdir(parents=True, exist_ok=True)
            (self.output / ".gitignore").write_text("*\n")
        path.mkdir(parents=True, exist_ok=True)
        return path

    @cached_property
    def state(self) -> "Engine":
        """The state database, unless it is another project's. One that has no project yet becomes this one's."""
        from daybreak.state import identity as store
        from daybreak.state.database import open_state

        url, (marker, next_marker) = self.settings.state.url, self._next_marker()
        try:
            engine = open_state(url.get_secret_value() if url else f"sqlite:///{self.folder() / 'state.sqlite'}")
        except OSError as error:
            raise StateError(
                f"The state database cannot be made in {self.settings.output}: {error.strerror}."
            ) from None
        with engine.connect() as connection:
            last = store.read_identity(connection)
        own = self._identity.succeeding(last, "The state database", self.settings.state.same_as, is_in_output=not url)
        with suppress(StateError, OSError):  # a preview needs no writing, and a run reports what cannot be written
            if own != last:
                with engine.begin() as connection:
                    was_lost = last is None and marker is not None and marker.state == own.state
                    store.save_identity(connection, own, replaces_lost_state=was_lost)
            if next_marker != marker:
                store.write_marker(self.folder(), next_marker)
        return engine

    def _next_marker(self) -> "tuple[Identity | None, Identity]":
        """Whose the output folder says that it is, and what it should say now. Raises if it is another project's."""
        from daybreak.state.identity import read_marker

        output, same_as = self.settings.output, self.settings.state.same_as
        marker = read_marker(output)
        return marker, self._identity.succeeding(marker, f"The output folder {output}", same_as, is_in_output=True)

    @cached_property
    def _identity(self) -> "Identity":
        from daybreak.catalog.metrics import digest, metrics_of
        from daybreak.state.identity import Identity

        def is_public(file: Path) -> bool:
            return redact(str(file)) == str(file)

        settings, reports = self.config.as_written, self.config.reports.values()
        users, state = settings.activity, settings.state.url
        files = {name: source.file for name in settings.metric_names if (source := settings.metrics.get(name) or users)}
        return Identity(
            name=settings.name,
            host=socket.gethostname(),
            file=os.path.normpath(self.config.file),
            output=digest(str(settings.output.resolve())),
            state=digest(state and without_credentials(state.get_secret_value())),
            warehouse=digest(settings.warehouse.address),
            definitions={name: metric.definition for name, metric in metrics_of(settings).items()},
            data_files={name: str(file.resolve()) for name, file in files.items() if file and is_public(file)},
            recipients=sorted({name for report in reports for name in report.names}),
            has_own_reports=self.config.has_own_reports,
        )

    def local(self, moment: datetime) -> datetime:
        """The wall-clock time in the project's zone, with no zone attached."""
        return local_time(moment, self.settings.timezone)

    def last_complete(self, moment: datetime, grain: Grain) -> Period:
        """The latest period that has ended by an instant. It is never an hour that the clocks skipped."""
        calendar = self.settings.calendar
        start = calendar.containing(self.local(moment), grain).start
        began = start.replace(tzinfo=ZoneInfo(self.settings.timezone)).astimezone(UTC)
        return calendar.containing(self.local(began - timedelta(seconds=1)), grain)

    def yesterday(self) -> date:
        return self.local(now()).date() - timedelta(days=1)
