"""Charts of one metric: over time with its bands and events, as a sparkline, and against its target."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import pandas as pd

from daybreak.brief.figures import Point
from daybreak.core.calendar import Event
from daybreak.core.forecast import COLUMNS
from daybreak.core.metric import Metric
from daybreak.core.period import midnight
from daybreak.core.target import Target
from daybreak.growth.findings import TargetStatus
from daybreak.render.charts.axes import Scale, as_numbers, extent
from daybreak.render.charts.canvas import Canvas, Shape, Tone, text_width, tone_of
from daybreak.render.charts.plot import Area, Dots, Layer, Line, Plot, Rule, Span, spread

# Good and bad alerts differ in shape, since red and green look alike in print and to colour-blind readers.
_ALERT_SHAPES: dict[str, Shape] = {"bad": "diamond", "good": "triangle", "ink": "diamond"}


def points_table(points: Sequence[Point]) -> pd.DataFrame:
    """A Brief's points, as `series_chart` takes them."""
    rows = [(p.value, *(p.band.model_dump().values() if p.band else [None] * len(COLUMNS))) for p in points]
    table = pd.DataFrame(rows, pd.DatetimeIndex([p.at for p in points]), ["value", *COLUMNS], dtype=float)
    return table.assign(mark=[point.mark for point in points])


def series_chart(
    metric: Metric,
    table: pd.DataFrame,
    *,
    events: Sequence[Event] = (),
    title: str = "",
    target: Target | None = None,
    height: int = 220,
) -> Plot:
    """`table` is indexed by date, with any of `value`, `forecast`, its four band ends, `baseline` and `mark`."""
    table = table.reindex(columns=["value", *COLUMNS, "baseline", "mark"])
    dates, last_actual = table.index, table["value"].last_valid_index()
    is_past = dates <= last_actual if last_actual else np.zeros(len(dates), dtype=bool)
    looks_ahead = table["forecast"][~is_past].notna().any()
    is_scenario = table["baseline"].notna().any()
    name = "Scenario" if is_scenario else "Forecast" if looks_ahead else "Expected"
    layers: list[Layer] = [
        *_event_spans(metric, events, dates),
        Area(dates, table["lo_95"], table["hi_95"], "95% band", opacity=0.11),
        Area(dates, table["lo_80"], table["hi_80"], opacity=0.13),
        Line(dates, table["baseline"], "Baseline", "muted", dashed=True),
        Line(dates, table["forecast"].where(is_past), "" if looks_ahead else name, dashed=True),
        Line(dates, table["forecast"].mask(is_past), name),
        Line(dates, table["value"], "" if looks_ahead else "Actual", "ink"),
        *_marks(metric, table),
    ]
    if looks_ahead and last_actual is not None:
        layers.insert(0, Span(last_actual, last_actual))
        layers.append(Dots([last_actual], [table.at[last_actual, "value"]], "Latest actual" * (height >= 200), "ink"))
    if target and target.first_day is None:
        layers.append(Rule(target.value, "Target"))
        if len(dates) and dates[0] <= midnight(target.last_day) <= dates[-1]:
            layers.append(Dots([target.last_day], [target.value], tone="muted"))
    return Plot(title or metric.title, layers, metric, height=height)


def _event_spans(metric: Metric, events: Sequence[Event], dates: pd.DatetimeIndex) -> list[Span]:
    # A day's value is drawn at its midnight, so its shading starts half a day earlier.
    shift = timedelta(hours=0 if metric.grain == "hour" else 12)
    spans = [
        (midnight(event.first_day) - shift, midnight(event.last_day) + timedelta(days=1) - shift, event.name)
        for event in events
        if not event.metrics or metric.name in event.metrics
    ]
    return [Span(start, end, name) for start, end, name in spans if start < dates.max() and end > dates.min()]


