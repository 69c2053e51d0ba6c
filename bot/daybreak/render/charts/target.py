"""Where a target stands: now, the forecast for its deadline, and the goal, on one line."""

from dataclasses import dataclass

from daybreak.growth.findings import TargetStatus
from daybreak.render.charts.axes import Scale, as_numbers, extent
from daybreak.render.charts.canvas import Canvas, text_width
from daybreak.render.charts.palette import Tone
from daybreak.render.charts.plot import spread


@dataclass(frozen=True)
class TargetLine:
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
