"""A metric whose query or file gives its values."""

import math
from datetime import date, datetime, timedelta

import pandas as pd

from daybreak.config.settings import Settings
from daybreak.core.observed import Snapshot
from daybreak.core.period import local_time, midnight
from daybreak.warehouse.cache import Stored
from daybreak.warehouse.connection import EARLIEST, run_query, spelling_of, zones_of
from daybreak.warehouse.files import read_table
from daybreak.warehouse.metrics import own_metric
from daybreak.warehouse.readers.base import Reader, ReadOrder, Tables
from daybreak.warehouse.rows import localize, tidy
from daybreak.warehouse.statements import can_resume, query_of
from daybreak.warehouse.tidy import observe
from daybreak.warehouse.zones import MARGIN

_TOLERANCE = 0.02  # late refunds and the like move an old day by less, and can wait for the reconciliation


class RowsReader(Reader):
    def __init__(self, name: str, settings: Settings) -> None:
        super().__init__(name, [name], settings.metrics[name], settings)
        self.source = settings.metrics[name]

    def read(self, order: ReadOrder) -> Tables:
        recent = self._with_recent(order, order.previous) if order.previous else None
        return {}, {"rows": self._rows(order, EARLIEST) if recent is None else recent}

    def snapshot(self, stored: Stored) -> Snapshot:
        settings, header = self.settings, stored.header
        rows = localize(stored.tables["rows"], zones_of(self.source, settings), self.source.grain)
        if newest := _newest_day(rows, header.end):
            oldest = newest - timedelta(days=settings.warehouse.history_days - 1)
            rows = rows[_as_written(rows).between(oldest, local_time(header.read_at, settings.timezone))]
        metric = own_metric(self.name, settings)
        observed = observe(rows, metric, limits=settings.limits, end=header.end, country=settings.calendar.country)
        return Snapshot(header.end, header.read_at, {self.name: observed})

    def _rows(self, order: ReadOrder, start: date) -> pd.DataFrame:
        source = self.source
        if source.file:
            table = read_table(
                source.file,
                dates=[source.date],
                numbers=[source.value, *filter(None, [source.per])],
                texts=source.by,
                spelling=spelling_of(source),
                limits=self.settings.limits,
                wide=True,
            )
        else:
            table = run_query(str(query_of(source)), self.settings, start, order.end.date() + MARGIN, order.sent)
        return tidy(table, name=self.name, date=source.date, value=source.value, per=source.per, by=source.by)

    def _with_recent(self, order: ReadOrder, previous: Stored) -> pd.DataFrame | None:
        """The stored rows from before the restatement window and fresh ones since, or None if that will not do."""
        kept = previous.tables["rows"]
        newest = _newest_day(kept, min(order.end, previous.header.end))
        if not newest or not can_resume(query_of(self.source) or ""):
            return None
        start = newest - timedelta(days=self.source.lag_days + self.settings.warehouse.restatement_days - 1)
        fresh = self._rows(order, start.date() - MARGIN)
        # Both hold the day before the window. If they disagree on it, the past was restated, or the query's answer
        # depends on where it starts, as a count of first orders does.
        before, now = (_total(rows, start - timedelta(days=1), start) for rows in (kept, fresh))
        if fresh["date"].dtype != kept["date"].dtype or not math.isclose(before, now, rel_tol=_TOLERANCE):
            return None
        return pd.concat([kept[_as_written(kept) < start], fresh[_as_written(fresh) >= start]], ignore_index=True)

    @property
    def full_scan_remedy(self) -> str:
        if self.source.file or can_resume(query_of(self.source) or ""):
            return ""
        return "To read only recent days, filter on :start, and move any window function (OVER) into a view."


def _as_written(rows: pd.DataFrame) -> pd.Series:
    return rows["date"].dt.tz_localize(None)


def _newest_day(rows: pd.DataFrame, end: datetime) -> datetime | None:
    times = _as_written(rows)
    newest = times[(times < end) & rows["value"].notna()].max()
    return None if pd.isna(newest) else midnight(newest.date())


def _total(rows: pd.DataFrame, start: datetime, end: datetime) -> float:
    return float(rows["value"][_as_written(rows).between(start, end, inclusive="left")].sum())
