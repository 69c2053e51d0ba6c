"""Leaf segments, and what each would usually be."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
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


RECENT = 7
"""The fewest dates that set a leaf's level, where there are that many."""
CYCLES = 5
"""How many weeks show a segment's weekly pattern."""
_PATTERN_EVENTS = 20
"""A pattern seen in this many events is believed by half."""
_CLIP = 2.0


@dataclass(frozen=True, eq=False)
class Baseline:
    """A leaf with mean m has variance `unit * m + spread * m**2`."""

    rates: Floats
    """(leaves, dates ahead) the usual value per unit of exposure."""
    unit: float
    """The size of one event: about 1 for a count, and about one order for revenue."""
    spread: float
    doubt: Floats
    """(leaves,) the squared relative error of `rates`, which adds to `spread`."""
    past: Floats
    """(leaves, recent dates) values, with zero where nothing was exposed."""
    fitted: Floats
    """(leaves, recent dates) what the baseline says of them."""


def fit_baseline(values: Floats, exposure: Floats, ahead: int, cycle: int, groupings: list[Grouping]) -> Baseline:
    """A robust recent level times each segment's own pattern over `cycle` dates.

    `values` and `exposure` are (leaves, dates). The exposure is a ratio's denominator, or else 1 on each known date.
    """
    pattern = _pattern(values, exposure, cycle, groupings)
    # The level's dates reach further back when the latest ones are missing.
    exposed = np.flatnonzero(exposure.any(axis=0))
    recent = values.shape[1] - exposed[-max(cycle, RECENT) :][0]
    values, exposure = values[:, -recent:], exposure[:, -recent:] * pattern[:, np.arange(-recent, 0) % cycle]
    unit = _unit(values, exposure)
    level, doubt = _level(_without_outliers(values, exposure, unit).sum(axis=1), exposure.sum(axis=1), unit, groupings)
    fitted = level[:, None] * exposure
    rates = level[:, None] * pattern[:, np.arange(ahead) % cycle]
    return Baseline(rates, unit, _spread(values, fitted, unit), doubt, values, fitted)


def shrunk_level(baseline: Baseline, sums: Floats, exposed: Floats, groupings: list[Grouping]) -> Baseline:
    """The same noise around the level of other dates, such as last year's, which carries noise of its own."""
    level, doubt = _level(sums, exposed, baseline.unit, groupings)
    return replace(baseline, rates=np.broadcast_to(level[:, None], baseline.rates.shape), doubt=doubt + baseline.spread)


def _level(sums: Floats, exposed: Floats, unit: float, groupings: list[Grouping]) -> tuple[Floats, Floats]:
    """Each leaf's rate and its doubt. The prior counts as one event, so it decides only for leaves hardly seen."""
    sizes = np.abs(sums)
    prior = np.full(len(sums), (sizes.sum() + unit * 1e-3) / np.abs(exposed).sum())
    for grouping in groupings:
        prior *= ((grouping.sums(sizes) + unit) / (grouping.sums(prior * exposed) + unit))[grouping.group_of]
    return np.where(sums < 0, -1, 1) * prior * (sizes + unit) / (prior * exposed + unit), unit / (sizes + unit)


def _pattern(values: Floats, exposure: Floats, cycle: int, groupings: list[Grouping]) -> Floats:
    """(leaves, cycle) multipliers, starting with the first date ahead: the total's, then each dimension's on top."""
    pattern = np.ones((len(values), cycle))
    if cycle == 1:
        return pattern
    cycles = min(values.shape[1] // cycle, CYCLES)
    sizes = np.abs(values[:, -cycles * cycle :]).reshape(-1, cycles, cycle)
    exposure = exposure[:, -cycles * cycle :].reshape(-1, cycles, cycle)
    doubt = _PATTERN_EVENTS * _unit(sizes[:, :, 0], exposure[:, :, 0])
    for grouping in (Grouping((), np.zeros(len(values), dtype=np.int64)), *groupings):
        fitted = exposure * pattern[:, None, :]
        fitted *= _ratio(sizes.sum(axis=2), fitted.sum(axis=2))[:, :, None]
        seen, usual = (grouping.sums(each.reshape(len(values), -1)) for each in (sizes, fitted))
        weight = doubt if grouping.dimensions else doubt / _PATTERN_EVENTS
        pattern *= np.median(((seen + weight) / (usual + weight)).reshape(-1, cycles, cycle), axis=1)[grouping.group_of]
    return pattern


def _unit(values: Floats, exposure: Floats) -> float:
    """The typical leaf's variance over its mean, once the moves that all leaves share are taken out."""
    sizes = np.abs(values)
    exposure = exposure * _ratio(sizes.sum(axis=0), exposure.sum(axis=0))
    means = exposure * _ratio(sizes.sum(axis=1), exposure.sum(axis=1))[:, None]
    freedom = (means > 0).sum(axis=1) - 1
    dispersions = _ratio((sizes - means) ** 2, means).sum(axis=1)[freedom > 0] / freedom[freedom > 0]
    floor = 1e-7 * (sizes.max() or 1.0)  # values that never vary still need a scale
    return float(max(np.median(dispersions), floor)) if len(dispersions) else max(floor, 1.0)


def _without_outliers(values: Floats, exposure: Floats, unit: float) -> Floats:
    """Pulls each date to within counting noise of the leaf's median, so that an earlier incident sets no baseline."""
    rates = np.sort(np.where(exposure > 0, _ratio(values, exposure), np.inf), axis=1)
    known = (exposure > 0).sum(axis=1, keepdims=True)
    middle = sum(np.take_along_axis(rates, place, axis=1) for place in (np.maximum(known - 1, 0) // 2, known // 2)) / 2
    usual = np.where(known > 0, middle, 0) * exposure
    reach = _CLIP * np.sqrt(unit * (np.abs(usual) + 4 * unit))
    return np.clip(values, usual - reach, usual + reach)


def _spread(values: Floats, fitted: Floats, unit: float) -> float:
    """The squared relative noise that large leaves show beyond counting noise, on a typical date."""
    spreads = []
    for seen, usual in zip(np.abs(values.T[-RECENT:]), np.abs(fitted.T[-RECENT:]), strict=True):
        seen, usual = seen[usual > 0], usual[usual > 0]
        if len(usual):
            # The median of a squared normal deviate is 0.455.
            excess = (seen / usual - _median(seen / usual, usual)) ** 2 / 0.455 - unit / usual
            spreads.append(_median(excess, usual))
    return max(float(np.median(spreads)), 0.0) if spreads else 0.0


def _median(values: Floats, weights: Floats) -> float:
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))


def _ratio(numerators: Floats, denominators: Floats) -> Floats:
    return np.divide(numerators, denominators, out=np.zeros_like(numerators), where=denominators != 0)
