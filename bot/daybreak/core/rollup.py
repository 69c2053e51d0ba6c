"""A metric over longer periods or within one segment, combined as its kind allows."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from itertools import pairwise

import numpy as np
import pandas as pd

from daybreak.core.arrays import Floats
from daybreak.core.errors import InputError, suggest
from daybreak.core.kinds import Arithmetic, Sum
from daybreak.core.observed import Observed
from daybreak.core.panel import FREQUENCIES, Panel
from daybreak.core.period import MONDAY, Grain, Period, is_shorter
from daybreak.core.segment import TOTAL, Segment

Span = tuple[datetime, datetime]


def roll_up(observed: Observed, grain: Grain, week_start: int = MONDAY) -> Observed:
    """The metric in each complete period of a longer grain."""
    own = observed.total.grain
    if grain == own:
        return observed
    if is_shorter(grain, own):
        raise InputError(f"{observed.metric.name} has one value a {own}, so it cannot be shown by the {grain}.")
    spans = [(period.start, period.end) for period in complete_periods(observed.total, grain, week_start)]
    return replace(_combine(observed, spans, grain), metric=replace(observed.metric, grain=grain))


def narrow(observed: Observed, segment: Segment) -> Observed:
    """The metric as if `segment` were all there is: it becomes the total, and its dimensions go."""
    if segment == TOTAL:
        return observed
    metric = observed.metric
    dimensions = tuple(name for name in metric.dimensions if name not in segment.dimensions)
    leaves = _within(observed.leaves, segment)
    if not leaves.segments:
        known = [str(other) for other in observed.segments.segments if other.dimensions == segment.dimensions]
        raise InputError(f"{metric.name} has no values for {segment}. {suggest(str(segment), known)}")
    watched = _within(observed.segments, segment)
    if TOTAL in watched.row_of:
        total = watched.select([TOTAL])
    elif not dimensions:
        total = leaves
    elif metric.arithmetic.is_recounted:
        raise InputError(f"{metric.name} is a distinct count, queried for one, two or all dimensions, not {segment}.")
    elif metric.arithmetic.is_recomputed:
        raise InputError(f"{metric.name} is a formula, worked out for one, two or all dimensions, not {segment}.")
    else:
        total = added_up(leaves)
    periods = {grain: _within(panel, segment) for grain, panel in observed.periods.items()}
    parts = watched.select([part for part in watched.segments if part != TOTAL])
    return Observed(replace(metric, dimensions=dimensions), total, parts, leaves, periods)


def complete_periods(panel: Panel, grain: Grain, week_start: int = MONDAY) -> list[Period]:
    """The periods that lie wholly within the panel's dates."""
    if panel.dates.empty:
        return []
    first, end = panel.dates[0].to_pydatetime(), panel.end
    period, periods = Period.containing(first, grain, week_start), []
    while period.end <= end:
        if period.start >= first:
            periods.append(period)
        period = period.following()
    return periods


def _combine(observed: Observed, spans: Sequence[Span], grain: Grain) -> Observed:
    starts = pd.DatetimeIndex([start for start, _ in spans], dtype="datetime64[us]")
    arithmetic = observed.metric.arithmetic

    def combined(panel: Panel) -> Panel:
        parts = (
            [_each_span(panel.of(part), Sum(), spans) for part in panel.parts] if panel.denominators is not None else []
        )
        if arithmetic.is_recounted or arithmetic.is_recomputed:
            values = _queried(panel, [panel, *observed.periods.values()], spans)
            whole = Panel(starts, values, panel.segments, grain)
            return replace(whole, numerators=values * parts[1], denominators=parts[1]) if parts else whole
        if parts:
            return Panel.ratio(starts, parts[0], parts[1], panel.segments, grain)
        return Panel(starts, _each_span(panel, arithmetic, spans), panel.segments, grain)

    return Observed(observed.metric, combined(observed.total), combined(observed.segments), combined(observed.leaves))


def _each_span(panel: Panel, arithmetic: Arithmetic, spans: Sequence[Span]) -> Floats:
    """(segments, spans)"""
    columns = [arithmetic.over_dates(panel.between(start, end)) for start, end in spans]
    return np.reshape(columns, (len(spans), len(panel.segments))).T.copy()


def _queried(panel: Panel, sources: Sequence[Panel], spans: Sequence[Span]) -> Floats:
    """Distinct counts are looked up where a span is exactly a period that was queried. They are never added."""
    values = np.full((len(panel.segments), len(spans)), np.nan)
    for source in sources:
        if source.dates.empty:
            continue
        edges = pd.date_range(source.dates[0], source.end, freq=FREQUENCIES[source.grain]).to_pydatetime()
        column_of = {span: column for column, span in enumerate(pairwise(edges))}
        rows = [row for row, segment in enumerate(panel.segments) if segment in source.row_of]
        source_rows = [source.row_of[panel.segments[row]] for row in rows]
        for column, span in enumerate(spans):
            if span in column_of:
                values[rows, column] = source.values[source_rows, column_of[span]]
    return values


def _within(panel: Panel, segment: Segment) -> Panel:
    inside = panel.select([part for part in panel.segments if part.is_within(segment)])
    names = tuple(Segment(pair for pair in part if pair not in segment) for part in inside.segments)
    return replace(inside, segments=names)


def added_up(leaves: Panel) -> Panel:
    if leaves.numerators is not None and leaves.denominators is not None:
        parts = leaves.numerators.sum(axis=0, keepdims=True), leaves.denominators.sum(axis=0, keepdims=True)
        return Panel.ratio(leaves.dates, *parts, grain=leaves.grain)
    total = pd.DataFrame(leaves.values).sum(min_count=1).to_numpy()
    return Panel(leaves.dates, total[None], grain=leaves.grain)
