"""Sources whose rows are counted in the database: `[activity]`, and metrics that count distinct ids."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from daybreak.catalog.metrics import digest, log_metrics, own_metric
from daybreak.config.settings import Settings
from daybreak.config.sources import ActivitySettings, LogSource, Source
from daybreak.core.observed import Snapshot
from daybreak.core.period import local_time
from daybreak.core.segment import Segment
from daybreak.warehouse.activity import activity_snapshot
from daybreak.warehouse.activity.counts import Counts, count_log
from daybreak.warehouse.activity.measures import Measures
from daybreak.warehouse.activity.panels import Panels
from daybreak.warehouse.activity.plan import CountRequest
from daybreak.warehouse.cache import Stored
from daybreak.warehouse.log import open_log
from daybreak.warehouse.readers.base import Reader, ReadOrder, Tables


class LogReader(Reader):
    """What `[activity]` and distinct counts share."""

    def __init__(self, name: str, metrics: Sequence[str], source: LogSource, settings: Settings) -> None:
        super().__init__(name, metrics, source, settings)
        self.source = source

    @property
    def key(self) -> str:
        request = self._request(datetime.max, datetime.max)
        segments = sorted(segment.key for segment in request.segments)
        return digest(super().key, segments, request.week_start, self.settings.limits.max_values)

    def read(self, order: ReadOrder) -> Tables:
        stored = order.previous or order.doubted
        previous = Counts.restore(stored.header.facts, stored.tables) if stored else None
        request = replace(
            self._request(order.end, order.now), will_keep=order.will_keep, doubts_cache=not order.previous
        )
        with open_log(self.source, self.settings, sent=order.sent) as log:
            counts = count_log(log, request, previous)
        return counts.facts, counts.tables

    def _panels(self, stored: Stored) -> Panels:
        request = self._request(stored.header.end, local_time(stored.header.read_at, self.settings.timezone))
        return Panels(Counts.restore(stored.header.facts, stored.tables), request, self.settings)

    @abstractmethod
    def _request(self, end: datetime, now: datetime) -> CountRequest: ...


class ActivityReader(LogReader):
    source: ActivitySettings

    def __init__(self, source: ActivitySettings, settings: Settings, segments: Sequence[Segment]) -> None:
        super().__init__("activity", list(log_metrics(settings)), source, settings)
        self._measures = Measures.of(settings)
        dimensions = set(settings.with_groups(source.by))
        self._segments = tuple(dict.fromkeys(s for s in segments if s and set(s.dimensions) <= dimensions))

    @property
    def key(self) -> str:
        return digest(super().key, self.source.event, repr(self._measures))

    def snapshot(self, stored: Stored) -> Snapshot:
        header = stored.header
        return activity_snapshot(self._panels(stored), self.settings, header.end, header.read_at)

    def notes(self, snapshot: Snapshot) -> list[str]:
        notes = super().notes(snapshot)
        if activity := snapshot.activity:
            reasons = {"with no user id": activity.null_users, "dated in the future": activity.future_events}
            notes += [f"Events {reason} are left out: {count:,}." for reason, count in reasons.items() if count]
            if activity.null_users and self._measures.totals:
                notes.append("Counts and sums of events do include those with no user id.")
            notes += [f"No event in the log is named '{name}'." for name in activity.unseen_events]
        return notes

    def _request(self, end: datetime, now: datetime) -> CountRequest:
        return CountRequest(end.date(), now, self.settings.calendar.week_start, self._segments, measures=self._measures)

    @property
    def full_scan_remedy(self) -> str:
        if self.source.file or self.source.first_seen:
            return ""
        return "That is how it tells who is new. Set activity.first_seen to avoid it."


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

    def _request(self, end: datetime, now: datetime) -> CountRequest:
        return CountRequest(end.date() - self._lag, now, self.settings.calendar.week_start, has_cohorts=False)