def _marks(metric: Metric, table: pd.DataFrame) -> list[Dots]:
    unusual, alerts = (table[table["mark"] == mark] for mark in ("unusual", "alert"))
    tones = np.array([tone_of(metric, gap) for gap in alerts["value"] - alerts["forecast"]], dtype=str)
    labels = {"bad": "Alert", "good": "Alert, for the better", "ink": "Alert"}
    return [
        Dots(unusual.index, unusual["value"], "Unusual", "ink", "ring"),
        *(
            Dots(alerts.index[tones == tone], alerts["value"][tones == tone], label, tone, _ALERT_SHAPES[tone])
            for tone, label in labels.items()
        ),
    ]


@dataclass(frozen=True)
class Sparkline:
    """The recent shape of a metric, inside its 95% band."""

    metric: Metric
    points: Sequence[Point]

    @property
    def title(self) -> str:
        return f"{self.metric.title}: recent trend"

    def draw(self, canvas: Canvas, top: float) -> float:
        values = as_numbers([point.value for point in self.points])
        low = as_numbers([point.band and point.band.lo_95 for point in self.points])
        high = as_numbers([point.band and point.band.hi_95 for point in self.points])
        x = np.linspace(3, canvas.width - 5, len(values))
        band = Area(x, low, high)
        y = Scale(*extent([values, band.reach()[1]]), top + 26, top + 4)
        canvas.area(x, y.within(low), y.within(high), band.tone, band.opacity)
        canvas.line(x, y(values), "ink", 1.1)
        for across, point in zip(x, self.points, strict=True):
            if point.value is None:
                continue
            if point.mark == "alert":
                tone = tone_of(self.metric, point.value - point.band.expected if point.band else None)
                canvas.marker(across, y.at(point.value), tone, _ALERT_SHAPES[tone], 1.9)
            elif point.mark or point is self.points[-1]:
                canvas.marker(across, y.at(point.value), "ink", "ring" if point.mark else "dot", 1.7)
        return top + 30


@dataclass(frozen=True)
class TargetLine:
    """The figure now, the forecast for the deadline, and the goal, on one line."""

    title: str
    status: TargetStatus

    def draw(self, canvas: Canvas, top: float) -> float:
        status, middle = self.status, top + 23
        accumulates = status.target.first_day is not None and not status.is_average
        low, high = extent([as_numbers([status.current, status.lo_80, status.hi_80, status.target.value])])
        margin = (high - low) * 0.08
        x = Scale(min(low, 0) if accumulates else low - margin, high + margin, 0, canvas.width)
        canvas.box(0, middle - 2, canvas.width, 4, "rule")

        below: list[tuple[float, str, Tone]] = []
        if status.state == "open" and status.expected is not None:
            if status.lo_80 is not None and status.hi_80 is not None:
                canvas.box(x.at(status.lo_80), middle - 6, x.at(status.hi_80) - x.at(status.lo_80), 12, 0.22)
            canvas.marker(x.at(status.expected), middle, "accent", "ring", 3.5)
            below.append((x.at(status.expected), "Forecast", "accent"))
        if status.current is not None:
            if accumulates:
                canvas.box(0, middle - 2, x.at(status.current), 4, "ink")
            canvas.marker(max(x.at(status.current), 4), middle, "ink", radius=4)
            below.append((x.at(status.current), "Now" if status.state == "open" else "Result", "ink"))
        canvas.box(x.at(status.target.value) - 1, middle - 10, 2, 20, "ink")
        _label(canvas, [(x.at(status.target.value), "Limit" if status.is_ceiling else "Target", "ink")], top + 6)
        _label(canvas, sorted(below), middle + 17)
        return top + 48


def _label(canvas: Canvas, labels: list[tuple[float, str, Tone]], down: float) -> None:
    halves = [text_width(text) / 2 for _, text, _ in labels] or [0]
    places = spread([across for across, _, _ in labels], halves[0], canvas.width - halves[-1], apart=sum(halves) + 6)
    for across, (_, text, tone) in zip(places, labels, strict=True):
        canvas.text(across, down, text, tone, "middle")
