"""The review's one chart: recent weeks beside recent months, with last year, the target and the forecast."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from daybreak.brief.figures import Trend, TrendPoint
from daybreak.core.arrays import Floats
from daybreak.core.metric import Metric
from daybreak.render.charts.axes import Scale, as_numbers, extent, number_ticks
from daybreak.render.charts.canvas import Canvas, Shape, Tone, text_width

_HEIGHT, _SIZE, _GUTTER = 76, 10.2, 10
_WEEKS_SHARE = 0.39
_SHORT: tuple[Tone, Shape, float] = ("amber", "ring", 2.6)


@dataclass(frozen=True)
class TrendChart:
    """Each side has its own scale, since a month's total dwarfs a week's."""

    title: str
    metric: Metric
    trend: Trend

    def draw(self, canvas: Canvas, top: float) -> float:
        weeks, months = self.trend.weeks, self.trend.months
        split = canvas.width * (_WEEKS_SHARE if weeks and months else bool(weeks))
        if weeks:
            self._side(canvas, weeks, 0, split - _GUTTER, top + 6)
        if months:
            self._side(canvas, months, split, canvas.width, top + 6)
        return top + _HEIGHT + 27

    def _side(self, canvas: Canvas, points: Sequence[TrendPoint], left: float, right: float, top: float) -> None:
        values, last_year, targets = (
            as_numbers([getattr(point, name) for point in points]) for name in ("value", "last_year", "target")
        )
        ahead, low, high = (
            as_numbers([point.band and getattr(point.band, edge) for point in points])
            for edge in ("expected", "lo_80", "hi_80")
        )
        y = self._scale([values, last_year, targets, ahead], np.r_[low, high], top)
        choices = (number_ticks(y.low, y.high, most, self.metric, canvas.fmt) for most in (3, 5))
        ticks = next((ticks for ticks in choices if len(ticks) > 1), [])
        left += max((text_width(text, _SIZE) for _, text in ticks), default=0) + 3
        for value, text in ticks:
            canvas.rule(left, y.at(value), right, y.at(value))
            canvas.text(left - 3, y.at(value), text, anchor="end", size=_SIZE)
        x = np.linspace(left + 5, right - 5, len(points))
        self._dates(canvas, points, x, top + _HEIGHT + 11)

        for across, bottom, peak in zip(x, y.within(low), y.within(high), strict=True):
            if np.isfinite(bottom):
                canvas.box(across - 3.5, peak, 7, bottom - peak, 0.2)
        canvas.line(x, y(last_year), "faint", 1.3)
        leads_on = np.r_[np.isfinite(ahead[1:]), False] & np.isfinite(values)
        canvas.line(x, y(np.where(leads_on, values, ahead)), "accent", 1.3)
        canvas.line(x, y(values), "ink", 1.6)
        for point, across, value, target, forecast in zip(points, x, y(values), y(targets), y(ahead), strict=True):
            if np.isfinite(target):
                canvas.box(across - 4.5, target - 1, 9, 2, "gold")
            if np.isfinite(value):
                canvas.marker(across, value, *(_SHORT if point.is_short else ("ink", "dot", 1.9)))
            if np.isfinite(forecast):
                canvas.marker(across, forecast, "accent", "ring", 2.2)

    @staticmethod
    def _scale(lines: list[Floats], bands: Floats, top: float) -> Scale:
        """At least a tenth of the level from top to bottom, so that a flat metric looks flat. A wide band is cut."""
        low, high = extent(lines)
        spread = max(high - low, 0.1 * max(abs(low), abs(high)))
        margin = (spread - (high - low)) / 2 + spread * 0.08
        least, most = extent([np.array([low - margin, high + margin]), bands.clip(low - spread / 2, high + spread / 2)])
        return Scale(max(least, 0) if low >= 0 else least, most, top + _HEIGHT, top)

    @staticmethod
    def _dates(canvas: Canvas, points: Sequence[TrendPoint], x: Floats, down: float) -> None:
        """Every few, counting from the newest. A month of whole weeks is named for the one that holds its middle."""
        periods = [point.period for point in points]
        labels = [
            canvas.fmt.day(period.start)
            if period.grain == "week"
            else canvas.fmt.pattern(period.start + (period.end - period.start) / 2, "MMM")
            if period.grain == "month"
            else canvas.fmt.pattern(period.start, "yMMM")
            for period in periods
        ]
        widest = max(text_width(label, _SIZE) for label in labels)
        every = int(np.ceil((widest + 2) / (x[1] - x[0])))
        for place in range(len(points) - (2 if periods[0].grain == "week" else 3), -1, -every):
            canvas.text(x[place], down, labels[place], anchor="middle", size=_SIZE)


@dataclass(frozen=True)
class TrendKey:
    """Names the marks that some of these charts have."""

    trends: Sequence[Trend]
    title = "Key to the charts"

    def draw(self, canvas: Canvas, top: float) -> float:
        points = [point for trend in self.trends for point in (*trend.weeks, *trend.months)]
        fields = {
            "value": "Actual",
            "last_year": "Last year",
            "target": "Target",
            "band": "Forecast, 80% band",
            "is_short": "Lacks days",
        }
        middle, left = top + 8, 0.0
        for field, label in fields.items():
            if not any(getattr(point, field) for point in points):
                continue
            if left + 16 + text_width(label, _SIZE) > canvas.width:
                middle, left = middle + 21, 0
            if field == "target":
                canvas.box(left + 2, middle - 1, 10, 2, "gold")
            elif field == "band":
                canvas.box(left + 3.5, middle - 7, 7, 14, 0.2)
                canvas.marker(left + 7, middle, "accent", "ring", 2.2)
            elif field == "is_short":
                canvas.marker(left + 7, middle, *_SHORT)
            else:
                canvas.line(
                    np.array([left, left + 13]), np.full(2, middle), "ink" if field == "value" else "faint", 1.6
                )
            canvas.text(left + 16, middle, label, size=_SIZE)
            left += text_width(label, _SIZE) + 22
        return middle + 8
