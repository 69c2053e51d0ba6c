"""Each configured source: how to read it, wholly or from where the last read left off, and the metrics it gives."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Any

import pandas as pd

from daybreak.config.settings import Settings
from daybreak.config.sources import ACTIVITY_METRICS, ActivitySettings, LogSource, Source
from daybreak.core.observed import Snapshot
from daybreak.core.segment import OTHER, Segment
from daybreak.warehouse.activity import activity_snapshot
from daybreak.warehouse.activity.counts import Counts, count_log
from daybreak.warehouse.activity.panels import Panels
from daybreak.warehouse.activity.plan import Request
from daybreak.warehouse.cache import Stored
from daybreak.warehouse.connection import EARLIEST, address_of, run_query, spelling_of
from daybreak.warehouse.files import read_table
from daybreak.warehouse.log import open_log
from daybreak.warehouse.metrics import definition_of, digest, own_metric
from daybreak.warehouse.rows import localize, tidy
from daybreak.warehouse.statements import can_resume, query_of
from daybreak.warehouse.tidy import observe
from daybreak.warehouse.zones import MARGIN, Zones, local_time

_FORMAT = 1
"""Raise this when the stored tables change their meaning, so that caches are rebuilt."""


@dataclass(frozen=True)
class Reading:
    end: datetime
    now: datetime
    """Both are local."""
    previous: Stored | None = None
    will_keep: bool = False
    sent: list[str] = field(default_factory=list)
    """Collects the text of each query."""


class Reader(ABC):
    def __init__(self, name: str, metrics: Sequence[str], source: Source, settings: Settings) -> None:
        self.name, self.metrics, self.source, self.settings = name, tuple(metrics), source, settings

    @property
    def key(self) -> str:
        """Changes when the cache cannot serve any more."""
        place = "" if self.source.file else address_of(self.settings)
        return digest(_FORMAT, definition_of(self.source, self.settings), self.source.by, place)

    @abstractmethod
    def read(self, reading: Reading) -> tuple[dict[str, Any], dict[str, pd.DataFrame]]:
        """The facts and tables to store."""

    @abstractmethod
    def snapshot(self, stored: Stored) -> Snapshot: ...

    def notes(self, snapshot: Snapshot) -> list[str]:
        """What whoever sets the source up should know."""
        notes = []
        if not self.source.file and (remedy := self._full_scan_remedy()):
            notes.append(f"Every run scans all of its history. {remedy}")
        segments = (segment for observed in snapshot.metrics.values() for segment in observed.segments.segments)
        for name in sorted({name for segment in segments for name, value in segment if value == OTHER}):
            most = self.settings.limits.max_values
            notes.append(f"{name} keeps its {most:,} largest values (limits.max_values). The rest are {OTHER}.")
        return notes

    @abstractmethod
    def _full_scan_remedy(self) -> str: ...


class RowsReader(Reader):
    """A metric whose query or file gives its values."""

    def __init__(self, name: str, settings: Settings) -> None:
        super().__init__(name, [name], settings.metrics[name], settings)
        self._metric = settings.metrics[name]

    def read(self, reading: Reading) -> tuple[dict[str, Any], dict[str, pd.DataFrame]]:
        source, sql = self._metric, query_of(self._metric)
        kept, start = None, None
        if sql and reading.previous and can_resume(sql):
            kept, start = self._settled(reading.previous, reading.end)
        if source.file:
            numbers, spelling, limits = (
                [source.value, *filter(None, [source.per])],
                spelling_of(source),
                self.settings.limits,
            )
            table = read_table(
                source.file,
                dates=[source.date],
                numbers=numbers,
                texts=source.by,
                spelling=spelling,
                limits=limits,
                wide=True,
            )
        else:
            first = start.date() - MARGIN if start else EARLIEST
            table = run_query(str(sql), self.settings, first, reading.end.date() + MARGIN, reading.sent)
        rows = tidy(table, name=self.name, date=source.date, value=source.value, per=source.per, by=source.by)
        if kept is not None:
            if rows["date"].dtype != kept["date"].dtype:
                return self.read(replace(reading, previous=None))
            rows = pd.concat([kept, rows[_as_written(rows) >= start]], ignore_index=True)
        return {}, {"rows": rows}

    def snapshot(self, stored: Stored) -> Snapshot:
        settings, header = self.settings, stored.header
        zones = Zones(settings.timezone, self.source.source_timezone or settings.source_timezone)
        rows = localize(stored.tables["rows"], zones, self._metric.grain)
        times = _as_written(rows)
        real = times <= local_time(header.read_at, settings.timezone)
        newest = times[(times < header.end) & rows["value"].notna()].max()
        if pd.notna(newest):
            rows = rows[real & (times >= newest.normalize() - timedelta(days=settings.warehouse.history_days - 1))]
        observed = observe(rows, own_metric(self.name, settings), limits=settings.limits, end=header.end)
        return Snapshot(header.end, header.read_at, {self.name: observed})

    def _settled(self, previous: Stored, end: datetime) -> tuple[pd.DataFrame | None, datetime | None]:
        """The stored rows from before the restatement window, and where that window starts."""
        rows = previous.tables["rows"]
        times, end = _as_written(rows), min(end, previous.header.end)
        newest = times[(times < end) & rows["value"].notna()].max()
        if pd.isna(newest):
            return None, None
        start = newest.normalize() - timedelta(
            days=self._metric.lag_days + self.settings.warehouse.restatement_days - 1
        )
        return rows[times < start], start

    def _full_scan_remedy(self) -> str:
        if can_resume(query_of(self.source) or ""):
            return ""
        return "To read only recent days, filter on :start, and move any window function (OVER) into a view."


def _as_written(rows: pd.DataFrame) -> pd.Series:
    return rows["date"].dt.tz_localize(None)


class LogReader(Reader):
    """What `[activity]` and distinct counts share."""

    source: LogSource

    @property
    def key(self) -> str:
        request = self._request(datetime.max, datetime.max)
        segments = sorted(segment.key for segment in request.segments)
        return digest(super().key, segments, request.week_start, self.settings.limits.max_values)

    def read(self, reading: Reading) -> tuple[dict[str, Any], dict[str, pd.DataFrame]]:
        previous = reading.previous and Counts.restore(reading.previous.header.facts, reading.previous.tables)
        request = replace(self._request(reading.end, reading.now), keeps_origins=reading.will_keep)
        with open_log(self.source, self.settings, sent=reading.sent) as log:
            counts = count_log(log, request, previous)
        return counts.facts, counts.tables

    def _panels(self, stored: Stored) -> Panels:
        request = self._request(stored.header.end, local_time(stored.header.read_at, self.settings.timezone))
        return Panels(Counts.restore(stored.header.facts, stored.tables), request, self.settings)

    @abstractmethod
    def _request(self, end: datetime, now: datetime) -> Request: ...


class ActivityReader(LogReader):
    source: ActivitySettings

    def __init__(self, source: ActivitySettings, settings: Settings, segments: Sequence[Segment]) -> None:
        super().__init__("activity", ACTIVITY_METRICS, source, settings)
        self._segments = tuple(dict.fromkeys(s for s in segments if s and set(s.dimensions) <= set(source.by)))

    def snapshot(self, stored: Stored) -> Snapshot:
        header = stored.header
        return activity_snapshot(self._panels(stored), self.source, self.settings, header.end, header.read_at)

    def notes(self, snapshot: Snapshot) -> list[str]:
        notes = super().notes(snapshot)
        if activity := snapshot.activity:
            reasons = {"with no user id": activity.null_users, "dated in the future": activity.future_events}
            notes += [f"Events {reason} are left out: {count:,}." for reason, count in reasons.items() if count]
        return notes

    def _request(self, end: datetime, now: datetime) -> Request:
        return Request(end.date(), now, self.settings.calendar.week_start, self._segments)

    def _full_scan_remedy(self) -> str:
        return "" if self.source.first_seen else "That is how it tells who is new. Set activity.first_seen to avoid it."


class DistinctReader(LogReader):
    """A metric whose rows hold ids. They are counted in the database for each segment, day, week and month."""

    def __init__(self, name: str, settings: Settings) -> None:
        metric = settings.metrics[name]
        shared = metric.model_dump(include=set(Source.model_fields))
        super().__init__(name, [name], LogSource(**shared, user=str(metric.distinct), time=metric.date), settings)
        self._lag = timedelta(days=metric.lag_days)

    def snapshot(self, stored: Stored) -> Snapshot:
        observed = self._panels(stored).distinct(own_metric(self.name, self.settings))
        return Snapshot(stored.header.end, stored.header.read_at, {self.name: observed})

    def _request(self, end: datetime, now: datetime) -> Request:
        return Request(end.date() - self._lag, now, self.settings.calendar.week_start, has_cohorts=False)

    def _full_scan_remedy(self) -> str:
        return ""


def readers_of(settings: Settings, segments: Sequence[Segment]) -> list[Reader]:
    """A reader for each source. `segments` are those that need cohorts of their own."""
    readers: list[Reader] = [ActivityReader(settings.activity, settings, segments)] if settings.activity else []
    return readers + [(DistinctReader if m.distinct else RowsReader)(n, settings) for n, m in settings.metrics.items()]
