"""The part of the metrics' tree that has values for one segment and one range of dates."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from daybreak.anomalies import tuning
from daybreak.anomalies.explain.factors import split_factors
from daybreak.anomalies.explain.query import Query, check_history, forecast_for
from daybreak.anomalies.explain.segments import split_segments
from daybreak.anomalies.explain.splits import share_of
from daybreak.core.calendar import Calendar
from daybreak.core.errors import InputError
from daybreak.core.explanation import Factor
from daybreak.core.metric import Metric
from daybreak.core.observed import Observed
from daybreak.core.period import Grain, is_shorter
from daybreak.core.rollup import narrow, roll_up
from daybreak.core.segment import Segment
from daybreak.core.tree import Node, split_of


@dataclass(frozen=True, eq=False)
class Held:
    metrics: Mapping[str, Observed]
    within: Segment
    grain: Grain
    query: Query
    calendar: Calendar
    _narrowed: dict[str, Observed | None] = field(default_factory=dict)

    def observed(self, name: str) -> Observed | None:
        """A metric within the segment, if it has that segment and the dates."""
        if name not in self._narrowed and name in self.metrics:
            self._narrowed[name] = None
            with suppress(InputError):
                found = roll_up(narrow(self.metrics[name], self.within), self.grain, self.calendar.week_start)
                check_history(name, found.total, self.query)
                self._narrowed[name] = found if found.total.end >= self.query.span.end else None
        return self._narrowed.get(name)

    def tree(self, name: str) -> Node:
        """The tree is grown again without any metric that turns out to have no values here."""
        usable, tree = self.usable, split_of(name, self.usable)
        while tree.children and (lacking := {node.metric for node in tree.walk() if not self.observed(node.metric)}):
            usable = {each: metric for each, metric in usable.items() if each not in lacking}
            tree = split_of(name, usable) if name in usable else Node(name)
        return tree

    def split(self, tree: Node, expected: float) -> tuple[Factor, ...]:
        if not tree.children:
            return ()
        rows = {node.metric: found.total for node in tree.walk() if (found := self.observed(node.metric))}
        return split_factors(tree, rows, self.usable, expected, self.query, self.calendar)

    def segments_of(self, factor: Factor) -> tuple[Segment, ...]:
        """The causes of a factor's own move, if they account for most of it."""
        observed = self.observed(factor.metric) if factor.metric and factor.role in ("metric", "step") else None
        if not observed or not observed.metric.dimensions:
            return ()
        metric, query, calendar = observed.metric, self.query, self.calendar.for_metric(observed.metric.name)
        expected = None if query.earlier else forecast_for(observed.total, query, metric.arithmetic, calendar)
        causes = split_segments(observed, query, expected).causes
        share = share_of(sum(cause.contribution for cause in causes), factor.actual - factor.expected) or 0
        return tuple(cause.segment for cause in causes) if share >= tuning.MAIN_SEGMENT_SHARE else ()

    @cached_property
    def usable(self) -> dict[str, Metric]:
        return {
            name: observed.metric
            for name, observed in self.metrics.items()
            if set(self.within.dimensions) <= set(observed.metric.dimensions)
            and not is_shorter(self.grain, observed.total.grain)
        }
