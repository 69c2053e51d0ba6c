"""A slice of a metric, such as Android users in the US."""

import json
from collections.abc import Iterable, Mapping
from typing import Any, Self

OTHER = "(other)"
"""The value into which a dimension's smallest values are folded. Null is `None`, a value of its own."""
NULL = "(null)"
"""How people read and type that value."""
ALL = "(total)"
"""In a table of results, the value of a dimension that a row is not split by."""


class Segment(tuple[tuple[str, str | None], ...]):
    """(dimension, value) pairs, sorted by dimension. No pairs means the total."""

    __slots__ = ()

    @classmethod
    def of(cls, values: Mapping[str, str | None]) -> Self:
        return cls(sorted(values.items()))

    @classmethod
    def from_key(cls, key: str) -> Self:
        return cls.of(json.loads(key))

    @property
    def key(self) -> str:
        """The form in which a segment is stored."""
        return json.dumps(dict(self))

    @property
    def dimensions(self) -> tuple[str, ...]:
        return tuple(dimension for dimension, _ in self)

    def filled(self, dimensions: Iterable[str]) -> Self:
        """As a table's row names it: with `ALL` for each of these dimensions that it lacks."""
        return self.of({**dict.fromkeys(dimensions, ALL), **dict(self)})

    def overlaps(self, other: "Segment") -> bool:
        """Whether the two can share members: country=US overlaps platform=ios, but not country=DE."""
        values = dict(self)
        return all(values.get(dimension, value) == value for dimension, value in other)

    def is_within(self, other: "Segment") -> bool:
        """Whether this is `other` or a part of it. Every segment is within the total."""
        return all(pair in self for pair in other)

    def __str__(self) -> str:
        return ", ".join(f"{name}={NULL if value is None else value}" for name, value in self) or "total"

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: Any) -> Any:
        """In JSON a segment is an object from dimension to value."""
        from pydantic_core import core_schema

        return core_schema.no_info_plain_validator_function(
            lambda pairs: cls.of(dict(pairs)), serialization=core_schema.plain_serializer_function_ser_schema(dict)
        )


TOTAL = Segment()
