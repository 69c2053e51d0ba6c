"""The sections that show how a report's metrics fit together: the tree below the top one, and each funnel."""

from contextlib import suppress
from typing import Any

import numpy as np

from daybreak.anomalies.explain import explain
from daybreak.brief.figures import Funnel, FunnelStep
from daybreak.core.arrays import known
from daybreak.core.errors import InputError
from daybreak.core.explanation import Against, Explanation
from daybreak.core.period import MONTHS, Period
from daybreak.core.tree import tree_of
from daybreak.reporting.compare import gap
from daybreak.reporting.view import View


def tree(view: View) -> dict[str, Any]:
    """The period's move in the metric with the largest tree, money first."""
    period, metrics = view.period, {name: observed.metric for name, observed in view.dataset.metrics.items()}
    sizes = {name: len(tree_of(name, metrics).parts) for name in view.scored if not metrics[name].steps}
    tops = [name for name, size in sizes.items() if size and view.series[name].actual(period.start, period.end)]
    if not tops:
        return {}
    top = max(tops, key=lambda name: (metrics[name].unit == "currency", sizes[name]))
    found = explain_period(view, top, period)
    return {"tree": found if found and found.factors else None}


def explain_period(view: View, name: str, period: Period) -> Explanation | None:
    """Months and quarters differ in length, so they are set against their forecast, and others against last week."""
    baselines: tuple[Against, ...] = ("expected",) if period.grain in MONTHS else ("last-week", "expected")
    for against in baselines:
        with suppress(InputError):  # too little came before it
            expected = view.series[name].expected(period.start, period.end).expected if against == "expected" else None
            return explain(
                view.dataset.metrics,
                name,
                period.start,
                period.end,
                view.dataset.calendar,
                expected=known(expected),
                within=view.segment,
                against=against,
            ).limited_to(view.names)
    return None


def funnels(view: View) -> dict[str, Any]:
    found = (_funnel(view, name) for name, scored in view.scored.items() if scored.metric.steps)
    return {"funnels": tuple(filter(None, found))}


def _funnel(view: View, name: str) -> Funnel | None:
    """The last period all of whose entrants have had their time to convert."""
    metric, end = view.scored[name].metric, min(view.period.end, view.series[name].panel.end)
    period = view.dataset.calendar.last_complete(end, view.period.grain)
    before = view.dataset.calendar.previous(period)
    rates = [view.dataset.series(step, view.segment).panel for step in metric.step_metrics]
    reached = [rates[0].of(rates[0].parts[1]), *(rate.of(rate.parts[0]) for rate in rates)]
    now, then = (
        [float(np.nansum(each.between(span.start, span.end).values)) for each in reached] for span in (period, before)
    )
    if not now[0]:
        return None

    def rate(users: list[float], place: int) -> float | None:
        return users[place] / users[place - 1] if place and users[place - 1] else None

    steps = (
        FunnelStep(name=step, users=now[at], rate=rate(now, at), against_previous=gap(rate(now, at), rate(then, at)))
        for at, step in enumerate(metric.steps)
    )
    return Funnel(metric=name, period=period, steps=tuple(steps), rate=now[-1] / now[0])
