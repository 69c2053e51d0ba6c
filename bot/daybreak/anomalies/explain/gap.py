"""Explains one metric's gap over a range of dates."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime

import numpy as np

from daybreak.anomalies.explain.comparison import compare
from daybreak.anomalies.explain.held import Held
from daybreak.anomalies.explain.query import DateRange, Query, check_history, forecast_for, value_over
from daybreak.anomalies.explain.segments import split_segments
from daybreak.core.calendar import Calendar
from daybreak.core.errors import InputError
from daybreak.core.explanation import Against, Cause, Explanation, Factor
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
    """Split the gap of `metrics[name]` from `start` up to `end`. Its tree goes as far as `metrics` do.

    `expected` is the value of `within` over the range: a forecast or a target. Without it, the default engine gives
    the forecast made at `origin`, by default the start. Against last week or last year, those values are used instead.
    """
    observed = narrow(metrics[name], within)
    metric, total = observed.metric, observed.total
    query = Query(_up_to_last_value(name, total, DateRange(start, end)), origin or start, _DAYS_BACK.get(against, 0))
    check_history(name, total, query)
    if query.earlier:
        expected = value_over(total, query.earlier, metric.arithmetic)
    elif expected is None:
        expected = forecast_for(total, query, metric.arithmetic, calendar.for_metric(name))
    found = split_segments(observed, query, expected)
    held = Held(metrics, within, total.grain, query, calendar)
    tree = held.tree(name)
    found = replace(found, factors=held.split(tree, found.expected), is_quotient=tree.is_quotient)
    if (main := found.main_factor) and (suspects := held.segments_of(main)):
        factors = _with_segments(found.factors, found.main_factors, tuple(_inside(within, each) for each in suspects))
        found = replace(split_segments(observed, query, expected, suspects), factors=factors)
    is_dau = name == "dau" and total.grain == "day"

    def in_full(cause: Cause) -> Cause:
        cause = replace(cause, segment=_inside(within, cause.segment))
        new_users = Held(metrics, cause.segment, "day", query, calendar).observed("new_users") if is_dau else None
        return _with_returning_share(cause, new_users.total, query) if new_users else cause

    return replace(
        found,
        causes=tuple(map(in_full, found.causes)),
        largest=tuple(map(in_full, found.largest)),
        against=against,
        within=within,
    )


def _inside(within: Segment, segment: Segment) -> Segment:
    return Segment.of(dict(within) | dict(segment))


def _with_segments(
    factors: Sequence[Factor], path: Sequence[Factor], segments: tuple[Segment, ...]
) -> tuple[Factor, ...]:
    """The tree, with `segments` on the factor at the end of `path`."""
    first, *rest = path
    changed = (
        replace(first, factors=_with_segments(first.factors, rest, segments))
        if rest
        else replace(first, segments=segments)
    )
    return tuple(changed if factor is first else factor for factor in factors)


def _up_to_last_value(name: str, total: Panel, span: DateRange) -> DateRange:
    known = span.cut(total).series().dropna().index
    if known.empty:
        dates = total.series().dropna().index
        has = f" Its values run from {dates[0]:%Y-%m-%d} to {dates[-1]:%Y-%m-%d}." if len(dates) else ""
        raise InputError(f"{name} has no value for {span.start:%Y-%m-%d}.{has}")
    return DateRange(span.start, dates_after(known[-1], 1, total.grain)[0].to_pydatetime())


def _with_returning_share(cause: Cause, new_users: Panel, query: Query) -> Cause:
    """DAU is new users plus returning ones, so the part of a gap that new users do not cover is returning users."""
    if cause.actual is None or cause.expected is None or cause.actual == cause.expected:
        return cause
    expected = compare(new_users, new_users, [], Sum(), query, None).expected
    gap = (value_over(new_users, query.span, Sum()) - expected) / (query.span.end - query.span.start).days
    return replace(cause, returning_share=1 - gap / (cause.actual - cause.expected)) if np.isfinite(gap) else cause
