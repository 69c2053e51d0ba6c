"""A Brief as a reader meets it: what comes first, and which charts go with it. No figure is worked out here."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, get_args

from daybreak.brief.figures import EventEffect, Funnel, Heading, Highlight, MetricOutlook, Point, Reading, Trend
from daybreak.brief.model import Brief, Story
from daybreak.brief.verdict import CalmReason
from daybreak.config.style import StyleSettings
from daybreak.core.explanation import Explanation
from daybreak.core.observed import Lateness
from daybreak.core.period import is_shorter
from daybreak.growth.findings import TargetStatus
from daybreak.render.charts import cohorts
from daybreak.render.charts.plot import Plot
from daybreak.render.charts.series import Sparkline, TargetLine, points_table, series_chart
from daybreak.render.charts.tree import FunnelBars, Tree
from daybreak.render.charts.trend import TrendChart, TrendKey
from daybreak.render.templating import Words

_WORST_FIRST = ("alert", "late", "gap", "unusual", "expected", "unjudged")


class Report:
    def __init__(self, brief: Brief, style: StyleSettings) -> None:
        self.brief = brief
        self.say = Words(style, brief.metrics)
        self.is_long = is_shorter("day", brief.period.grain)

    @property
    def context(self) -> dict[str, Any]:
        """What a report's templates can use."""
        shared = {"brief": self.brief, "report": self, "metrics": self.brief.metrics, "say": self.say}
        return shared | {"cohorts": cohorts, "most": None}

    @cached_property
    def urgent(self) -> list[Story]:
        return [story for story in self.brief.stories if self.mood_of(story) == "bad"]

    @cached_property
    def welcome(self) -> list[Story]:
        return [story for story in self.brief.stories if self.mood_of(story) == "good"]

    @cached_property
    def headline_story(self) -> Story | None:
        """A week's or a month's verdict is about that period, and not about trouble that began after it."""
        end = self.brief.period.end
        return next((story for story in self.urgent if not self.is_long or story.incidents[0].start < end), None)

    @property
    def other_headings(self) -> list[Heading]:
        """The first few that no story gives, money first."""
        others = [h for h in self.brief.headings if all(story.heading != h for story in self.brief.stories)]
        return sorted(others, key=lambda heading: self.brief.metrics[heading.metric].unit != "currency")[:3]

    def dashboards(self, story: Story) -> list[tuple[str, str]]:
        """The first few addresses that its metrics name, each with a label."""
        linked = (self.brief.metrics[incident.metric] for incident in reversed(story.incidents))
        labels = {metric.dashboard: self.say.dashboard(metric.name) for metric in linked if metric.dashboard}
        return list(reversed(labels.items()))[:3]

    @property
    def takeaways(self) -> list[str]:
        """Under the verdict of a week or a month, the rest of what a reader in a hurry should know."""
        brief, say = self.brief, self.say
        if not self.is_long or brief.campaign:
            return [say.day_heading(heading) for heading in self.other_headings]
        compared = [reading for reading in brief.readings if reading.against_previous]
        money = [reading for reading in compared[1:] if brief.metrics[reading.metric].unit == "currency"]
        moves = {highlight.metric for highlight in brief.highlights if not highlight.incident}
        leading = compared[:1] + ([] if brief.highlights else money[:1])
        lines = [
            *(say.since_then(story, brief) for story in self.urgent[:1] if not self.headline_story),
            *(say.period_verdict(reading) for reading in leading if reading.metric not in moves),
            *(say.target_odds(status, "target") for status in brief.targets[:2] if not brief.highlights),
        ]
        return [line for line in lines if line != say.verdict(self)]

    def story_of(self, highlight: Highlight) -> Story | None:
        return next((story for story in self.brief.stories if story.incidents[0].id == highlight.incident), None)

    def reading_of(self, metric: str) -> Reading | None:
        return next((reading for reading in self.brief.readings if reading.metric == metric), None)

    @cached_property
    def worst_first(self) -> list[Reading]:
        return sorted(self.brief.readings, key=lambda reading: _WORST_FIRST.index(reading.status))

    @property
    def other_outlooks(self) -> list[MetricOutlook]:
        """The outlooks that get a small chart. Rates and zeros are left out as flat, and WAU and MAU as like DAU."""
        if self.brief.trends:  # Those charts have the forecasts already.
            return []
        others = [o for o in self.brief.outlooks[1:] if o.metric not in ("wau", "mau")]
        counts = [outlook for outlook in others if outlook.ahead and not self._is_rate(outlook)]
        return counts[: 4 if len(counts) >= 4 else 2]  # whole rows of two

    @property
    def told_effects(self) -> list[EventEffect]:
        """An event's clear effects, counts before rates, or else its first metric's lack of one. Then money."""
        effects = self.brief.campaign.effects if self.brief.campaign else ()
        clear = [effect for effect in effects if effect.during.is_clear]
        metrics = self.brief.metrics
        told = sorted(
            [e for e in clear if not metrics[e.metric].is_echo] or clear[:1] or effects[:1], key=self._is_rate
        )
        money = [e for e in effects if metrics[e.metric].unit == "currency" and not self._is_rate(e)][:1]
        return told[:1] + [e for e in money if e not in told[:1]] + [e for e in told[1:] if e not in money]

    @property
    def mood(self) -> str:
        reasons = self.brief.reasons
        return (
            "bad"
            if self.urgent
            else "calm"
            if set(reasons) <= {"worth_knowing", "muted", *get_args(CalmReason)}
            else "doubt"
        )

    @staticmethod
    def mood_of(story: Story) -> str:
        return story.mood

    @cached_property
    def notices(self) -> list[tuple[str, str]]:
        """What a reader must know before trusting the figures, each with its kind."""
        brief, say = self.brief, self.say
        # Metrics that one delay holds back share a notice, even where they lag by different numbers of days.
        delays: dict[object, list[Lateness]] = {}
        for late in sorted(brief.delays, key=lambda late: late.due, reverse=True):
            delays.setdefault((late.reason, late.days), []).append(late)
        # Metrics that failed for the same reason share a notice too.
        failed: dict[str, list[str]] = {}
        for failure in brief.failures:
            failed.setdefault(failure.reason, []).append(failure.metric)
        return [
            *(("correction" if silence.outcome else "late", say.silence(silence)) for silence in brief.silences),
            *(("late", say.late(together)) for together in delays.values()),
            *(("failure", say.failure(names, reason)) for reason, names in failed.items()),
            *(("failure", say.unread_plan(metric)) for metric in brief.unread_plans),
            *(("correction", say.change(change)) for change in brief.changes if change.kind == "corrected"),
            *(("muted", say.mute(mute)) for mute in brief.mutes),
        ]

    def lead_chart(self) -> Plot | None:
        """The one chart for a message."""
        brief = self.brief
        if self.told_effects:
            return self.effect_chart(self.told_effects[0])
        if stories := self.urgent or self.welcome:
            return self.story_chart(stories[0])
        if brief.outlooks and not brief.outlooks[0].is_noise:
            return self.outlook_chart(brief.outlooks[0])
        first = next((reading for reading in brief.readings if reading.history), None)
        return self._chart(first.metric, first.history, self.say.name(first.metric)) if first else None

    def story_chart(self, story: Story) -> Plot:
        incident = story.incidents[0]
        metric, title = (
            replace(self.brief.metrics[incident.metric], grain=incident.grain),
            self.say.incident_chart(incident),
        )
        return series_chart(metric, points_table(story.points), events=self.brief.events, title=title, height=185)

    def outlook_chart(self, outlook: MetricOutlook, height: int = 200) -> Plot:
        targets = (status.target for status in self.brief.targets if status.state == "open")
        in_sight = (
            target
            for target in targets
            if (target.metric, target.segment) == (outlook.metric, self.brief.segment)
            and target.last_day <= outlook.last_day
        )
        title = self.say.outlook_chart(outlook)
        return self._chart(outlook.metric, outlook.points, title, target=next(in_sight, None), height=height)

    def effect_chart(self, effect: EventEffect) -> Plot:
        return self._chart(effect.metric, effect.points, self.say.effect_chart(effect), height=200)

    def tree_chart(self, found: Explanation) -> Tree:
        return Tree(self.say.tree_chart(found), found, self.brief.metrics, self.say.factor_name, self.say.factor_values)

    def trend_chart(self, trend: Trend) -> TrendChart | None:
        """None where it would be only noise, or has no two values that differ."""
        values = {point.value for point in (*trend.weeks, *trend.months)} - {None}
        if trend.is_noise or len(values) < 2:
            return None
        return TrendChart(self.say.trend_chart(trend), self.brief.metrics[trend.metric], trend)

    @property
    def trend_key(self) -> TrendKey:
        return TrendKey(self.brief.trends)

    def funnel_chart(self, funnel: Funnel) -> FunnelBars:
        return FunnelBars(self.say.funnel_chart(funnel), funnel)

    def target_chart(self, status: TargetStatus) -> TargetLine:
        return TargetLine(self.say.target_goal(status), status)

    def sparkline(self, reading: Reading) -> Sparkline:
        return Sparkline(self.brief.metrics[reading.metric], reading.history)

    def _is_rate(self, finding: MetricOutlook | EventEffect) -> bool:
        return self.brief.metrics[finding.metric].arithmetic.has_parts

    def _chart(self, metric: str, points: Sequence[Point], title: str, **options: Any) -> Plot:
        table = points_table(points)
        return series_chart(self.brief.metrics[metric], table, events=self.brief.events, title=title, **options)
