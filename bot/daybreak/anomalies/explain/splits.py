"""The arithmetic by which leaves add up to a gap. Arrays are (leaves,)."""

from dataclasses import dataclass

import numpy as np

from daybreak.core.arrays import Flags, Floats
from daybreak.core.explanation import Cause
from daybreak.core.segment import Segment


def share_of(part: float, gap: float) -> float | None:
    return part / gap if gap else None


@dataclass(frozen=True, eq=False)
class SumSplit:
    actual: Floats
    expected: Floats
    seen: Flags
    """Whether the leaf had any value on the dates that `expected` comes from."""

    @property
    def sizes(self) -> Floats:
        return np.abs(self.expected)

    def contributions(self, named: Flags) -> Floats:
        return self.actual - self.expected

    def cause(self, segment: Segment, members: Flags, own: Flags, named: Flags, gap: float) -> Cause:
        contribution = float(self.contributions(named)[own].sum())
        return Cause(
            segment,
            float(self.actual[members].sum()),
            float(self.expected[members].sum()),
            contribution,
            share_of(contribution, gap),
            "new" if not self.seen[members].any() else None if self.actual[members].any() else "vanished",
        )


@dataclass(frozen=True, eq=False)
class RatioSplit:
    """With numerators n, denominators d adding up to D, an expected ratio R and expected values marked by 0:

        contribution = ((n - R d) - g (n0 - R d0)) / D        rate = (n - r0 d) / D        mix = contribution - rate

    Contributions add up to the gap for any g. Taking g as the growth of the leaves that no cause holds charges a shift
    in weight to the segment that moved, and not partly to those that it crowded out.
    """

    numerators: Floats
    denominators: Floats
    expected_numerators: Floats
    expected_denominators: Floats
    expected_rates: Floats
    seen: Flags

    @property
    def sizes(self) -> Floats:
        return np.abs(self.expected_numerators)

    @property
    def rate(self) -> Floats:
        return (self.numerators - self.expected_rates * self.denominators) / float(self.denominators.sum())

    def contributions(self, named: Flags) -> Floats:
        rest = self.expected_denominators[~named].sum()
        return self.at_growth(self.denominators[~named].sum() / rest if rest else 1.0)

    def at_growth(self, growth: float) -> Floats:
        overall = self.expected_numerators.sum() / self.expected_denominators.sum()
        now = self.numerators - overall * self.denominators
        usual = self.expected_numerators - overall * self.expected_denominators
        return np.asarray((now - growth * usual) / self.denominators.sum())

    def cause(self, segment: Segment, members: Flags, own: Flags, named: Flags, gap: float) -> Cause:
        contribution, rate = float(self.contributions(named)[own].sum()), float(self.rate[own].sum())
        actual = share_of(float(self.numerators[members].sum()), float(self.denominators[members].sum()))
        return Cause(
            segment,
            actual,
            share_of(float(self.expected_numerators[members].sum()), float(self.expected_denominators[members].sum())),
            contribution,
            share_of(contribution, gap),
            "new" if not self.seen[members].any() else "vanished" if actual is None else None,
            mix=contribution - rate,
            rate=rate,
        )


Split = SumSplit | RatioSplit
