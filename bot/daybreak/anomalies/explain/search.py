"""Finds the smallest set of segments that accounts for a gap.

A candidate says "the leaves inside me moved by one multiplier, and those outside by another". Candidates that hold a
fair part of the gap and stand out from the rest are ranked by the likelihood of that claim, less a charge for each
dimension. The best is named, its leaves are set aside, and the search repeats while much of the gap remains.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from daybreak.anomalies.explain.evidence import Evidence
from daybreak.anomalies.explain.leaves import Grouping, Leaves
from daybreak.core.arrays import Flags, Floats, divide
from daybreak.core.segment import Segment

MAX_DEPTH = 3
MAX_CAUSES = 4
SMALLEST_SHARE = 0.15
"""A cause holds at least this much of the gap."""
ENOUGH = 0.75
"""The search stops once the causes hold this much."""
LEAST = 0.5
"""Causes that together hold less than this are no answer."""
CONTRAST = 2.0
"""A cause moved at least this many times as far as the rest."""
CHARGE = 1.0
"""The log-likelihood that each dimension must earn."""
SURE = 2.0
"""Standard deviations by which a cause must part from the rest."""
_SHORTLIST = 20


@dataclass(frozen=True, eq=False)
class Found:
    segment: Segment
    members: Flags
    """(leaves,) all of the segment's leaves."""
    own: Flags
    """(leaves,) those that no earlier cause holds."""


def find_causes(leaves: Leaves, evidence: Sequence[Evidence], can_name: Callable[[Segment], bool]) -> list[Found]:
    """Nothing means that no segment, and no few segments, account for the gap."""
    groupings = list(leaves.groupings(MAX_DEPTH))
    contributions = np.sum([each.contributions for each in evidence], axis=0)
    gap = contributions.sum()
    if not gap:
        return []
    remaining = np.ones(len(contributions), dtype=bool)
    causes: list[Found] = []
    for each in evidence:
        while len(causes) < MAX_CAUSES and contributions[~remaining].sum() / gap < ENOUGH:
            step = _Step(each, remaining, each.contributions * remaining / gap)
            candidates = (
                Found(leaves.segment(grouping.dimensions, members), members, members & remaining)
                for grouping in groupings
                for members in step.candidates(grouping)
            )
            ranked = sorted(candidates, key=step.score, reverse=True)
            best = next((found for found in ranked if can_name(found.segment) and step.is_unusual(found.own)), None)
            if best is None:
                break
            causes.append(best)
            remaining = remaining & ~best.members
    return causes if contributions[~remaining].sum() / gap >= LEAST else []


@dataclass(frozen=True, eq=False)
class _Step:
    """The search for one cause among the leaves that remain."""

    evidence: Evidence
    remaining: Flags
    shares: Floats

    def candidates(self, grouping: Grouping) -> Iterator[Flags]:
        """The members of each group that holds a fair share of the gap and moved clearly further than the rest."""
        shares = grouping.sums(self.shares)
        if shares.max() < SMALLEST_SHARE:
            return
        evidence = self.evidence
        sizes = np.abs(evidence.expected) * self.remaining
        gaps = (evidence.actual - evidence.expected) * self.remaining
        variances = max(1 + gaps.sum() / sizes.sum(), 1) * evidence.baseline.unit * sizes + evidence.spread * sizes**2
        size, gap, variance = (grouping.sums(each) for each in (sizes, gaps, variances))
        rest = size.sum() - size
        inside, outside = divide(gap, size), divide(gap.sum() - gap, rest)
        surprise = (inside - outside) ** 2 / (divide(variance, size**2) + divide(variance.sum() - variance, rest**2))
        is_clear = surprise >= SURE**2 + 2 * np.log(len(size))
        stands_out = np.abs(inside) >= CONTRAST * outside * np.sign(inside)
        groups = np.flatnonzero(is_clear & stands_out & (shares >= SMALLEST_SHARE))
        for group in groups[np.argsort(-shares[groups])[:_SHORTLIST]]:
            yield grouping.group_of == group

    def score(self, found: Found) -> float:
        sides = np.stack([found.own, self.remaining & ~found.own]) @ self.evidence.log_likelihoods
        return float(sides.max(axis=1).sum()) - CHARGE * len(found.segment)

    def is_unusual(self, own: Flags) -> bool:
        """Whether the segment parted from the rest by more than it does on an ordinary date."""
        evidence, baseline = self.evidence, self.evidence.baseline
        sides = np.stack([own, self.remaining & ~own]).astype(float)
        now = divide(sides @ (evidence.actual - evidence.expected), sides @ np.abs(evidence.expected))
        past = divide(sides @ (baseline.past - baseline.fitted), sides @ np.abs(baseline.fitted))
        usual = 1.5 * np.median(np.abs(np.nan_to_num(past[0] - past[1])))
        return bool(abs(now[0] - now[1]) >= SURE * usual)
