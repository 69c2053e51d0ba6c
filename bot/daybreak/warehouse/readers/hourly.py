"""`[activity]` by the hour, for reports with that period."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

from daybreak.catalog.metrics import digest, log_metrics, metrics_of
from daybreak.config.settings import Settings
from daybreak.config.sources import ActivitySettings, query_of
from daybreak.core.errors import InputError
from daybreak.core.observed import Snapshot
from daybreak.core.segment import Segment
from daybreak.warehouse.activity.measures import Measures
from daybreak.warehouse.activity.plan import CountRequest
from daybreak.warehouse.cache import Stored
from daybreak.warehouse.hourly import tuning
from daybreak.warehouse.hourly.counts import HourlyCounts, count_hours
from daybreak.warehouse.hourly.panels import HourlyPanels
from daybreak.warehouse.log import open_log
from daybreak.warehouse.readers.base import Reader, ReadOrder, Tables
from daybreak.warehouse.statements import can_resume


class HourlyReader(Reader):
    def __init__(self, source: ActivitySettings, settings: Settings, segments: Sequence[Segment]) -> None:
        names = list(filter(settings.has_hourly_form, log_metrics(settings)))
        super().__init__("activity by the hour", names, source, settings)
        self.source, self._measures = source, Measures.of(settings).only(names)
        dimensions = set(settings.with_groups(source.by))
        self._segments = tuple(dict.fromkeys(s for s in segments if s and set(s.dimensions) <= dimensions))

    @property
    def key(self) -> str:
        segments = sorted(segment.key for segment in self._segments)
        return digest(super().key, self.source.event, repr(self._measures), segments, self.settings.limits.max_values)

    @property
    def file_name(self) -> str:
        return "activity-hourly.zip"

    def read(self, order: ReadOrder) -> Tables:
        stored, settings = order.previous, self.settings
        previous = HourlyCounts.restore(stored.header.facts, stored.tables) if stored else None
        end, week_start = order.seen_at.date() + timedelta(days=1), settings.calendar.week_start
        request = CountRequest(end, order.seen_at, week_start, self._segments, measures=self._measures)
        users_file = settings.output / "cache" / f"users-{super().key}.npy"
        with open_log(self.source, settings, sent=order.sent) as log:
            counts = count_hours(log, replace(request, will_keep=order.will_keep), previous, users_file)
        return counts.facts, counts.tables

    def snapshot(self, stored: Stored) -> Snapshot:
        header, settings = stored.header, self.settings
        panels = HourlyPanels(HourlyCounts.restore(header.facts, stored.tables), self._measures, header.end)
        known, metrics, failures = metrics_of(settings), {}, {}
        for name in self.metrics:
            try:
                if not panels.has_times_of_day:
                    raise InputError(f"The column '{self.source.time}' has no times of day. Remove the hourly report.")
                metrics[name] = panels.metric(known[name], known)
            except InputError as error:
                failures[name] = f"{name}: {error}"
        # Beside metrics that are hourly in their own right, a log of plain dates is no fault.
        is_spare = not metrics and any(metric.grain == "hour" for metric in settings.metrics.values())
        return Snapshot(
            header.end, header.read_at, metrics, failures, too_young=frozenset(failures if is_spare else ())
        )

    @property
    def full_scan_remedy(self) -> str:
        source = self.source
        if source.file and source.file.suffix.lower() in (".csv", ".tsv", ".xlsx", ".gz"):
            return "Save it as Parquet, of which only the newest rows are read."
        if (sql := query_of(source)) and not can_resume(sql):
            return "Unless the warehouse moves the filter on time into the query, filter on :start there."
        return ""

    def notes(self, snapshot: Snapshot) -> list[str]:
        arrivals, source, measures = snapshot.metrics["dau"].arrivals, self.source, self._measures
        a_day = arrivals.daily.tail(8).head(7).mean() if arrivals else 0
        queries = 3 + len(measures.id_columns) + len(measures.funnels)
        scans = [
            f"Each run scans today's rows in {queries} queries, and until {tuning.OVERLAP.seconds // 3600:02}:00 "
            f"yesterday's too. A whole day has about {a_day:,.0f} rows.",
            "The filter starts up to a day earlier, to allow for time zones."
            * bool(self.settings.timezone != "UTC" or source.source_timezone or source.partition or query_of(source)),
            f"The first run, and one that opens an incident, scan {tuning.HISTORY.days} days.",
            f"Older rows are skipped only if the table is partitioned or indexed by {source.partition or source.time}."
            * (not source.file),
        ]
        notes = [" ".join(filter(None, scans))]
        if not source.first_seen:
            days = min(self.settings.warehouse.reconcile_days, tuning.HISTORY.days)
            notes.append(
                f"To tell who is new, all history is scanned every {days} days, and a hash of each user id is cached. "
                "Set activity.first_seen to avoid both."
            )
        return notes + [f"Every run scans all of its history. {self.full_scan_remedy}"] * bool(self.full_scan_remedy)
