"""Splits a declared product, such as revenue = visitors × conversion × order value, among its factors."""

from collections.abc import Mapping
from math import isclose

import numpy as np

from daybreak.anomalies.explain.query import Query, forecast_for, value_over
from daybreak.anomalies.explain.splits import share_of
from daybreak.core.arrays import Floats
from daybreak.core.calendar import Calendar
from daybreak.core.explanation import Explanation, Factor
from daybreak.core.metric import Metric
from daybreak.core.observed import Observed
from daybreak.core.panel import Panel


def shapley(actual: Floats, expected: Floats) -> Floats:
    """Each factor's effect on the product, averaged over every order in which the factors could have changed.

    This is the value of Shapley (1953), "A value for n-person games". It equals the factor's change times the mean of
    the others' product along the line from expected to actual (Owen, 1972, "Multilinear extensions of games"), which
    Gauss-Legendre quadrature gives exactly. Unlike a split of logarithms, it allows zeros and negatives.
    """
    points, weights = np.polynomial.legendre.leggauss(len(actual))
    path = expected + (points[:, None] + 1) / 2 * (actual - expected)
    others = np.stack([np.delete(path, place, axis=1).prod(axis=1) for place in range(len(actual))], axis=1)
    return np.asarray((actual - expected) * (weights @ others) / 2)


def split_factors(
    observed: Observed, terms: Mapping[Metric, Panel], found: Explanation, query: Query, calendar: Calendar
) -> tuple[Factor, ...]:
    """Each factor's part of the gap that was `found`. `terms` holds each factor's total."""
    # Summed factors do not multiply to a summed metric, so each is taken for a typical date, and scaled back after.
    own = observed.metric.arithmetic
    per_date = {m: own if own.takes_last else m.arithmetic.per_date for m in (observed.metric, *terms)}
    dates = int(query.span.cut(observed.total).series().count()) if own.accumulates else 1
    reference = query.reference(observed.total)
    actual, expected = (
        np.array([value_over(row, span, per_date[m]) for m, row in terms.items()]) for span in (query.span, reference)
    )
    if np.isnan(expected).any():
        return ()
    if not query.earlier:
        usual_fit = share_of(expected.prod(), value_over(observed.total, reference, per_date[observed.metric])) or 1.0
        forecasts = [forecast_for(row, query, per_date[m], calendar.for_metric(m.name)) for m, row in terms.items()]
        expected = np.array([old if new is None else new for old, new in zip(expected, forecasts, strict=True)])
        expected = _multiplying_to(expected, usual_fit * found.expected / dates)
    actual = np.where(np.isnan(actual), expected, actual)  # with no orders, order value is not to blame
    parts = dates * shapley(actual, expected)
    factors = []
    for term, now, usual, part in zip(terms, actual.tolist(), expected.tolist(), parts.tolist(), strict=True):
        scale = dates if term.arithmetic.accumulates else 1
        factors.append(Factor(term.name, now * scale, usual * scale, part, share_of(part, found.gap)))
    if not isclose(parts.sum(), found.gap, abs_tol=1e-9 * abs(found.expected)):
        now, usual = float(found.actual - dates * actual.prod()), float(found.expected - dates * expected.prod())
        factors.append(Factor(None, now, usual, now - usual, share_of(now - usual, found.gap)))
    return tuple(factors)


def _multiplying_to(values: Floats, product: float) -> Floats:
    """Separate forecasts do not multiply to the metric's own, so each is moved by the same proportion."""
    needed = share_of(product, values.prod())
    return values * needed ** (1 / len(values)) if needed and needed > 0 else values
