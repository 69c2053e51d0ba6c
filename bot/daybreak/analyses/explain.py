"""Why a metric is not what was expected, for the command line, Python and Slack."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Unpack, get_args

from daybreak.analyses.inputs import Data, ReadOptions, open_input
from daybreak.anomalies.explain import explain as explain_gap
from daybreak.anomalies.incident import Incident
from daybreak.anomalies.tuning import ENGINE_HISTORY
from daybreak.core.arrays import known
from daybreak.core.errors import InputError, suggest
from daybreak.core.explanation import Against, Explanation
from daybreak.core.metric import Metric, check_metric_name
from daybreak.core.panel import dates_after
from daybreak.core.period import Period, midnight, read_day
from daybreak.core.segment import TOTAL, Segment
from daybreak.core.target import Target
from daybreak.dataset.model import Dataset
from daybreak.dataset.plan import targets_on
from daybreak.growth.targets import first_day_of
from daybreak.project import Project


def explain(
    data: Data,
    *,
    since: date | str | None = None,
    against: Against = "expected",
    target: float | None = None,
    segment: Mapping[str, str | None] | None = None,
    **reading: Unpack[ReadOptions],
) -> Explanation:
    """Name the segments behind the gap on the last date, or on all dates from `since`.

    `data` is a metric's name, a file or a DataFrame, and `by` names its dimensions. The gap is to the expected value,
    unless `against` is "last-week", "last-year" or "target". `target` is the value that those dates should have had;
    without it, the metric's target in the config applies. `segment` looks inside one segment only.
    The result's `to_frame()` gives a table.
    """
    if against not in get_args(Against):
        raise InputError(f"--against: '{against}' is not known. {suggest(against, get_args(Against))}")
    if target is not None and (against.startswith("last") or not math.isfinite(target)):
        raise InputError("--target takes a number, and does not go with --against last-week or last-year.")
    first_day = read_day(since, "since") if since else None
    source = open_input(data, **reading)
    asked = _Asked(source.project, source.dataset, source.metric)
    within = Segment.of(segment or {})
    return asked.answer(first_day, None, against if target is None else "target", within, target)


def why(
    project: Project,
    dataset: Dataset,
    name: str,
    first_day: date | None = None,
    last_day: date | None = None,
    *,
    against: Against = "expected",
    within: Segment = TOTAL,
    permitted: Collection[str] | None = None,
) -> Explanation:
    """The same from stored values. Nothing outside `within` and the `permitted` metrics is named."""
    visible = [each for each in project.settings.metric_names if permitted is None or each in permitted]
    check_metric_name(name, visible)
    if name not in dataset.metrics:
        raise InputError(f"The last run could not read {name}.")
    # The usual message would suggest other segments, which the asker may not be allowed to see.
    if not any(leaf.is_within(within) for leaf in dataset.metrics[name].leaves.segments):
        raise InputError(f"{name} has no values for {within}.")
    asked = _Asked(project, dataset, dataset.metrics[name].metric, is_for_readers=True)
    return asked.answer(first_day or last_day, last_day or first_day, against, within, None).limited_to(visible)


@dataclass(frozen=True)
class _Asked:
    project: Project | None
    dataset: Dataset
    metric: Metric
    is_for_readers: bool = False
    """Whether an error must not quote a plan file, which may hold other metrics and segments."""

    def answer(
        self, first_day: date | None, last_day: date | None, against: Against, within: Segment, expected: float | None
    ) -> Explanation:
        name = self.metric.name
        if unknown := [dimension for dimension in within.dimensions if dimension not in self.metric.dimensions]:
            raise InputError(
                f"{name} is not segmented by '{unknown[0]}'. {suggest(unknown[0], self.metric.dimensions)}"
            )
        start, end = self._dates(first_day, last_day)
        if against == "target" and expected is None:
            target = self._target(within, (end - timedelta(seconds=1)).date())
            if not first_day and first_day_of(target, self.metric) < target.last_day:
                start = midnight(first_day_of(target, self.metric))
            expected = _due(target, self.metric, start, end)
        # During an incident, what is expected is what was forecast before it, as in its alert.
        incidents = self._incidents(within, start)
        origin = min([start, *(incident.origin for incident in incidents)])
        if against == "expected" and end == Period.starting(start, self.metric.grain).end:
            told = (
                r.expected for each in incidents if each.segment == within for r in each.readings if r.date == start
            )
            expected = next(told, None)
        if against == "expected" and expected is None:
            expected = self._forecast(within, start, end, origin)
        return explain_gap(
            self.dataset.metrics,
            name,
            start,
            end,
            self.dataset.calendar,
            expected=expected,
            within=within,
            against=against,
            origin=origin,
        )

    def _forecast(self, within: Segment, start: datetime, end: datetime, origin: datetime) -> float | None:
        """What a report would expect. With under two weeks to learn from, the search goes by the segments' medians."""
        series = self.dataset.series(self.metric.name, within)
        if series.actual(start, end) is None or series.panel.before(origin).series(within).count() < ENGINE_HISTORY:
            return None
        return known(series.expected(start, end, origin).expected)

    def _dates(self, first_day: date | None, last_day: date | None) -> tuple[datetime, datetime]:
        """By default the newest date that has a value."""
        total = self.dataset.metrics[self.metric.name].total
        newest = total.series().last_valid_index()
        if newest is None:
            raise InputError(f"{self.metric.name} has no values.")
        start = midnight(first_day) if first_day else newest.to_pydatetime()
        end = dates_after(newest, 1, total.grain)[0].to_pydatetime()
        return start, min(end, midnight(last_day) + timedelta(days=1)) if last_day else end

    def _target(self, within: Segment, day: date) -> Target:
        """The target in force on a day whose deadline comes first."""
        name, goals = self.metric.name, self.project.settings.targets if self.project else ()
        own = [goal for goal in goals if (goal.metric, Segment.of(goal.segment)) == (name, within)]
        try:
            targets = targets_on(own, self.dataset, day)
        except InputError:
            if self.is_for_readers:
                raise InputError(f"The plan for {name} could not be read. `daybreak check` says why.") from None
            raise
        if current := [each for each in targets if (each.first_day or day) <= day <= each.last_day]:
            return min(current, key=lambda each: each.last_day)
        raise InputError(f"{name} has no target for {day}. Add one under [[targets]], or give --target.")

    def _incidents(self, within: Segment, start: datetime) -> list[Incident]:
        """Those that were under way at `start` and touch the segment."""
        if not self.project or self.metric.grain not in ("hour", "day"):
            return []
        from daybreak.alerting.feedback import list_incidents

        return [
            incident
            for incident in list_incidents(self.project, since=start)
            if incident.metric == self.metric.name and incident.state in ("open", "recovered", "expired")
            if incident.grain == self.metric.grain and incident.trigger != "gap" and incident.start <= start
            if (incident.state == "open" or start <= incident.last_abnormal)
            if incident.segment.is_within(within) or within.is_within(incident.segment)
        ]


def _due(target: Target, metric: Metric, start: datetime, end: datetime) -> float:
    """What a target asks of some dates. A sum's total is spread evenly over its period."""
    if not metric.arithmetic.accumulates:
        return target.value
    days = (target.last_day - first_day_of(target, metric)).days + 1
    return target.value / days * ((end - start) / timedelta(days=1))
