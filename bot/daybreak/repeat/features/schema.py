"""What a log offers, and the small pieces from which its queries are written."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

ACTIONS = ("buy", "click", "cart", "favourite")
THINGS = {"item": "items", "category": "categories", "brand": "brands"}
NUMBERS = ("amount", "quantity")
COLUMNS = ("merchant", "action", *THINGS, *NUMBERS)


class Dialect(Protocol):
    def divide(self, number: str, by: int) -> str: ...
    def text(self, expression: str) -> str: ...


@dataclass(frozen=True)
class Schema:
    """The queries read two tables. Like every step, they are named so as not to hide a table of the user's.

    `step_events` has `user_id`, `seconds`, `day`, `deed` (the action's place in `ACTIONS`, from 1), the `columns`, and
    `segment_0` and so on. `step_people` has a row for each `person`, which is a user's id as text, with `attribute_0`
    and so on. Merchants, segments and attributes are text, and an unknown merchant is the empty text.
    """

    columns: tuple[str, ...]
    """Those of `COLUMNS` that the log has."""
    segments: tuple[str, ...] = ()
    attributes: tuple[str, ...] = ()

    @property
    def has_merchants(self) -> bool:
        return "merchant" in self.columns

    @property
    def keys(self) -> tuple[str, ...]:
        return ("user_id", "merchant") if self.has_merchants else ("user_id",)

    @property
    def levels(self) -> dict[str, tuple[str, ...]]:
        """Whose activity is described, and the columns that tell them apart."""
        return {"buyer": self.keys} | ({"user": ("user_id",), "merchant": ("merchant",)} if self.has_merchants else {})

    @property
    def categories(self) -> dict[str, str]:
        """The features that are text, and what the user calls them."""
        segments = {f"segment_{place}": name for place, name in enumerate(self.segments)}
        return segments | {f"attribute_{place}": name for place, name in enumerate(self.attributes)}

    @property
    def is_purchase(self) -> str:
        """A condition on the event `e`. A refund is not a purchase."""
        return "e.deed = 1" + " AND COALESCE(e.amount, 0) >= 0" * ("amount" in self.columns)


@dataclass(frozen=True)
class Part:
    """A query whose rows are keyed by `cut` and `keys`."""

    keys: tuple[str, ...]
    measures: tuple[str, ...]
    sql: str


def per_cut(source: str, keys: tuple[str, ...], cuts: str, condition: str, measures: dict[str, str]) -> Part:
    """Aggregates the rows `d` of a source for each row `c` of `cuts`."""
    sql = f"""SELECT {select("c", ("cut", *keys))}, {named(measures)}
FROM {source} AS d JOIN step_{cuts} AS c ON {same("d", "c", keys)}
WHERE {condition} GROUP BY {listed("c", ("cut", *keys))}"""
    return Part(keys, tuple(measures), sql)


def select(table: str, columns: Sequence[str]) -> str:
    return named({column: f"{table}.{column}" for column in columns})


def named(expressions: dict[str, str]) -> str:
    return ", ".join(f"{expression} AS {name}" for name, expression in expressions.items())


def listed(table: str, columns: Sequence[str]) -> str:
    return ", ".join(f"{table}.{column}" for column in columns)


def same(one: str, other: str, columns: Sequence[str]) -> str:
    return " AND ".join(f"{one}.{column} = {other}.{column}" for column in columns)


def count(condition: str, amount: str = "1") -> str:
    return f"SUM(CASE WHEN {condition} THEN {amount} ELSE 0 END)"


def is_kept(most: int) -> str:
    """Thins rows that know their `place` in a `crowd` evenly down to `most`."""
    return f"FLOOR(1e0 * place * {most} / crowd) > FLOOR(1e0 * (place - 1) * {most} / crowd)"
