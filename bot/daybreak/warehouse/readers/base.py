"""What every kind of source can do: be read, wholly or from where it left off, and give its metrics."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

import pandas as pd

from daybreak.catalog.metrics import definition_of, digest
from daybreak.config.growth import CohortSettings
from daybreak.config.settings import Settings
from daybreak.config.sources import Source
from daybreak.core.observed import Snapshot
from daybreak.core.segment import OTHER
from daybreak.warehouse.cache import Stored
from daybreak.warehouse.connection import SharedConnection

_FORMAT = 3
"""Raise this when the stored tables change their meaning, so that caches are rebuilt."""


@dataclass(frozen=True)
class ReadOrder:
    end: datetime
    now: datetime
    """Both are local."""
    warehouse: SharedConnection
    previous: Stored | None = None
    will_keep: bool = False
    sent: list[str] = field(default_factory=list)
    """Collects the text of each query."""
    doubted: Stored | None = None
    """In place of `previous`, an earlier read that may serve only as far as the source is shown to be unchanged."""

    @property
    def seen_at(self) -> datetime:
        """The time up to which hours are read. A backdated run sees no more than one that was on time."""
        return min(self.now, self.end + timedelta(minutes=59))


Tables = tuple[dict[str, Any], dict[str, pd.DataFrame]]
"""What a read gives to be stored: facts that JSON can hold, and tables by name."""


class Reader(ABC):
    def __init__(self, name: str, metrics: Sequence[str], source: Source | CohortSettings, settings: Settings) -> None:
        self.name, self.metrics, self.settings = name, tuple(metrics), settings
        groups = [(name, group.model_dump()) for name, group in settings.groups_of(source.by).items()]
        self._key = digest(_FORMAT, definition_of(source, settings), source.by, settings.warehouse.address, *groups)

    @property
    def key(self) -> str:
        """Changes when the cache cannot serve any more."""
        return self._key

    @property
    def file_name(self) -> str:
        return f"{self.metrics[0]}.zip"

    @property
    def full_scan_remedy(self) -> str:
        """How to stop every run from scanning all history. Empty if it does not, or if that costs little."""
        return ""

    @abstractmethod
    def read(self, order: ReadOrder) -> Tables: ...

    @abstractmethod
    def snapshot(self, stored: Stored) -> Snapshot: ...

    def notes(self, snapshot: Snapshot) -> list[str]:
        """What whoever sets the source up should know."""
        notes = [f"Every run scans all of its history. {self.full_scan_remedy}"] if self.full_scan_remedy else []
        segments = (segment for observed in snapshot.metrics.values() for segment in observed.segments.segments)
        for name in sorted({name for segment in segments for name, value in segment if value == OTHER}):
            most = self.settings.limits.max_values
            notes.append(f"{name} keeps its {most:,} largest values (limits.max_values). The rest are {OTHER}.")
        return notes
