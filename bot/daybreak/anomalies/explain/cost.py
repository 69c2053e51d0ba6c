"""What a metric's move has come to, counted at the top of its tree."""

from collections.abc import Mapping

import numpy as np

from daybreak.anomalies.explain.held import Held
from daybreak.anomalies.explain.query import DateRange, Query, forecast_for, value_over
from daybreak.core.calendar import Calendar
from daybreak.core.explanation import Cost, Explanation, walk
from daybreak.core.observed import Observed
from daybreak.core.tree import top_of


def cost_of(found: Explanation, metrics: Mapping[str, Observed], calendar: Calendar) -> Cost | None:
    """In money if the tree leads there, or else in the highest total. A rate that leads to neither has no cost."""
    own, span = metrics[found.metric], DateRange(found.start, found.end)
    held = Held(metrics, found.within, own.total.grain, Query(span, found.start), calendar)
    top = top_of(found.metric, held.usable)
    if top != found.metric and (amount := _part_of(top, found.metric, held)):
        return Cost(top, amount)
    arithmetic = own.metric.arithmetic
    if arithmetic.accumulates:
        return Cost(found.metric, found.gap)
    if arithmetic.basis == "daily_mean":  # such as DAU, whose cost is in users for each day
        return Cost(found.metric, found.gap * int(span.cut(own.total).series().count()))
    return None


def _part_of(top: str, name: str, held: Held) -> float | None:
    """A metric's contribution to the top one's gap, but no more than reached the top.

    When a step's tracking breaks, its funnel falls and sales do not. That has cost nothing.
    """
    if not (observed := held.observed(top)):
        return None
    total, arithmetic, query = observed.total, observed.metric.arithmetic, held.query
    expected = forecast_for(total, query, arithmetic, held.calendar.for_metric(top))
    if expected is None:
        return None
    paths = [path for path in walk(held.split(held.tree(top), expected)) if path[-1].name == name]
    own = sum(path[-1].contribution for path in paths)
    above = [value_over(total, query.span, arithmetic) - expected]
    above += [factor.contribution for factor in paths[0][:-1]] if len(paths) == 1 else []
    return float(np.sign(own) * max(np.min(np.sign(own) * np.array([own, *above])), 0))
