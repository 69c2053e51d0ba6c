"""The arithmetic by which segments add up to a gap."""

from dataclasses import dataclass

import numpy as np

from daybreak.anomalies.explain.query import DateRange
from daybreak.core.arrays import Flags, Floats
from daybreak.core.explanation import Cause
from daybreak.core.kinds import Arithmetic
from daybreak.core.observed import Observed
from daybreak.core.panel import Panel
from daybreak.core.period import Period
from daybreak.core.segment import TOTAL, Segment


def share_of(part: float, gap: float) -> float | None:
    return part / gap if gap else None


@dataclass(frozen=True, eq=False)
class SumSplit:
    """Each leaf contributes its actual less its expected value. Arrays are (leaves,)."""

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
    """A mix and rate decomposition, after Kitagawa (1955), "Components of a difference between two rates".

    With numerators n, denominators d adding up to D, an expected ratio R and expected values marked by 0:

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


def movers(observed: Observed, period: Period, earlier: Period, *, limit: int = 6) -> tuple[Cause, ...]:
    """The one-dimension segments that changed most, unusually or not. Those of two dimensions overlap."""
    arithmetic = observed.metric.arithmetic
    by_period = observed.periods.get(period.grain)
    totals, panel = (by_period, by_period) if by_period else (observed.total, observed.segments)
    now, before = DateRange(period.start, period.end), DateRange(earlier.start, earlier.end)
    total = totals.select([TOTAL])
    gap = float(arithmetic.over_dates(now.cut(total))[0] - arithmetic.over_dates(before.cut(total))[0])
    if np.isnan(gap):
        return ()
    causes = []
    for dimension in observed.metric.dimensions:
        rows = panel.select([segment for segment in panel.segments if segment.dimensions == (dimension,)])
        if len(rows.segments) > 1:
            split = _between(now.cut(rows), before.cut(rows), arithmetic)
            nothing = np.zeros(len(rows.segments), dtype=bool)
            for row in np.argsort(-np.abs(split.contributions(nothing)))[:limit]:
                members = np.arange(len(rows.segments)) == row
                causes.append(split.cause(rows.segments[row], members, members, nothing, gap))
    return tuple(sorted((c for c in causes if c.contribution), key=lambda cause: -abs(cause.contribution))[:limit])


def _between(now: Panel, before: Panel, arithmetic: Arithmetic) -> Split:
    if now.denominators is None:
        usual = np.nan_to_num(arithmetic.over_dates(before))
        return SumSplit(np.nan_to_num(arithmetic.over_dates(now)), usual, usual != 0)
    amount, weight, usual, usual_weight = (np.nansum(each, axis=1) for each in (*now.parts, *before.parts))
    rates = np.nan_to_num(np.where(usual_weight != 0, arithmetic.over_dates(before), arithmetic.over_dates(now)))
    return RatioSplit(amount, weight, usual, usual_weight, rates, usual_weight != 0)
