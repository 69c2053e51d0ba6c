"""Which dates to explain, and the actual and expected values over them."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import numpy as np

from daybreak.anomalies.explain.baseline import RECENT
from daybreak.core.arrays import Floats, divide, known
from daybreak.core.calendar import Calendar
from daybreak.core.metric import Kind
from daybreak.core.panel import Panel

_ENGINE_HISTORY = 14
"""With fewer dates there is no weekly pattern to learn, and the leaves' medians are the steadier guide."""


@dataclass(frozen=True)
class DateRange:
    """From `start` up to but not including `end`."""

    start: datetime
    end: datetime

    def cut(self, panel: Panel) -> Panel:
        return panel.since(self.start).before(self.end)


@dataclass(frozen=True)
class Query:
    """Which dates to explain, and what to compare them with."""

    span: DateRange
    origin: datetime
    """What is usual is learnt from the dates before this."""
    days_back: int = 0
    """Compare with the values of so many days earlier, and not with expected ones."""

    @property
    def earlier(self) -> DateRange | None:
        back = timedelta(days=self.days_back)
        return DateRange(self.span.start - back, self.span.end - back) if back else None

    def reference(self, total: Panel) -> DateRange:
        """The dates that the comparison rests on."""
        known = total.before(self.origin).series().dropna().index
        return self.earlier or DateRange(known[-RECENT:][0], self.origin)


def combine(panel: Panel, kind: Kind) -> Floats:
    """(segments,) each row over all of the panel's dates, or NaN if none is known. A distinct count is averaged."""
    known = np.isfinite(panel.values).sum(axis=1).astype(float)
    if panel.numerators is not None and panel.denominators is not None:
        return divide(np.nansum(panel.numerators, axis=1), np.nansum(panel.denominators, axis=1))
    if kind == "level" and len(panel.dates):
        return panel.values[:, -1]
    sums = np.nansum(panel.values, axis=1)
    return np.where(known > 0, sums, np.nan) if kind == "sum" else divide(sums, known)


def value_over(row: Panel, span: DateRange, kind: Kind) -> float:
    return float(combine(span.cut(row), kind)[0])


def forecast_for(total: Panel, query: Query, kind: Kind, calendar: Calendar) -> float | None:
    """What the default engine expected of the span's known dates, at the origin. None if history is short."""
    history, now = total.before(query.origin), query.span.cut(total)
    if np.isfinite(history.values).sum() < _ENGINE_HISTORY:
        return None
    from daybreak.forecast.engine import forecast

    steps = len(total.before(query.span.end).dates) - len(history.dates)
    expected = forecast(history, steps, calendar).expected[:, -len(now.dates) :]
    expected = np.where(np.isnan(now.values), np.nan, expected)
    numerators = None if now.denominators is None else expected * now.denominators
    return known(combine(replace(now, values=expected, numerators=numerators), kind)[0])
