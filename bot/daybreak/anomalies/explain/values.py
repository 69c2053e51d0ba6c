"""One segment's value over a range of dates, as it was and as it was expected to be."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Self

import numpy as np

from daybreak.anomalies.explain.baseline import RECENT
from daybreak.core.arrays import Floats, divide
from daybreak.core.calendar import Calendar
from daybreak.core.metric import Kind
from daybreak.core.observed import Observed
from daybreak.core.panel import Panel
from daybreak.core.segment import TOTAL, Segment

_ENGINE_HISTORY = 14
"""With fewer dates there is no weekly pattern to learn, and the leaves' medians are the steadier guide."""


@dataclass(frozen=True)
class Span:
    """From `start` up to but not including `end`."""

    start: datetime
    end: datetime

    def cut(self, panel: Panel) -> Panel:
        return panel.since(self.start).before(self.end)

    def back(self, days: int) -> Self:
        return replace(self, start=self.start - timedelta(days=days), end=self.end - timedelta(days=days))

    def lead_up(self, panel: Panel) -> Self:
        """The last few dates before this span."""
        dates = panel.before(self.start).dates[-RECENT:]
        return replace(self, start=dates[0] if len(dates) else self.start, end=self.start)


def combine(panel: Panel, kind: Kind) -> Floats:
    """(segments,) each row over all of the panel's dates. NaN where none is known."""
    known = np.isfinite(panel.values).sum(axis=1).astype(float)
    if panel.numerators is not None and panel.denominators is not None:
        return divide(np.nansum(panel.numerators, axis=1), np.nansum(panel.denominators, axis=1))
    if kind == "level" and len(panel.dates):
        return panel.values[:, -1]
    sums = np.nansum(panel.values, axis=1)
    return np.where(known > 0, sums, np.nan) if kind == "sum" else divide(sums, known)


def queried(observed: Observed, segment: Segment) -> Panel | None:
    """The segment's own row, if the warehouse returned one."""
    for panel in (observed.total, observed.segments, observed.leaves):
        if segment in panel.row_of:
            return panel.select([segment])
    return None


def leaves_within(observed: Observed, segment: Segment) -> Panel:
    leaves = observed.leaves if observed.metric.dimensions else observed.total
    return leaves.select([leaf for leaf in leaves.segments if leaf.is_within(segment)]) if segment else leaves


def added_up(leaves: Panel, segment: Segment = TOTAL) -> Panel:
    def add(values: Floats) -> Floats:
        return np.where(np.isnan(values).all(axis=0), np.nan, np.nansum(values, axis=0))[None]

    if leaves.numerators is not None and leaves.denominators is not None:
        return Panel.ratio(leaves.dates, add(leaves.numerators), add(leaves.denominators), (segment,), leaves.grain)
    return Panel(leaves.dates, add(leaves.values), (segment,), leaves.grain)


def series_of(observed: Observed, segment: Segment) -> Panel | None:
    """The segment's row as queried, or else added up from its leaves where they do add up."""
    if (row := queried(observed, segment)) is not None:
        return row
    leaves = leaves_within(observed, segment)
    return added_up(leaves, segment) if leaves.segments and observed.metric.kind != "distinct" else None


def forecast_for(series: Panel, span: Span, kind: Kind, calendar: Calendar) -> float | None:
    """What the default engine expected of the span's known dates before it began. None if history is short."""
    history, now = series.before(span.start), span.cut(series)
    if np.isfinite(history.values).sum() < _ENGINE_HISTORY:
        return None
    from daybreak.forecast.engine import forecast

    expected = np.where(np.isnan(now.values), np.nan, forecast(history, len(now.dates), calendar).expected)
    numerators = None if now.denominators is None else expected * now.denominators
    value = float(combine(replace(now, values=expected, numerators=numerators), kind)[0])
    return value if np.isfinite(value) else None
