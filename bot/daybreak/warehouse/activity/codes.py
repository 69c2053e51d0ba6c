"""Segments as whole numbers, with a digit for each dimension, which databases group and sort far faster than text."""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from daybreak.core.arrays import Integers
from daybreak.core.segment import OTHER, Segment
from daybreak.warehouse.database import placeholder
from daybreak.warehouse.dialects import Dialect
from daybreak.warehouse.grid import watched_groupings

# A digit is 0 where the segment takes in all of a dimension. The values' own digits follow these.
_NULL, _OTHER = 1, 2


@dataclass(frozen=True)
class Codes:
    values: dict[str, list[str]]
    """Each dimension's kept values, sorted. Any other is folded into `(other)`."""
    folded: list[str]
    """The dimensions that had too many values to keep them all."""

    @property
    def count(self) -> int:
        """One more than the largest code."""
        return math.prod(self.bases.values())

    @cached_property
    def bases(self) -> dict[str, int]:
        return {name: len(values) + _OTHER + 1 for name, values in sorted(self.values.items())}

    @cached_property
    def weights(self) -> dict[str, int]:
        bases = list(self.bases.values())
        return {name: math.prod(bases[place + 1 :]) for place, name in enumerate(self.bases)}

    @property
    def groupings(self) -> list[tuple[str, ...]]:
        """The sets of dimensions to count by: none, each, each pair, and all."""
        return list(dict.fromkeys([(), *watched_groupings(self.bases), tuple(self.bases)]))

    @property
    def unknown(self) -> int:
        """The leaf whose values are all null."""
        return _NULL * sum(self.weights.values())

    @property
    def bound_values(self) -> list[str]:
        return [value for name in self.bases for value in self.values[name]]

    def digits(self, codes: Integers, name: str) -> Integers:
        return codes // self.weights[name] % self.bases[name]

    def project(self, codes: Integers, grouping: Iterable[str]) -> Integers:
        """The segments of `grouping` that hold these."""
        return sum((self.digits(codes, name) * self.weights[name] for name in grouping), np.zeros_like(codes))

    def code(self, segment: Segment) -> int:
        return sum(self._names(name).index(value, _NULL) * self.weights[name] for name, value in segment)

    def segments(self, codes: Integers) -> tuple[Segment, ...]:
        names = {name: self._names(name) for name in self.bases}
        digits = {name: self.digits(codes, name).tolist() for name in self.bases}
        return tuple(
            Segment((name, names[name][digit]) for name in names if (digit := digits[name][row]))
            for row in range(len(codes))
        )

    def translate(self, codes: Integers, earlier: Self) -> Integers:
        """Codes from before new values were seen, as they are now."""
        translated = np.zeros_like(codes)
        for name, weight in self.weights.items():
            digit_of = {value: digit for digit, value in enumerate(self._names(name))}
            digits = np.array([0, *(digit_of[value] for value in earlier._names(name)[_NULL:])])
            translated += digits[earlier.digits(codes, name)] * weight
        return translated

    def leaf_sql(self, texts: Sequence[str], dialect: Dialect) -> str:
        """A row's code, given each dimension's value as text, in sorted order. It binds `bound_values`."""
        terms, bound = [], 0
        for (name, weight), text in zip(self.weights.items(), texts, strict=True):
            digit = f"CASE WHEN {text} IS NULL THEN {_NULL} ELSE {_OTHER} END"
            if choices := [placeholder(bound + place) for place in range(len(self.values[name]))]:
                digit = f"COALESCE({dialect.position(text, choices)} + {_OTHER}, {digit})"
            terms.append(f"{digit} * {weight}")
            bound += len(choices)
        return " + ".join(terms) or "0"

    def digit_sql(self, code: str, name: str, dialect: Dialect) -> str:
        return dialect.modulo(dialect.divide(code, self.weights[name]), self.bases[name])

    def project_sql(self, code: str, grouping: Collection[str], dialect: Dialect) -> str:
        return " + ".join(f"{self.digit_sql(code, name, dialect)} * {self.weights[name]}" for name in grouping) or "0"

    def _names(self, name: str) -> list[str | None]:
        return ["", None, OTHER, *self.values[name]]
