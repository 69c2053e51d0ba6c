"""Splits a gap down a metric's tree, so that at each level the parts add up to their parent's, in the top's unit."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import isclose, isfinite

import numpy as np

from daybreak.anomalies import tuning
from daybreak.anomalies.explain.query import Query, forecast_with_spread, value_over
from daybreak.anomalies.explain.splits import share_of
from daybreak.core.arrays import Flags, Floats, divide
from daybreak.core.calendar import Calendar
from daybreak.core.explanation import Factor
from daybreak.core.formula import Expression, Operation, evaluate
from daybreak.core.kinds import Arithmetic, Ratio
from daybreak.core.metric import Metric
from daybreak.core.panel import Panel
from daybreak.core.tree import Node, operands

Values = Mapping[str, float]
_NEWTON_STEPS = 30


def mean_products(actual: Floats, expected: Floats) -> Floats:
    """For each factor, the mean of the others' product along the line from expected to actual.

    A factor's change times this is its effect averaged over every order in which the factors could have changed: the
    value of Shapley (1953), "A value for n-person games", in the form of Owen (1972), "Multilinear extensions of
    games". Gauss-Legendre quadrature gives it exactly. Unlike a split of logarithms, it allows zeros and negatives.
    """
    points, weights = np.polynomial.legendre.leggauss(len(actual))
    path = expected + (points[:, None] + 1) / 2 * (actual - expected)
    others = np.stack([np.delete(path, place, axis=1).prod(axis=1) for place in range(len(actual))], axis=1)
    return np.asarray(weights @ others / 2)


def slopes(expression: Expression, actual: Values, expected: Values) -> dict[str, float]:
    """What a unit of each name's change adds to the expression. Times the changes, they add up to its own exactly."""
    if not isinstance(expression, Operation):
        return {expression: 1.0} if isinstance(expression, str) else {}
    if expression.operator in "+-":
        parts, own = [expression.left, expression.right], np.array([1, 1 if expression.operator == "+" else -1])
    else:
        parts, is_divisor = [part for part, _ in operands(expression)], [power < 0 for _, power in operands(expression)]
        now, usual = (np.array([evaluate(part, values) for part in parts], float) for values in (actual, expected))
        now, usual = (np.where(is_divisor, divide(np.ones(len(parts)), each), each) for each in (now, usual))
        own = mean_products(now, usual) * np.where(is_divisor, -now * usual, 1)  # 1/a - 1/e = -(a - e) / (a e)
    found: dict[str, float] = {}
    for part, slope in zip(parts, own.tolist(), strict=True):
        for name, inner in slopes(part, actual, expected).items():
            found[name] = found.get(name, 0.0) + slope * inner
    return found


def reconciled(expression: Expression, forecasts: Values, spreads: Values, target: float) -> dict[str, float]:
    """The forecasts, moved until the expression comes to `target`. The less certain one is, the further it moves.

    Separate forecasts do not multiply to their parent's. This is weighted least squares, by Newton's method. `spreads`
    are relative. If the target cannot be reached, the forecasts stay as they are.
    """
    values = dict(forecasts)
    for _ in range(_NEWTON_STEPS):
        reached = float(evaluate(expression, values))
        if isclose(reached, target, rel_tol=1e-13):
            return values
        gradient = slopes(expression, values, values)
        pulls = {name: (spreads[name] * values[name]) ** 2 * slope for name, slope in gradient.items()}
        step = share_of(target - reached, sum(pulls[name] * slope for name, slope in gradient.items()))
        if step is None or not isfinite(step):
            break
        values = {name: value + step * pulls[name] for name, value in values.items()}
    return values if isclose(float(evaluate(expression, values)), target, abs_tol=1e-9) else dict(forecasts)


def split_factors(
    tree: Node,
    rows: Mapping[str, Panel],
    metrics: Mapping[str, Metric],
    expected: float,
    query: Query,
    calendar: Calendar,
) -> tuple[Factor, ...]:
    """The parts of the gap between the top metric and `expected`. `rows` holds each metric's total."""
    top, total = metrics[tree.metric], rows[tree.metric]
    is_open = np.isfinite(total.sizes[0])
    # Summed factors do not multiply to a summed metric, so each is taken for a typical date, and scaled back after.
    dates = 1 if top.arithmetic.takes_last else int(query.span.cut(total.of(is_open[None] * 1.0)).values.sum())
    actual, scale = value_over(total, query.span, top.arithmetic), dates if top.arithmetic.accumulates else 1
    splitter = _Splitter(top, rows, metrics, is_open, query, calendar, dates, actual - expected)
    return splitter.factors(tree, actual / scale, expected / scale, scale)


@dataclass(frozen=True)
class _Term:
    """A node's value on a typical date of the span, and on one of the reference dates, and its forecast."""

    actual: float
    usual: float
    expected: float
    spread: float


