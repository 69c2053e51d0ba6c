"""A metric's leaf segments as integer codes, so that they can be grouped quickly."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any, Self

import numpy as np
import pandas as pd

from daybreak.core.arrays import Flags, Floats, Integers
from daybreak.core.segment import Segment


@dataclass(frozen=True, eq=False)
class Grouping:
    """The segments that some dimensions cut the leaves into."""

    dimensions: tuple[str, ...]
    group_of: Integers
    """(leaves,) groups are numbered from 0, with no gaps."""

    def sums(self, values: Floats) -> Floats:
        """Adds (leaves,) up to (groups,), or (leaves, n) up to (groups, n)."""
        return np.asarray(self._members @ values)

    @cached_property
    def _members(self) -> Any:
        from scipy.sparse import csc_array

        leaves = len(self.group_of)
        return csc_array((np.ones(leaves), self.group_of, np.arange(leaves + 1)))


@dataclass(frozen=True, eq=False)
class Leaves:
    segments: Sequence[Segment]
    codes: dict[str, Integers]
    """For each dimension, the number of each leaf's value."""

    @classmethod
    def of(cls, segments: Sequence[Segment]) -> Self:
        codes = {}
        for place, dimension in enumerate(segments[0].dimensions):
            values = np.array([segment[place][1] for segment in segments], dtype=object)
            codes[dimension] = pd.factorize(values, use_na_sentinel=False)[0]
        return cls(segments, codes)

    def groupings(self, depth: int) -> Iterator[Grouping]:
        """Every way to group by up to `depth` dimensions, the shallowest first."""
        for size in range(1, depth + 1):
            for dimensions in combinations(self.codes, size):
                keys = np.zeros(len(self.segments), dtype=np.int64)
                for dimension in dimensions:
                    keys = keys * len(keys) + self.codes[dimension]
                yield Grouping(dimensions, pd.factorize(keys)[0])

    def segment(self, dimensions: Sequence[str], members: Flags) -> Segment:
        """The name of the group that has these members."""
        leaf = dict(self.segments[int(members.argmax())])
        return Segment.of({dimension: leaf[dimension] for dimension in dimensions})
