"""Arithmetic over metrics' names, such as `(revenue - refunds) / orders`. It is parsed, and never run as code."""

import operator
import re
from collections import deque
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

_MOST_TOKENS = 200
_NUMBER, _NAME = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?", r"[A-Za-z_][A-Za-z0-9_]*"
_PRINTED_SIGNS = str.maketrans("\N{MINUS SIGN}\N{MULTIPLICATION SIGN}\N{DIVISION SIGN}", "-*/")
_PRECEDENCE = (("+", "-"), ("*", "/"))


@dataclass(frozen=True)
class Operation:
    operator: str
    """One of + - * /."""
    left: "Expression"
    right: "Expression"


Expression: TypeAlias = float | str | Operation
"""A number, a metric's name, or an operation on two expressions."""


def parse(text: str) -> Expression:
    """Raises ValueError, with a message for whoever wrote the formula."""
    tokens = deque(re.findall(rf"{_NUMBER}|{_NAME}|\S", text.translate(_PRINTED_SIGNS)))
    if len(tokens) > _MOST_TOKENS:
        raise ValueError(f"it has over {_MOST_TOKENS} names, numbers and signs. Make a part of it a metric of its own")
    expression = _chain(tokens, 0)
    if tokens:
        raise _unexpected(tokens[0], "+, -, * or /")
    if not names_in(expression):
        raise ValueError('it names no metric. Write one such as "revenue / orders"')
    return expression


def names_in(expression: Expression) -> tuple[str, ...]:
    """Each once, from left to right."""
    if isinstance(expression, Operation):
        return tuple(dict.fromkeys((*names_in(expression.left), *names_in(expression.right))))
    return (expression,) if isinstance(expression, str) else ()


def evaluate(expression: Expression, values: Mapping[str, Any]) -> Any:
    """`values` are numbers, or arrays of one shape. Division by zero gives NaN."""
    from daybreak.core.arrays import divide  # reading a config needs no NumPy

    if not isinstance(expression, Operation):
        return values[expression] if isinstance(expression, str) else expression
    apply: dict[str, Callable[[Any, Any], Any]] = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": divide}
    return apply[expression.operator](evaluate(expression.left, values), evaluate(expression.right, values))


def degree(expression: Expression, names: Collection[str]) -> int:
    """The power in which `names` enter. In money, `revenue / orders` has degree 1, and `refunds / revenue` has 0."""
    if not isinstance(expression, Operation):
        return int(expression in names)
    left, right = degree(expression.left, names), degree(expression.right, names)
    return {"*": left + right, "/": left - right}.get(expression.operator, max(left, right))


Term: TypeAlias = tuple[str, int]
"""A metric and one of its parts: 0 for its values or a ratio's numerators, and 1 for a ratio's denominators."""
Linear: TypeAlias = dict[Term, float]
"""A weighted sum of terms."""
CONSTANT: Term = ("", 0)


def as_fraction(expression: Expression, ratios: Collection[str]) -> tuple[Linear, Linear] | None:
    """The expression as one weighted sum over another, if it is that simple: `1 - a / b` is `(b - a) / b`."""
    one = {CONSTANT: 1.0}
    if isinstance(expression, str):
        return {(expression, 0): 1.0}, {(expression, 1): 1.0} if expression in ratios else one
    if not isinstance(expression, Operation):
        return {CONSTANT: expression}, one
    left, right = as_fraction(expression.left, ratios), as_fraction(expression.right, ratios)
    if left is None or right is None:
        return None
    (a, b), (c, d), sign = left, right, -1 if expression.operator == "-" else 1
    if expression.operator == "*":
        top, bottom = _times(a, c), _times(b, d)
    elif expression.operator == "/":
        top, bottom = _times(a, d), _times(b, c)
    elif b == d:
        top, bottom = _plus(a, c, sign), b
    else:
        top, bottom = _plus(_times(a, d), _times(c, b), sign), _times(b, d)
    return (top, bottom) if top and bottom else None


def _times(left: Linear, right: Linear) -> Linear | None:
    for factor, other in ((left, right), (right, left)):
        if set(factor) == {CONSTANT}:
            return {term: factor[CONSTANT] * weight for term, weight in other.items()}
    return None


def _plus(left: Linear | None, right: Linear | None, sign: int) -> Linear | None:
    if left is None or right is None:
        return None
    return {term: left.get(term, 0) + sign * right.get(term, 0) for term in left | right}


def _chain(tokens: deque[str], level: int) -> Expression:
    """Operands joined by the operators of one level of precedence, from left to right."""
    if level == len(_PRECEDENCE):
        return _operand(tokens)
    expression = _chain(tokens, level + 1)
    while tokens and tokens[0] in _PRECEDENCE[level]:
        expression = Operation(tokens.popleft(), expression, _chain(tokens, level + 1))
    return expression


def _operand(tokens: deque[str]) -> Expression:
    if not tokens:
        raise ValueError("it ends too soon. End it with a metric's name or a number")
    token = tokens.popleft()
    if token == "-":
        return Operation("*", -1.0, _operand(tokens))
    if token == "(":
        inside = _chain(tokens, 0)
        if not tokens:
            raise ValueError("a bracket is never closed. Add )")
        if (closing := tokens.popleft()) != ")":
            raise _unexpected(closing, "+, -, *, / or )")
        return inside
    if re.fullmatch(_NAME, token):
        return token
    if re.fullmatch(_NUMBER, token) and float(token) < float("inf"):
        return float(token)
    raise _unexpected(token, "a metric's name or a number")


def _unexpected(token: str, wanted: str) -> ValueError:
    return ValueError(f"'{token}' stands where {wanted} should. Use only metrics, numbers, + - * / and brackets")
