"""A metric whose query or file gives its values."""

from dataclasses import replace
from datetime import datetime, timedelta

import pandas as pd

from daybreak.config.settings import Settings
from daybreak.core.observed import Snapshot
from daybreak.warehouse.cache import Stored
from daybreak.warehouse.connection import EARLIEST, run_query, spelling_of
from daybreak.warehouse.files import read_table
from daybreak.warehouse.metrics import own_metric
from daybreak.warehouse.readers.base import Reader, Reading, Tables
from daybreak.warehouse.rows import localize, tidy
from daybreak.warehouse.statements import can_resume, query_of
from daybreak.warehouse.tidy import observe
from daybreak.warehouse.zones import MARGIN, Zones, local_time


class RowsReader(Reader):
    def __init__(self, name: str, settings: Settings) -> None:
        super().__init__(name, [name], settings.metrics[name], settings)
        self.source = settings.metrics[name]

    def read(self, reading: Reading) -> Tables:
        source, sql = self.source, query_of(self.source)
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
        rows = localize(stored.tables["rows"], zones, self.source.grain)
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
        start = newest.normalize() - timedelta(days=self.source.lag_days + self.settings.warehouse.restatement_days - 1)
        return rows[times < start], start

    @property
    def full_scan_remedy(self) -> str:
        if self.source.file or can_resume(query_of(self.source) or ""):
            return ""
        return "To read only recent days, filter on :start, and move any window function (OVER) into a view."


def _as_written(rows: pd.DataFrame) -> pd.Series:
    return rows["date"].dt.tz_localize(None)
