"""Leaf segments, and what each would usually be.

A leaf has a value for every dimension, such as country=US, platform=ios, channel=paid. Leaves are too many and too
sparse to forecast one by one, so each gets a baseline: its recent level times a weekly pattern.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Self

import numpy as np
import pandas as pd

from daybreak.anomalies import tuning
from daybreak.core.arrays import Flags, Floats, Integers
from daybreak.core.segment import Segment
from daybreak.forecast.engine.compiled import kernel


@dataclass(frozen=True, eq=False)
class Grouping:
    """The segments that some dimensions cut the leaves into."""

    dimensions: tuple[str, ...]
    group_of: Integers
    """(leaves,) groups are numbered from 0, with no gaps."""

    def sums(self, values: Floats) -> Floats:
        """Adds (leaves,) up to (groups,), or (leaves, n) up to (groups, n)."""
        rows = np.require(values, float, ["C", "W"]).reshape(len(values), -1)
        return _add_rows(rows, self.group_of, self.group_of.max() + 1).reshape(-1, *values.shape[1:])


@kernel
def _add_rows(rows: Floats, group_of: Integers, groups: int) -> Floats:
    sums = np.zeros((groups, rows.shape[1]))
    for row in range(rows.shape[0]):
        for column in range(rows.shape[1]):
            sums[group_of[row], column] += rows[row, column]
    return sums


@dataclass(frozen=True, eq=False)
class Leaves:
    """Leaves as integer codes, so that they can be grouped quickly."""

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


@dataclass(frozen=True, eq=False)
class Baseline:
    """A leaf with mean m has variance `unit * m + overdispersion * m**2`."""

    rates: Floats
    """(leaves, dates ahead) the usual value per unit of exposure."""
    unit: float
    """The size of one event: about 1 for a count, and about one order for revenue."""
    overdispersion: float
    level_error: Floats
    """(leaves,) the squared relative error of `rates`, which adds to `overdispersion`."""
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
    recent = values.shape[1] - exposed[-max(cycle, tuning.LEVEL_DATES) :][0]
    values, exposure = values[:, -recent:], exposure[:, -recent:] * pattern[:, np.arange(-recent, 0) % cycle]
    unit = _unit(values, exposure)
    sums = _without_outliers(values, exposure, unit).sum(axis=1)
    level, level_error = _level(sums, exposure.sum(axis=1), unit, groupings)
    fitted = level[:, None] * exposure
    rates = level[:, None] * pattern[:, np.arange(ahead) % cycle]
    return Baseline(rates, unit, _overdispersion(values, fitted, unit), level_error, values, fitted)


def at_level_of(baseline: Baseline, sums: Floats, exposed: Floats, groupings: list[Grouping]) -> Baseline:
    """The baseline moved to the level of other dates, such as last year's, whose noise adds to its error."""
    level, level_error = _level(sums, exposed, baseline.unit, groupings)
    rates = np.broadcast_to(level[:, None], baseline.rates.shape)
    return replace(baseline, rates=rates, level_error=level_error + baseline.overdispersion)


def _level(sums: Floats, exposed: Floats, unit: float, groupings: list[Grouping]) -> tuple[Floats, Floats]:
    """Each leaf's rate and its squared relative error, by gamma-Poisson shrinkage.

    The prior is what the leaf's country, platform and so on imply. It counts as one event.
    """
    sizes = np.abs(sums)
    prior = np.full(len(sums), (sizes.sum() + unit * 1e-3) / np.abs(exposed).sum())
    for grouping in groupings:
        prior *= ((grouping.sums(sizes) + unit) / (grouping.sums(prior * exposed) + unit))[grouping.group_of]
    rates = np.where(sums < 0, -1, 1) * prior * (sizes + unit) / (prior * exposed + unit)
    return rates, unit / (sizes + unit)


def _pattern(values: Floats, exposure: Floats, cycle: int, groupings: list[Grouping]) -> Floats:
    """(leaves, cycle) multipliers, starting with the first date ahead: the total's, then each dimension's on top."""
    pattern = np.ones((len(values), cycle))
    if cycle == 1:
        return pattern
    cycles = min(values.shape[1] // cycle, tuning.PATTERN_CYCLES)
    sizes = np.abs(values[:, -cycles * cycle :]).reshape(-1, cycles, cycle)
    exposure = exposure[:, -cycles * cycle :].reshape(-1, cycles, cycle)
    unit = _unit(sizes[:, :, 0], exposure[:, :, 0])
    for grouping in (Grouping((), np.zeros(len(values), dtype=np.int64)), *groupings):
        fitted = exposure * pattern[:, None, :]
        fitted *= _ratio(sizes.sum(axis=2), fitted.sum(axis=2))[:, :, None]
        seen, usual = (grouping.sums(each.reshape(len(values), -1)) for each in (sizes, fitted))
        weight = unit * (tuning.PATTERN_PRIOR if grouping.dimensions else 1)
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
    """Winsorizes each leaf around its median, so that last week's outage does not lower its baseline."""
    rates = np.sort(np.where(exposure > 0, _ratio(values, exposure), np.inf), axis=1)
    known = (exposure > 0).sum(axis=1, keepdims=True)
    middle = sum(np.take_along_axis(rates, place, axis=1) for place in (np.maximum(known - 1, 0) // 2, known // 2)) / 2
    usual = np.where(known > 0, middle, 0) * exposure
    reach = tuning.WINSOR_LIMIT * np.sqrt(unit * (np.abs(usual) + tuning.WINSOR_EVENTS * unit))
    return np.clip(values, usual - reach, usual + reach)


def _overdispersion(values: Floats, fitted: Floats, unit: float) -> float:
    """The squared relative noise that large leaves show beyond counting noise, on a typical date."""
    spreads = []
    for seen, usual in zip(
        np.abs(values.T[-tuning.LEVEL_DATES :]), np.abs(fitted.T[-tuning.LEVEL_DATES :]), strict=True
    ):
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