@dataclass(frozen=True, eq=False)
class _Splitter:
    top: Metric
    rows: Mapping[str, Panel]
    metrics: Mapping[str, Metric]
    is_open: Flags
    """(dates,) those on which the top metric has a value. A factor's zero on a closed Saturday is no part of it."""
    query: Query
    calendar: Calendar
    dates: int
    gap: float

    def factors(self, node: Node, actual: float, expected: float, slope: float) -> tuple[Factor, ...]:
        """`slope` is what a unit of the node's own change adds to the top metric."""
        terms = {child.key: self._term(child) for child in node.children}
        if not terms or not all(isfinite(term.expected) for term in terms.values()):
            return ()
        usual = {key: term.expected for key, term in terms.items()}
        if not self.query.earlier:
            spreads = {key: term.spread for key, term in terms.items()}
            usual = reconciled(node.expression, usual, spreads, expected * self._usual_fit(node, terms))
        # With no orders, order value is not to blame.
        now = {key: term.actual if isfinite(term.actual) else usual[key] for key, term in terms.items()}
        own = slopes(node.expression, now, usual)
        unexplained = actual - float(evaluate(node.expression, now)), expected - float(evaluate(node.expression, usual))
        holds = all(abs(each) <= 1e-9 * max(abs(actual), abs(expected)) for each in unexplained)
        if not np.isfinite([*own.values(), *unexplained]).all() or not (holds or node.is_declared):
            return ()
        factors = [
            self._factor(node, child, now[child.key], usual[child.key], slope * own[child.key])
            for child in node.children
        ]
        if not holds:
            other = slope * (unexplained[0] - unexplained[1])
            scale = self._scale(node)
            factors.append(
                Factor(None, unexplained[0] * scale, unexplained[1] * scale, other, share_of(other, self.gap))
            )
        return tuple(factors)

    def _factor(self, parent: Node, node: Node, actual: float, expected: float, slope: float) -> Factor:
        part, scale, funnel = slope * (actual - expected), self._scale(node), self.metrics[parent.metric]
        return Factor(
            node.metric,
            actual * scale,
            expected * scale,
            part,
            share_of(part, self.gap),
            self.factors(node, actual, expected, slope),
            node.role,
            node.funnel,
            step=funnel.steps[funnel.step_metrics.index(node.metric) + 1] if node.role == "step" else "",
        )

    def _usual_fit(self, node: Node, terms: Mapping[str, _Term]) -> float:
        """What declared factors usually multiply to, over their metric. Those that leave out tax are always short."""
        if not node.is_declared or not self.metrics[node.metric].factors:
            return 1.0
        product = float(evaluate(node.expression, {key: term.usual for key, term in terms.items()}))
        row = self._row(node)
        fit = share_of(product, value_over(row, self.query.reference(row), self._per_date(node)))
        return fit if fit and isfinite(fit) else 1.0

    def _term(self, node: Node) -> _Term:
        row, arithmetic, query = self._row(node), self._per_date(node), self.query
        if not np.isfinite(row.before(query.origin).values).any():
            return _Term(np.nan, np.nan, np.nan, np.nan)
        actual, usual = (value_over(row, span, arithmetic) for span in (query.span, query.reference(row)))
        calendar = self.calendar.for_metric(node.funnel if node.role in ("entry", "per_conversion") else node.metric)
        forecast = None if query.earlier else forecast_with_spread(row, query, arithmetic, calendar)
        expected, spread = forecast or (usual, 1.0)
        return _Term(actual, usual, expected, max(spread, tuning.LEAST_SPREAD))

    def _row(self, node: Node) -> Panel:
        row = self._on_open_dates(self.rows[node.metric])
        if node.role in ("metric", "step"):
            return row
        converted, entered = self._on_open_dates(self.rows[node.funnel]).parts
        parts = (entered, row.values) if node.role == "entry" else (row.values, converted)
        return Panel.ratio(row.dates, *parts, grain=row.grain)

    def _on_open_dates(self, row: Panel) -> Panel:
        dates = self.rows[self.top.name].dates
        columns = row.dates.get_indexer(dates)

        def moved(values: Floats) -> Floats:
            return np.where(self.is_open & (columns >= 0), values[:, columns], np.nan)

        if row.denominators is None:
            return replace(row, dates=dates, values=moved(row.values))
        return Panel.ratio(dates, moved(row.parts[0]), moved(row.parts[1]), grain=row.grain)

    def _per_date(self, node: Node) -> Arithmetic:
        if self.top.arithmetic.takes_last:
            return self.top.arithmetic
        return self.metrics[node.metric].arithmetic.per_date if node.role == "metric" else Ratio()

    def _scale(self, node: Node) -> int:
        return self.dates if node.role == "metric" and self.metrics[node.metric].arithmetic.accumulates else 1
