"""Splits a gap by segment, in the metric's own units."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from daybreak.anomalies import tuning
from daybreak.anomalies.explain.baseline import Grouping, Leaves
from daybreak.anomalies.explain.comparison import compare
from daybreak.anomalies.explain.query import DateRange, Query, value_over
from daybreak.anomalies.explain.search import Found, find_causes
from daybreak.anomalies.explain.splits import RatioSplit, Split, share_of
from daybreak.core.arrays import Flags
from daybreak.core.explanation import Cause, Explanation
from daybreak.core.observed import Observed
from daybreak.core.panel import Panel
from daybreak.core.rollup import added_up
from daybreak.core.segment import Segment

_LARGEST = 5


def split_segments(
    observed: Observed, query: Query, expected: float | None, suspects: Sequence[Segment] = ()
) -> Explanation:
    """The gap's causes, or else its largest parts. Without `expected`, the leaves' baselines are the forecast.

    `suspects` are the segments in which the main factor moved. That is a clearer signal than the metric's own, which
    has every factor's noise, so they come first if they hold most of this gap too.
    """
    metric, total, span = observed.metric, observed.total, query.span
    leaves = Leaves.of(observed.leaves.segments)
    dimensions = list(leaves.groupings(1))
    units = _Units(observed, span, query.reference(total))
    scale = units.scale(observed.leaves, total)
    wanted = None if query.earlier or expected is None else expected * scale
    comparison = compare(observed.leaves, total, dimensions, metric.arithmetic, query, wanted)
    actual = value_over(total, span, metric.arithmetic)
    expected = comparison.expected / scale if expected is None else expected
    gap, split = actual - expected, comparison.split

    has_gap = abs(gap) > 1e-9 * abs(expected)
    found = find_causes(leaves, comparison.evidence, units.can_name) if has_gap else []
    found = _with_suspects(found, [each for each in suspects if units.can_name(each)], leaves, split) if has_gap else []
    largest = _largest(leaves, dimensions, split) if has_gap and not found else []
    named = np.any([np.zeros(len(leaves.segments), dtype=bool), *(each.members for each in found)], axis=0)
    causes = tuple(units.cause(split, each, named, gap) for each in found)
    rate = float(split.rate.sum()) if isinstance(split, RatioSplit) and units.adds_up else None
    return Explanation(
        metric.name,
        span.start,
        span.end,
        actual,
        expected,
        causes,
        rest=gap - sum(cause.contribution for cause in causes) if units.adds_up else None,
        mix=None if rate is None else gap - rate,
        rate=rate,
        dimensions=metric.dimensions,
        largest=tuple(units.cause(split, each, named, gap) for each in largest if units.can_name(each.segment)),
    )


@dataclass(frozen=True, eq=False)
class _Units:
    """Turns sums over leaves and dates into the metric's values.

    They differ for a distinct count. It is averaged over dates, and a user may be in several leaves, so a segment is
    named only if the warehouse counted it, and its own count is what is reported.
    """

    observed: Observed
    span: DateRange
    reference: DateRange

    @cached_property
    def adds_up(self) -> bool:
        leaves, total = self.observed.leaves, self.observed.total
        return all(
            np.allclose(added_up(when.cut(leaves)).values, when.cut(total).values, rtol=1e-9, equal_nan=True)
            for when in (self.span, self.reference)
        )

    @cached_property
    def dates(self) -> int:
        """What to divide a sum over the span by: for a distinct count, the number of dates that make its value."""
        arithmetic, total = self.observed.metric.arithmetic, self.span.cut(self.observed.total)
        return int(np.count_nonzero(arithmetic.weights(total))) if arithmetic.is_recounted else 1

    def scale(self, leaves: Panel, row: Panel) -> float:
        """What the leaves add up to over the span, for each unit of the row's own value."""
        parts, whole = added_up(self.reference.cut(leaves)), self.reference.cut(row)
        overlap = share_of(*(float(self.observed.metric.arithmetic.over_dates(each)[0]) for each in (parts, whole)))
        return float(self.dates * (overlap if not self.adds_up and overlap and np.isfinite(overlap) else 1))

    def queried(self, segment: Segment) -> Panel | None:
        panels = (self.observed.segments, self.observed.leaves)
        return next((panel.select([segment]) for panel in panels if segment in panel.row_of), None)

    def can_name(self, segment: Segment) -> bool:
        return self.adds_up or self.queried(segment) is not None

    def cause(self, split: Split, found: Found, named: Flags, gap: float) -> Cause:
        cause = split.cause(found.segment, found.members, found.own, named, gap)
        if cause.actual is None or cause.expected is None:
            return cause
        actual, expected, contribution = (
            float(x / self.dates) for x in (cause.actual, cause.expected, cause.contribution)
        )
        if not self.adds_up and (row := self.queried(found.segment)):
            leaves = self.observed.leaves
            members = leaves.select([leaves.segments[leaf] for leaf in np.flatnonzero(found.members)])
            actual = float(np.nan_to_num(value_over(row, self.span, self.observed.metric.arithmetic)))
            expected = cause.expected / self.scale(members, row)
            contribution = contribution if isinstance(split, RatioSplit) else actual - expected
        share = share_of(contribution, gap)
        return replace(cause, actual=actual, expected=expected, contribution=contribution, share=share)


def _with_suspects(found: list[Found], suspects: Sequence[Segment], leaves: Leaves, split: Split) -> list[Found]:
    if not suspects:
        return found
    apart = [each.segment for each in found if not any(each.segment.overlaps(suspect) for suspect in suspects)]
    claimed, merged = np.zeros(len(leaves.segments), dtype=bool), []
    contributions = split.contributions(claimed)
    for segment in (*suspects, *apart):
        members = np.array([leaf.is_within(segment) for leaf in leaves.segments])
        merged.append(Found(segment, members, members & ~claimed))
        claimed = claimed | members
    shares = [share_of(contributions[each.own].sum(), contributions.sum()) or 0 for each in merged[: len(suspects)]]
    return merged if sum(shares) >= tuning.MAIN_SEGMENT_SHARE and min(shares) > 0 else found


def _largest(leaves: Leaves, dimensions: list[Grouping], split: Split) -> list[Found]:
    """The largest parts of the gap, along the dimension in which it is least in proportion to the segments' sizes."""
    contributions = split.contributions(np.zeros(len(leaves.segments), dtype=bool))
    beyond_share = contributions - contributions.sum() * split.sizes / (split.sizes.sum() or 1)
    divided = [grouping for grouping in dimensions if grouping.group_of.any()]
    if not divided:
        return []
    grouping = max(divided, key=lambda each: np.abs(each.sums(beyond_share)).max())
    parts = np.abs(grouping.sums(contributions))
    groups = (grouping.group_of == group for group in np.argsort(-parts)[:_LARGEST] if parts[group])
    return [Found(leaves.segment(grouping.dimensions, members), members, members) for members in groups]
