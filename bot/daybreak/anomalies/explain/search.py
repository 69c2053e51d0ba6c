"""Finds the smallest set of segments that accounts for a gap.

A candidate says "the leaves inside me moved by one multiplier, and those outside by another". Candidates that hold a
fair part of the gap and stand out from the rest are ranked by the likelihood of that claim, and a tie goes to the one
with fewer dimensions. The best is named, its leaves are set aside, and the search repeats on the rest.

The ranking is a likelihood-ratio scan, as in Kulldorff (1997), "A spatial scan statistic", with segments for regions.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from daybreak.anomalies import tuning
from daybreak.anomalies.explain.baseline import Baseline, Grouping, Leaves
from daybreak.anomalies.explain.splits import share_of
from daybreak.core.arrays import Flags, Floats, divide
from daybreak.core.segment import Segment
from daybreak.forecast.engine.compiled import kernel

_MAD_TO_DEVIATION = 1.5  # a normal variable's standard deviation over its median absolute value
# The grid on which likelihoods are worked out. It is finest near 1, which is no move.
_STEPS = 2.0 ** np.arange(-8, 10)
MULTIPLIERS = np.sort(np.concatenate([[0.002, 0.03, 0.1, 0.25, 1, 1e4], 1 - _STEPS[_STEPS < 1], 1 + _STEPS]))


@dataclass(frozen=True, eq=False)
class Evidence:
    """How well each leaf fits the claim that it moved by some multiplier. Arrays are (leaves,)."""

    actual: Floats
    expected: Floats
    contributions: Floats
    """What each leaf's move adds to the metric's gap."""
    baseline: Baseline

    @cached_property
    def sizes(self) -> Floats:
        return np.abs(self.expected)

    @cached_property
    def gaps(self) -> Floats:
        return self.actual - self.expected

    @cached_property
    def overdispersion(self) -> Floats:
        return self.baseline.overdispersion + self.baseline.level_error

    def move(self, members: Flags) -> float:
        """How far some leaves moved together: -0.2 is a fifth less than expected."""
        return share_of(float(self.gaps @ members), float(self.sizes @ members)) or 0.0

    @cached_property
    def log_likelihoods(self) -> Floats:
        """(leaves, multipliers) negative binomial, so that thin leaves and huge ones each get their due weight.

        A real cause hits its leaves unevenly, so they may differ from each other by as much as the move itself.
        """
        # Measuring from the size of the expected value lets negative values, such as losses, be treated as counts.
        events = np.maximum(self.sizes + self.gaps, 0)[:, None] / self.baseline.unit
        means = np.maximum(self.sizes / self.baseline.unit, 1e-9)[:, None] * MULTIPLIERS
        unevenness = (MULTIPLIERS - 1) / np.maximum(MULTIPLIERS, 1)
        shape = 1 / (self.overdispersion[:, None] + unevenness**2)
        logs = _log_gamma(events + shape) - _log_gamma(shape) - shape * np.log1p(means / shape)
        logs -= events * np.log1p(shape / means)
        return np.asarray(logs - logs.max(axis=1, keepdims=True))


@dataclass(frozen=True, eq=False)
class Found:
    segment: Segment
    members: Flags
    """(leaves,) all of the segment's leaves."""
    own: Flags
    """(leaves,) those that no earlier cause holds."""


def find_causes(leaves: Leaves, evidence: Sequence[Evidence], can_name: Callable[[Segment], bool]) -> list[Found]:
    """The causes, largest first. The list is empty when no few segments account for the gap."""
    groupings = list(leaves.groupings(tuning.MAX_DEPTH))
    contributions = np.sum([each.contributions for each in evidence], axis=0)
    gap = contributions.sum()
    causes: list[Found] = []
    for each in evidence if gap else ():
        causes += _search(leaves, groupings, each, contributions, causes, can_name)
    claimed, tidied = np.zeros(len(contributions), dtype=bool), []
    # Where two causes overlap, their overlap moved furthest and may have been found first. It is no cause of its own.
    for cause in sorted(causes, key=lambda cause: -contributions[cause.members].sum() / gap):
        if not any(cause is not other and cause.segment.is_within(other.segment) for other in causes):
            tidied.append(replace(cause, own=cause.members & ~claimed))
            claimed |= cause.members
    return tidied


