"""Which dates to explain, and the actual and expected values over them."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np

from daybreak.anomalies import tuning
from daybreak.core.arrays import known
from daybreak.core.calendar import Calendar
from daybreak.core.kinds import Arithmetic
from daybreak.core.panel import Panel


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
        """The dates to compare with: the earlier span if there is one, or else the last known week."""
        known = total.before(self.origin).series().dropna().index
        return self.earlier or DateRange(known[-tuning.LEVEL_DATES :][0], self.origin)


def value_over(row: Panel, span: DateRange, arithmetic: Arithmetic) -> float:
    return float(arithmetic.over_dates(span.cut(row))[0])


def forecast_for(total: Panel, query: Query, arithmetic: Arithmetic, calendar: Calendar) -> float | None:
    """What the default engine expected of the span's known dates, at the origin. None if history is short."""
    history, now = total.before(query.origin), query.span.cut(total)
    if np.isfinite(history.values).sum() < tuning.ENGINE_HISTORY:
        return None
    from daybreak.forecast.engine import forecast

    steps = len(total.before(query.span.end).dates) - len(history.dates)
    expected = forecast(history, steps, calendar).expected[:, -len(now.dates) :]
    return known(arithmetic.combine(expected, now)[0])
