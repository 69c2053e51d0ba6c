"""The segments that moved most, whether or not that was unusual."""

import numpy as np

from daybreak.anomalies.explain.splits import RatioSplit, Split, SumSplit
from daybreak.anomalies.explain.values import Span, combine
from daybreak.core.explanation import Cause
from daybreak.core.metric import Kind
from daybreak.core.observed import Observed
from daybreak.core.panel import Panel
from daybreak.core.period import Period
from daybreak.core.segment import TOTAL


def movers(observed: Observed, period: Period, earlier: Period, *, limit: int = 6) -> tuple[Cause, ...]:
    """Values of single dimensions by the size of their change. Those of different dimensions overlap."""
    kind = observed.metric.kind
    by_period = observed.periods.get(period.grain)
    totals, panel = (by_period, by_period) if by_period else (observed.total, observed.segments)
    now, before = Span(period.start, period.end), Span(earlier.start, earlier.end)
    total = totals.select([TOTAL])
    gap = float(combine(now.cut(total), kind)[0] - combine(before.cut(total), kind)[0])
    if np.isnan(gap):
        return ()
    causes = []
    for dimension in observed.metric.dimensions:
        rows = panel.select([segment for segment in panel.segments if segment.dimensions == (dimension,)])
        if len(rows.segments) > 1:
            split, nothing = _between(now.cut(rows), before.cut(rows), kind), np.zeros(len(rows.segments), dtype=bool)
            for row in np.argsort(-np.abs(split.contributions(nothing)))[:limit]:
                members = np.arange(len(rows.segments)) == row
                causes.append(split.cause(rows.segments[row], members, members, nothing, gap))
    return tuple(sorted((c for c in causes if c.contribution), key=lambda cause: -abs(cause.contribution))[:limit])


def _between(now: Panel, before: Panel, kind: Kind) -> Split:
    if now.numerators is None or now.denominators is None or before.numerators is None or before.denominators is None:
        usual = np.nan_to_num(combine(before, kind))
        return SumSplit(np.nan_to_num(combine(now, kind)), usual, usual != 0)
    amount, weight, usual, usual_weight = (
        np.nansum(each, axis=1) for each in (now.numerators, now.denominators, before.numerators, before.denominators)
    )
    rates = np.nan_to_num(np.where(usual_weight != 0, combine(before, kind), combine(now, kind)))
    return RatioSplit(amount, weight, usual, usual_weight, rates, usual_weight != 0)
