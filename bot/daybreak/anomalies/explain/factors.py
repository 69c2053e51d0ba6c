"""Splits a declared product, such as revenue = visitors × conversion × order value, among its factors."""

from collections.abc import Mapping
from math import isclose

import numpy as np

from daybreak.anomalies.explain.splits import share_of
from daybreak.anomalies.explain.values import Span, combine, forecast_for, series_of
from daybreak.core.arrays import Floats
from daybreak.core.calendar import Calendar
from daybreak.core.explanation import Explanation, Factor
from daybreak.core.metric import Kind
from daybreak.core.observed import Observed
from daybreak.core.panel import Panel


def shapley(actual: Floats, expected: Floats) -> Floats:
    """Each factor's effect on the product, averaged over every order in which the factors could have changed.

    That equals its change times the mean of the others' product along the straight line from expected to actual,
    which Gauss-Legendre quadrature gives exactly. Unlike a split of logarithms, it allows zeros and negatives.
    """
    points, weights = np.polynomial.legendre.leggauss(len(actual))
    path = expected + (points[:, None] + 1) / 2 * (actual - expected)
    others = np.stack([np.delete(path, place, axis=1).prod(axis=1) for place in range(len(actual))], axis=1)
    return np.asarray((actual - expected) * (weights @ others) / 2)


def split_factors(
    metrics: Mapping[str, Observed], found: Explanation, series: Panel, earlier: Span | None, calendar: Calendar
) -> tuple[Factor, ...]:
    """Nothing unless every factor has all of the dates and the segment that `found` is about."""
    metric, span = metrics[found.metric].metric, Span(found.start, found.end)
    rows = {name: series_of(metrics[name], found.within) for name in metric.factors if name in metrics}
    terms = {name: row for name, row in rows.items() if row is not None and row.dates[-1] >= span.cut(series).dates[-1]}
    if not terms or len(terms) < len(metric.factors):
        return ()
    # A sum over n dates is n times a mean, so with every term taken as a mean or a weighted rate, products agree.
    kind: Kind = "level" if metric.kind == "level" else "distinct"
    dates = np.isfinite(span.cut(series).values).sum() if metric.kind == "sum" else 1

    def over(when: Span) -> Floats:
        return np.array([combine(when.cut(row), kind)[0] for row in terms.values()])

    reference = earlier or span.lead_up(series)
    expected = over(reference)
    if not earlier:
        usual_fit = share_of(expected.prod(), combine(reference.cut(series), kind)[0]) or 1.0
        forecasts = [forecast_for(row, span, kind, calendar.for_metric(name)) for name, row in terms.items()]
        expected = np.array([old if new is None else new for old, new in zip(expected, forecasts, strict=True)])
        expected = _multiplying_to(expected, usual_fit * found.expected / dates)
    if np.isnan(expected).any():
        return ()
    actual = np.where(np.isnan(over(span)), expected, over(span))  # with no orders, order value is not to blame
    parts = dates * shapley(actual, expected)
    shown = [dates if metrics[name].metric.kind == "sum" else 1 for name in terms]
    factors = [
        Factor(name, float(now * scale), float(usual * scale), float(part), share_of(float(part), found.gap))
        for name, now, usual, part, scale in zip(terms, actual, expected, parts, shown, strict=True)
    ]
    if not isclose(parts.sum(), found.gap, abs_tol=1e-9 * abs(found.expected)):
        left, usual = float(found.actual - dates * actual.prod()), float(found.expected - dates * expected.prod())
        factors.append(Factor(None, left, usual, left - usual, share_of(left - usual, found.gap)))
    return tuple(factors)


def _multiplying_to(values: Floats, product: float) -> Floats:
    """Separate forecasts do not multiply to the metric's own, so each is moved by the same proportion."""
    needed = share_of(product, values.prod())
    return values * needed ** (1 / len(values)) if needed and needed > 0 else values
