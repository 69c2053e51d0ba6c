"""Explains one metric's gap over a range of dates."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np

from daybreak.anomalies.explain.comparison import compare
from daybreak.anomalies.explain.factors import split_factors
from daybreak.anomalies.explain.segments import split_segments
from daybreak.anomalies.explain.values import Span, combine, forecast_for, series_of
from daybreak.core.calendar import Calendar
from daybreak.core.errors import InputError, TooLittleHistory
from daybreak.core.explanation import Against, Cause, Explanation
from daybreak.core.observed import Observed
from daybreak.core.panel import Panel, dates_after
from daybreak.core.segment import TOTAL, Segment

_DAYS_BACK = {"last-week": 7, "last-year": 364}  # whole weeks, so that weekdays match


def explain(
    metrics: Mapping[str, Observed],
    name: str,
    start: datetime,
    end: datetime,
    calendar: Calendar,
    *,
    expected: float | None = None,
    within: Segment = TOTAL,
    against: Against = "expected",
) -> Explanation:
    """Split the gap of `metrics[name]` from `start` up to `end`. Its factors, if any, are looked up in `metrics`.

    `expected` is the value of `within` over the range: a forecast or a target. Without it, the default engine gives
    the forecast made before `start`. Against last week or last year, the earlier values are used instead.
    """
    observed, span = metrics[name], Span(start, end)
    series, kind = series_of(observed, within), observed.metric.kind
    if series is None:
        raise InputError(f"{name} has no values for {within}.")
    span = _up_to_last_value(name, series, span)
    earlier = span.back(_DAYS_BACK[against]) if against in _DAYS_BACK else None
    _check_history(name, series, span, earlier)
    if earlier:
        expected = float(combine(earlier.cut(series), kind)[0])
    elif expected is None:
        expected = forecast_for(series, span, kind, calendar.for_metric(name))
    found = replace(split_segments(observed, series, span, earlier, expected), against=against)
    if name == "dau" and "new_users" in metrics:
        causes = tuple(_with_returning_share(cause, metrics["new_users"], span, earlier) for cause in found.causes)
        found = replace(found, causes=causes)
    return replace(found, factors=split_factors(metrics, found, series, earlier, calendar))


def _up_to_last_value(name: str, series: Panel, span: Span) -> Span:
    now = span.cut(series)
    known = now.dates[np.isfinite(now.values[0])]
    if known.empty:
        dates = series.dates[np.isfinite(series.values[0])]
        has = f" Its values run from {dates[0]:%Y-%m-%d} to {dates[-1]:%Y-%m-%d}." if len(dates) else ""
        raise InputError(f"{name} has no value for {span.start:%Y-%m-%d}.{has}")
    return Span(span.start, dates_after(known[-1], 1, series.grain)[0].to_pydatetime())


def _check_history(name: str, series: Panel, span: Span, earlier: Span | None) -> None:
    if not np.isfinite(series.before(span.start).values).any():
        raise TooLittleHistory(f"{name} needs at least one value before {span.start:%Y-%m-%d} to compare with.")
    if earlier:
        known, then = (np.isfinite(each.cut(series).values[0]) for each in (span, earlier))
        # Sums over different dates cannot be compared. A ratio is also missing when nothing was tried.
        if not (np.array_equal(then, known) or (series.denominators is not None and then.any())):
            raise TooLittleHistory(f"{name} needs a value for each date from {earlier.start:%Y-%m-%d} to compare with.")


def _with_returning_share(cause: Cause, new_users: Observed, span: Span, earlier: Span | None) -> Cause:
    """DAU is new users plus returning ones, so the part of a gap that new users do not cover is returning users."""
    series = series_of(new_users, cause.segment)
    if series is None or series.dates[-1] < span.end - timedelta(days=1) or series.dates[0] >= span.start:
        return cause
    if cause.actual is None or cause.expected is None or cause.actual == cause.expected:
        return cause
    arrived = compare(series, series, [], "sum", span, earlier, None)
    gap = (combine(span.cut(series), "sum")[0] - arrived.expected) / len(span.cut(series).dates)
    return replace(cause, returning_share=float(1 - gap / (cause.actual - cause.expected)))
