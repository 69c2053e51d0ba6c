"""A metric's figure for some days, past or to come: in all, by a dimension, and beside an earlier one."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Self

import numpy as np

from daybreak.core.errors import InputError, suggest
from daybreak.core.forecast import Forecast
from daybreak.core.panel import Panel
from daybreak.core.period import Period, midnight
from daybreak.core.segment import Segment
from daybreak.dataset.series import MetricSeries
from daybreak.render.charts.ranking import Ranking
from daybreak.render.charts.series import series_chart
from daybreak.render.messages import SlackMessage
from daybreak.render.numbers import Formatter
from daybreak.service.slack.answers.question import Question
from daybreak.service.slack.grammar.periods import Days, length_of

_MOST_PARTS = 12
_LEAST_CHARTED = 60  # dates


@dataclass(frozen=True)
class Span:
    start: datetime
    end: datetime

    @classmethod
    def of(cls, days: Days) -> Self:
        return cls(midnight(days.first), midnight(days.last) + timedelta(days=1))

    @property
    def days(self) -> Days:
        return Days(self.start.date(), (self.end - timedelta(seconds=1)).date())

    def within(self, panel: Panel) -> "Span | None":
        """The panel's dates that begin in it or, if it is shorter than they are, the one that holds it."""
        part = panel.between(self.start, self.end)
        if part.dates.empty and panel.dates[0] <= self.start < panel.end:
            part = panel.before(self.end).since(panel.before(self.end).dates[-1])
        return None if part.dates.empty else Span(part.dates[0].to_pydatetime(), part.end)

    def earlier(self, against: str | Days | None, asked: Days | None) -> "Span | None":
        """As much of the earlier period as there is of this one. Last year's days keep their weekdays."""
        if isinstance(against, Days):
            return Span.of(against)
        if not against or not against.startswith("last-"):
            return None
        is_months = asked and asked.first.day == 1 and (asked.last + timedelta(days=1)).day == 1
        unit = against.removeprefix("last-")
        back = length_of(52, "week") if unit == "year" and not is_months else length_of(1, unit)
        start = self.start - back
        return Span(start, max(self.end - back, start + min(self.end - self.start, timedelta(days=1))))


def show(q: Question) -> SlackMessage:
    observed = q.observed(q.metric)
    segment = q.segment(observed)
    series = q.dataset.series(q.metric, segment)
    span, lines = actual_span(q, series)
    lines += figure_lines(q, series, span, q.reading.against)
    values = series.panel.before(span.end).series(segment).rename("value")
    values = values.tail(max(_LEAST_CHARTED, len(values[span.start :])))
    title = q.say.series(q.metric, segment)
    if not q.reading.by:
        chart = series_chart(observed.metric, values.to_frame(), events=q.dataset.calendar.events, title=title)
        return q.reply("\n".join(lines), chart=chart, about=observed)
    parts, more = parts_of(q, series, span)
    fmt = Formatter(q.project.settings.style.locale)
    rows = [(fmt.segment(part.segments[0]), part.actual(span.start, span.end)) for part in parts]
    ranking = Ranking(title, [(name, value) for name, value in rows if value is not None], observed.metric)
    split = part_lines(q, parts, more, span, q.reading.against)
    return q.reply("\n".join(lines), split, chart=ranking if ranking.rows else None, about=observed)


def actual_span(q: Question, series: MetricSeries) -> tuple[Span, list[str]]:
    """The part of the days asked for that has data, or else the latest date with a sentence that says so."""
    panel, days = series.panel, q.reading.days
    if days and (span := Span.of(days).within(panel)):
        return span, []
    if days and Span.of(days).start < panel.dates[0]:
        raise InputError(f"The values of {series.metric.name} begin on {panel.dates[0]:%Y-%m-%d}.")
    if (newest := panel.series(series.segments[0]).last_valid_index()) is None:
        raise InputError(f"{series.metric.name} has no values there.")
    latest = Period.starting(newest.to_pydatetime(), panel.grain)
    return Span(latest.start, latest.end), [q.say.nothing_yet(days)] if days else []


