"""Explains one metric's gap over a range of dates."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import datetime

import numpy as np

from daybreak.anomalies.explain.comparison import compare
from daybreak.anomalies.explain.factors import split_factors
from daybreak.anomalies.explain.query import DateRange, Query, forecast_for, value_over
from daybreak.anomalies.explain.segments import split_segments
from daybreak.core.calendar import Calendar
from daybreak.core.errors import InputError, TooLittleHistory
from daybreak.core.explanation import Against, Cause, Explanation
from daybreak.core.kinds import Sum
from daybreak.core.observed import Observed
from daybreak.core.panel import Panel, dates_after
from daybreak.core.rollup import narrow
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
    origin: datetime | None = None,
) -> Explanation:
    """Split the gap of `metrics[name]` from `start` up to `end`. Its factors, if any, are looked up in `metrics`.

    `expected` is the value of `within` over the range: a forecast or a target. Without it, the default engine gives
    the forecast made at `origin`, by default the start. Against last week or last year, those values are used instead.
    """
    observed = narrow(metrics[name], within)
    metric, total = observed.metric, observed.total
    query = Query(_up_to_last_value(name, total, DateRange(start, end)), origin or start, _DAYS_BACK.get(against, 0))
    _check_history(name, total, query)
    if query.earlier:
        expected = value_over(total, query.earlier, metric.arithmetic)
    elif expected is None:
        expected = forecast_for(total, query, metric.arithmetic, calendar.for_metric(name))
    found = split_segments(observed, query, expected)

    def in_full(cause: Cause) -> Cause:
        cause = replace(cause, segment=Segment.of(dict(within) | dict(cause.segment)))
        new_users = _total_of(metrics.get("new_users"), cause.segment, query) if name == "dau" else None
        return _with_returning_share(cause, new_users, query) if new_users else cause

    terms = {factor: _total_of(metrics.get(factor), within, query) for factor in metric.factors}
    known = {metrics[factor].metric: row for factor, row in terms.items() if row}
    return replace(
        found,
        causes=tuple(map(in_full, found.causes)),
        largest=tuple(map(in_full, found.largest)),
        factors=split_factors(observed, known, found, query, calendar) if 0 < len(known) == len(terms) else (),
        against=against,
        within=within,
    )


def _up_to_last_value(name: str, total: Panel, span: DateRange) -> DateRange:
    known = span.cut(total).series().dropna().index
    if known.empty:
        dates = total.series().dropna().index
        has = f" Its values run from {dates[0]:%Y-%m-%d} to {dates[-1]:%Y-%m-%d}." if len(dates) else ""
        raise InputError(f"{name} has no value for {span.start:%Y-%m-%d}.{has}")
    return DateRange(span.start, dates_after(known[-1], 1, total.grain)[0].to_pydatetime())


def _check_history(name: str, total: Panel, query: Query) -> None:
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


def _total_of(observed: Observed | None, segment: Segment, query: Query) -> Panel | None:
    """Another metric's row for a segment, if it has that segment and the dates."""
    if observed:
        with suppress(InputError):
            total = narrow(observed, segment).total
            _check_history(observed.metric.name, total, query)
            return total if dates_after(total.dates[-1], 1, total.grain)[0] >= query.span.end else None
    return None


def _with_returning_share(cause: Cause, new_users: Panel, query: Query) -> Cause:
    """DAU is new users plus returning ones, so the part of a gap that new users do not cover is returning users."""
    if cause.actual is None or cause.expected is None or cause.actual == cause.expected or new_users.grain != "day":
        return cause
    expected = compare(new_users, new_users, [], Sum(), query, None).expected
    gap = (value_over(new_users, query.span, Sum()) - expected) / (query.span.end - query.span.start).days
    return replace(cause, returning_share=1 - gap / (cause.actual - cause.expected)) if np.isfinite(gap) else cause
