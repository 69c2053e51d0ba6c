"""Splits a gap by segment, in the metric's own terms."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from daybreak.anomalies.explain.comparison import compare
from daybreak.anomalies.explain.leaves import Leaves
from daybreak.anomalies.explain.search import Found, find_causes
from daybreak.anomalies.explain.splits import RatioSplit, Split, share_of
from daybreak.anomalies.explain.values import Span, added_up, combine, leaves_within, queried
from daybreak.core.arrays import Flags
from daybreak.core.explanation import Cause, Explanation
from daybreak.core.observed import Observed
from daybreak.core.panel import Panel
from daybreak.core.segment import Segment

_LARGEST = 5


def split_segments(
    observed: Observed, series: Panel, span: Span, earlier: Span | None, expected: float | None
) -> Explanation:
    """`series` is the one row to explain. Without `expected`, its leaves' baselines stand in for a forecast."""
    metric, within = observed.metric, series.segments[0]
    panel = leaves_within(observed, within)
    leaves = Leaves.of(panel.segments, within)
    terms = _Terms(observed, panel, series, span, earlier or span.lead_up(series))
    scale = terms.scale(panel, series)
    wanted = None if earlier or expected is None else expected * scale
    comparison = compare(panel, series, list(leaves.groupings(1)), metric.kind, span, earlier, wanted)
    actual = float(combine(span.cut(series), metric.kind)[0])
    expected = comparison.expected / scale if expected is None else expected
    gap, split = actual - expected, comparison.split

    found = find_causes(leaves, comparison.evidence, terms.can_name) if abs(gap) > 1e-9 * abs(expected) else []
    named = np.any([np.zeros(len(panel.segments), dtype=bool), *(each.members for each in found)], axis=0)
    causes = tuple(terms.cause(split, each, named, gap) for each in found)
    largest = () if found else tuple(terms.cause(split, each, named, gap) for each in _largest(leaves, split, terms))
    rate = float(split.rate.sum()) if isinstance(split, RatioSplit) and terms.adds_up else None
    return Explanation(
        metric.name,
        span.start,
        span.end,
        actual,
        expected,
        causes,
        rest=gap - sum(cause.contribution for cause in causes) if terms.adds_up else None,
        mix=None if rate is None else gap - rate,
        rate=rate,
        within=within,
        dimensions=tuple(leaves.codes),
        largest=largest,
    )


@dataclass(frozen=True, eq=False)
class _Terms:
    """Turns sums over leaves and dates into the metric's values.

    They differ for a distinct count. It is averaged over dates, and a user may be in several leaves, so a segment is
    named only if the warehouse counted it, and its own count is what is reported.
    """

    observed: Observed
    panel: Panel
    series: Panel
    span: Span
    reference: Span

    @cached_property
    def adds_up(self) -> bool:
        return all(
            np.allclose(added_up(when.cut(self.panel)).values, when.cut(self.series).values, equal_nan=True)
            for when in (self.span, self.reference)
        )

    @cached_property
    def dates(self) -> int:
        return (
            int(np.isfinite(self.span.cut(self.series).values).sum()) if self.observed.metric.kind == "distinct" else 1
        )

    def scale(self, leaves: Panel, row: Panel) -> float:
        """What the leaves add up to for each unit of the row's own value."""
        parts, whole = added_up(self.reference.cut(leaves)), self.reference.cut(row)
        overlap = share_of(*(float(combine(each, self.observed.metric.kind)[0]) for each in (parts, whole)))
        return self.dates * (overlap if not self.adds_up and overlap and np.isfinite(overlap) else 1.0)

    def can_name(self, segment: Segment) -> bool:
        return self.adds_up or queried(self.observed, segment) is not None

    def cause(self, split: Split, found: Found, named: Flags, gap: float) -> Cause:
        cause = split.cause(found.segment, found.members, found.own, named, gap)
        if isinstance(split, RatioSplit) or cause.actual is None or cause.expected is None:
            return cause
        actual, expected = cause.actual / self.dates, cause.expected / self.dates
        contribution = cause.contribution / self.dates
        if not self.adds_up and (row := queried(self.observed, found.segment)):
            members = self.panel.select([self.panel.segments[leaf] for leaf in np.flatnonzero(found.members)])
            actual = float(np.nan_to_num(combine(self.span.cut(row), self.observed.metric.kind)[0]))
            expected = cause.expected / self.scale(members, row)
            contribution = actual - expected
        share = share_of(contribution, gap)
        return replace(cause, actual=actual, expected=expected, contribution=contribution, share=share)


def _largest(leaves: Leaves, split: Split, terms: _Terms) -> list[Found]:
    """The largest parts along the dimension whose values differ most in their contributions."""
    contributions = split.contributions(np.zeros(len(leaves.segments), dtype=bool))
    groupings = [grouping for grouping in leaves.groupings(1) if grouping.group_of.any()]
    if not groupings:
        return []
    grouping = max(
        groupings, key=lambda each: np.abs(each.sums(contributions)).sum() + np.ptp(each.sums(contributions))
    )
    sizes = np.abs(grouping.sums(contributions))
    groups = (grouping.group_of == group for group in np.argsort(-sizes)[:_LARGEST] if sizes[group])
    parts = (Found(leaves.segment(grouping.dimensions, members), members, members) for members in groups)
    return [part for part in parts if terms.can_name(part.segment)]
