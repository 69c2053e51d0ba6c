"""Which dates to explain, and the actual and expected values over them."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np

from daybreak.anomalies import tuning
from daybreak.core.arrays import known
from daybreak.core.calendar import Calendar
from daybreak.core.errors import InputError, TooLittleHistory
from daybreak.core.kinds import Arithmetic
from daybreak.core.panel import Panel


@dataclass(frozen=True)
class DateRange:
    """From `start` up to but not including `end`."""

    start: datetime
    end: datetime

    def cut(self, panel: Panel) -> Panel:
        return panel.between(self.start, self.end)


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
    found = forecast_with_spread(total, query, arithmetic, calendar)
    return found[0] if found else None


def forecast_with_spread(
    total: Panel, query: Query, arithmetic: Arithmetic, calendar: Calendar
) -> tuple[float, float] | None:
    """The same, and the width of a date's 80% band as a share of it."""
    history, now = total.before(query.origin), query.span.cut(total)
    if np.isfinite(history.values).sum() < tuning.ENGINE_HISTORY:
        return None
    from daybreak.forecast.engine import forecast

    ahead = forecast(history, len(total.before(query.span.end).dates) - len(history.dates), calendar)
    expected, width = (
        known(arithmetic.combine(values[:, -len(now.dates) :], now)[0])
        for values in (ahead.expected, ahead.hi_80 - ahead.lo_80)
    )
    return None if expected is None else (expected, abs(width / expected) if expected and width else 0.0)


def check_history(name: str, total: Panel, query: Query) -> None:
    if not np.isfinite(total.before(query.origin).values).any():
        raise TooLittleHistory(f"{name} needs at least one value before {query.origin:%Y-%m-%d} to compare with.")
    if earlier := query.earlier:
        if total.grain in ("month", "quarter"):
            raise InputError(f"{name} has one value a {total.grain}, so it compares only with what was expected.")
        known, then = (np.isfinite(span.cut(total).values[0]) for span in (query.span, earlier))
        # Sums over different dates cannot be compared. A ratio is also missing when nothing was tried.
        if len(then) != len(known) or not (then.any() if total.denominators is not None else (then == known).all()):
            raise TooLittleHistory(
                f"{name} cannot be compared with the dates from {earlier.start:%Y-%m-%d}: "
                "each date needs a value both then and now."
            )