def _search(
    leaves: Leaves,
    groupings: list[Grouping],
    evidence: Evidence,
    contributions: Floats,
    earlier: list[Found],
    can_name: Callable[[Segment], bool],
) -> list[Found]:
    """The causes that one kind of evidence adds to the earlier ones. `contributions` are those of every kind."""
    gap = contributions.sum()
    shares = contributions / gap
    remaining = unclaimed = np.all([np.ones(len(shares), dtype=bool), *(~each.members for each in earlier)], axis=0)
    causes: list[Found] = []
    while len(earlier + causes) < tuning.MAX_CAUSES and shares[~remaining].sum() < 1 - tuning.CAUSE_SHARE:
        step = _Step(evidence, remaining, evidence.contributions * remaining / gap)
        candidates = (
            Found(leaves.segment(grouping.dimensions, members), members, members & remaining)
            for grouping in groupings
            for members in step.candidates(grouping)
        )
        ranked = sorted(candidates, key=step.score, reverse=True)
        best = next((found for found in ranked if can_name(found.segment) and step.is_unusual(found.own)), None)
        if best is None:
            break
        # A segment that moved far less than the first cause is its spill-over, or noise.
        if causes and tuning.CONTRAST * abs(evidence.move(best.own)) < abs(evidence.move(causes[0].own)):
            break
        causes.append(best)
        remaining = remaining & ~best.members
    inside, outside = evidence.move(unclaimed & ~remaining), evidence.move(remaining)
    return causes if abs(inside) >= tuning.CONTRAST * outside * np.sign(inside) else []


@dataclass(frozen=True, eq=False)
class _Step:
    """The search for one cause among the leaves that remain."""

    evidence: Evidence
    remaining: Flags
    shares: Floats

    def candidates(self, grouping: Grouping) -> Iterator[Flags]:
        """The members of each group that holds a fair share of the gap and moved clearly further than the rest."""
        shares = grouping.sums(self.shares)
        if shares.max() < tuning.CAUSE_SHARE:
            return
        size, gap, variance = map(grouping.sums, self._moments)
        rest = size.sum() - size
        inside, outside = divide(gap, size), divide(gap.sum() - gap, rest)
        error = np.sqrt(divide(variance, size**2) + divide(np.abs(variance.sum() - variance), rest**2))
        # By chance alone, the largest of n normal scores is about sqrt(2 log n), so more groups need more evidence.
        least = error * np.sqrt(tuning.SIGNIFICANCE**2 + 2 * np.log(len(size)))
        is_clear = (inside - outside) * np.sign(inside) >= least
        groups = np.flatnonzero(is_clear & (shares >= tuning.CAUSE_SHARE))
        for group in groups[np.argsort(-shares[groups])[: tuning.SHORTLIST]]:
            yield grouping.group_of == group

    def score(self, found: Found) -> float:
        """The log-likelihood that the segment moved by one multiplier and the rest by another."""
        inside = self.evidence.log_likelihoods[found.own].sum(axis=0)
        fit = np.interp(1 + self.evidence.move(found.own), MULTIPLIERS, inside) + (self._everywhere - inside).max()
        return float(fit)

    def is_unusual(self, own: Flags) -> bool:
        """Whether the segment parted from the rest by more than it does on an ordinary date."""
        baseline, rest = self.evidence.baseline, self.remaining & ~own
        sides = np.stack([own, rest]).astype(float)
        past = divide(sides @ (baseline.past - baseline.fitted), sides @ np.abs(baseline.fitted))
        deviation = _MAD_TO_DEVIATION * np.median(np.abs(np.nan_to_num(past[0] - past[1])))
        return bool(abs(self.evidence.move(own) - self.evidence.move(rest)) >= tuning.SIGNIFICANCE * deviation)

    @cached_property
    def _everywhere(self) -> Floats:
        return self.remaining @ self.evidence.log_likelihoods

    @cached_property
    def _moments(self) -> tuple[Floats, Floats, Floats]:
        """Each remaining leaf's size, gap and variance, had they all moved alike."""
        evidence = self.evidence
        sizes, growth = evidence.sizes * self.remaining, max(1 + evidence.move(self.remaining), tuning.LEAST_GROWTH)
        variances = growth * evidence.baseline.unit * sizes + evidence.overdispersion * sizes**2
        return sizes, evidence.gaps * self.remaining, variances


@kernel
def _log_gamma(values: Floats) -> Floats:
    """SciPy has one, but importing it takes longer than most searches."""
    logs = np.zeros(values.shape)
    for row in range(values.shape[0]):
        for column in range(values.shape[1]):
            logs[row, column] = math.lgamma(values[row, column])
    return logs