def figure_lines(q: Question, series: MetricSeries, span: Span, against: str | Days | None) -> list[str]:
    name, segment, asked = series.metric.name, series.segments[0], q.reading.days
    inside = (series.panel.dates >= span.start) & (series.panel.dates < span.end)
    value = series.actual(span.start, span.end)
    is_partial = bool(asked and asked.first <= span.days.last < asked.last)
    figure = q.say.figure(name, segment, span, value, int(inside.sum()), is_partial, int(series.gaps[0, inside].sum()))
    return [f"{figure} {_comparison(q, series, span, value, against)}".strip()]


def parts_of(q: Question, series: MetricSeries, span: Span) -> tuple[list[MetricSeries], int]:
    """The largest parts of a series by the dimension asked for, and how many more it has."""
    name, segment, by = series.metric.name, series.segments[0], q.reading.by
    observed = q.dataset.metrics[name]
    if by not in observed.metric.dimensions:
        raise InputError(f"{name} has no dimension '{by}'. {suggest(by or '', observed.metric.dimensions)}")
    values = dict.fromkeys(dict(leaf)[by] for leaf in observed.leaves.segments if leaf.is_within(segment))
    segments = [Segment.of(dict(segment) | {by: value}) for value in values]
    if all(each in observed.segments.row_of for each in segments):
        panel = observed.segments.select(segments)
    else:
        panel = Panel.stacked([q.dataset.series(name, each).panel for each in segments])
    during = panel.between(span.start, span.end)
    sizes = np.nansum(np.abs(during.sizes), axis=1)
    largest = [segments[row] for row in np.argsort(-sizes, kind="stable")[:_MOST_PARTS]]
    whole = q.dataset.series_on(name, panel.select(largest))
    return [whole.select([each]) for each in largest], len(segments) - len(largest)


def part_lines(q: Question, parts: list[MetricSeries], more: int, span: Span, against: str | Days | None) -> str:
    lines = []
    for part in parts:
        value = part.actual(span.start, span.end)
        said = q.say.part_figure(part.metric.name, part.segments[0], value)
        lines.append(f"{said} {_comparison(q, part, span, value, against)}".strip())
    return "\n".join([*lines, q.say.smaller_parts(more)]).strip()


def outcome_lines(q: Question, series: MetricSeries, ahead: Forecast) -> list[str]:
    """What the days asked for will come to, with what is already in. Without days, a sum's whole forecast."""
    name, panel, asked = series.metric.name, series.panel, q.reading.days
    span = Span(panel.end, Period.starting(ahead.dates[-1].to_pydatetime(), panel.grain).end)
    if asked:
        span = Span(max(min(Span.of(asked).start, ahead.dates[-1].to_pydatetime()), panel.dates[0]), span.end)
    elif not (series.metric.arithmetic.accumulates or q.reading.by or q.reading.against):
        return []
    (total,) = series.outcomes(ahead, span.start, span.end)
    outcome = total.estimate
    so_far = series.actual(span.start, panel.end) if span.start < panel.end else None
    is_one = Period.starting(span.start, panel.grain).end >= span.end
    said = q.say.outcome_answer(name, series.segments[0], span, total, so_far, is_one)
    lines = [f"{said} {_comparison(q, series, span, outcome.expected, q.reading.against)}".strip()]
    if q.reading.by:
        parts, more = parts_of(q, series, Span(panel.dates[-_LEAST_CHARTED:][0], panel.end))
        for part in parts:
            outcome = part.outcomes(part.forecast(len(ahead.dates)), span.start, span.end)[0].estimate
            said = q.say.part_outcome(name, part.segments[0], outcome)
            lines.append(f"{said} {_comparison(q, part, span, outcome.expected, q.reading.against)}".strip())
        lines.append(q.say.parts_forecast_alone(more))
    return lines


def _comparison(q: Question, series: MetricSeries, span: Span, value: float | None, against: str | Days | None) -> str:
    if not (earlier := span.earlier(against, q.reading.days)) or value is None or np.isnan(value):
        return ""
    panel = series.panel
    if panel.grain not in ("hour", "day") or isinstance(against, Days):
        earlier = earlier.within(panel) or earlier
    before = series.actual(earlier.start, earlier.end)
    gaps = int(series.gaps[0, (panel.dates >= earlier.start) & (panel.dates < earlier.end)].sum())
    return q.say.earlier_figure(series.metric.name, earlier, value, before, gaps)
