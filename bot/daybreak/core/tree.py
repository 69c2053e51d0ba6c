"""The tree of identities below a metric, as its formulas, funnels and `factors` imply it.

`order_value = revenue / purchases` also says that revenue = purchases × order_value. With two more formulas of that
kind and a funnel that ends in a purchase, revenue is DAU × conversion × orders per buyer × order value, and conversion
is the product of the funnel's steps and of the two ratios that tie the funnel to DAU and to buyers.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial, reduce
from math import prod
from typing import Literal

from daybreak.core.formula import Expression, Operation, parse
from daybreak.core.metric import Metric

Role = Literal["metric", "step", "entry", "per_conversion"]
"""A metric; a funnel's step; the users who enter a funnel over `metric`; or `metric` over those who complete one."""

_MOST_LEVELS = 6


@dataclass(frozen=True)
class Node:
    metric: str
    role: Role = "metric"
    funnel: str = ""
    children: tuple["Node", ...] = ()
    expression: Expression = ""
    """The node's value, from its children's keys."""
    is_declared: bool = False
    """Whether the user gave this split. One that was only inferred is dropped on dates when it does not hold."""
    is_quotient: bool = False
    """Whether its children are only its numerator and denominator."""

    @property
    def key(self) -> str:
        return self.metric if self.role in ("metric", "step") else f"{self.role} {self.metric}"

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.children:
            yield from child.walk()

    @property
    def parts(self) -> set[str]:
        """The metrics below it."""
        return {node.key for node in self.walk()} - {self.metric}


def tree_of(name: str, metrics: Mapping[str, Metric]) -> Node:
    """The tree as far as `metrics` hold it. A quotient is a factor of its numerator, and not a parent of it."""
    return _grow(Node(name), metrics, frozenset())


def split_of(name: str, metrics: Mapping[str, Metric]) -> Node:
    """What explains a metric's own move: its tree or, for a quotient that has none, its inputs."""
    tree, metric = tree_of(name, metrics), metrics[name]
    if tree.children or not _quotient(metric.formula) or not set(metric.inputs) <= set(metrics):
        return tree
    return replace(_formula(metric), is_quotient=True)


def top_of(name: str, metrics: Mapping[str, Metric]) -> str:
    """The metric in which a move of this one is best counted: money if its tree leads there, or else a total."""
    trees = {each: tree_of(each, metrics).parts for each, metric in metrics.items() if metric.arithmetic.accumulates}
    above = [each for each, parts in trees.items() if name in parts or each == name]
    money = [each for each in above if metrics[each].unit == "currency"]
    return name if name in money else max(money or above, key=lambda each: len(trees[each]), default=name)


def operands(expression: Expression, power: int = 1) -> list[tuple[Expression, int]]:
    """A product's operands, each with its power: `a / (b + c)` gives `a` with 1 and `b + c` with -1."""
    if not isinstance(expression, Operation) or expression.operator not in "*/":
        return [(expression, power)]
    return operands(expression.left, power) + operands(
        expression.right, power if expression.operator == "*" else -power
    )


@dataclass(frozen=True)
class _Quotient:
    """A formula such as `100 * buyers / dau`."""

    scale: float
    numerator: str
    denominator: str


@lru_cache(maxsize=4096)
def _quotient(formula: str) -> _Quotient | None:
    parts = operands(parse(formula)) if formula else []
    numbers = [(part, power) for part, power in parts if isinstance(part, float) and part]
    names = {power: part for part, power in parts if isinstance(part, str)}
    if len(names) != 2 or len(parts) != len(numbers) + 2:
        return None
    return _Quotient(prod(number**power for number, power in numbers), names[1], names[-1])


def _grow(node: Node, metrics: Mapping[str, Metric], above: frozenset[str]) -> Node:
    """Of several splits, a declared one is taken, or else the one that reaches furthest."""
    if node.role != "metric" or len(above) >= _MOST_LEVELS:
        return node
    above |= {node.metric}
    grown = []
    for split in _splits(metrics[node.metric], metrics):
        if all(child.metric in metrics and child.key not in above for child in split.children):
            grown.append(replace(split, children=tuple(_grow(child, metrics, above) for child in split.children)))
            if split.is_declared:
                break
    return max(grown, key=lambda each: len(list(each.walk())), default=node)


def _splits(metric: Metric, metrics: Mapping[str, Metric]) -> Iterator[Node]:
    """Each way to write a metric in terms of others, the declared ones first."""
    name, quotient = metric.name, _quotient(metric.formula)
    if metric.factors:
        yield replace(_product(name, [*map(Node, metric.factors)]), is_declared=True)
    if metric.formula and not quotient:
        yield _formula(metric)
    if metric.step_metrics[1:]:
        yield _product(name, [Node(step, "step", name) for step in metric.step_metrics])
    for other in metrics.values():
        if (rate := _quotient(other.formula)) and rate.numerator == name:
            yield _product(name, [Node(rate.denominator), Node(other.name)], 1 / rate.scale)
    if metric.outcome_of:
        yield _product(name, [Node("dau"), *_through_funnel(metric)])
    if quotient and quotient.denominator == "dau" and (count := metrics.get(quotient.numerator)) and count.outcome_of:
        yield _product(name, _through_funnel(count), quotient.scale)


def _formula(metric: Metric) -> Node:
    return Node(metric.name, children=tuple(map(Node, metric.inputs)), expression=metric.expression, is_declared=True)


def _through_funnel(count: Metric) -> list[Node]:
    """count / DAU = entered / DAU × converted / entered × count / converted."""
    funnel = count.outcome_of
    return [Node("dau", "entry", funnel), Node(funnel), Node(count.name, "per_conversion", funnel)]


def _product(name: str, children: Sequence[Node], scale: float = 1.0) -> Node:
    first: Expression = scale
    expression = reduce(partial(Operation, "*"), (child.key for child in children), first)
    return Node(name, children=tuple(children), expression=expression)
