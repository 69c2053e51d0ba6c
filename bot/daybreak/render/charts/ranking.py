"""Named values as horizontal bars."""

from collections.abc import Sequence
from dataclasses import dataclass

from daybreak.core.metric import Metric
from daybreak.render.charts.axes import Scale, as_numbers, extent
from daybreak.render.charts.canvas import Canvas, fit, text_width
from daybreak.render.numbers import NUMBER

_ROW = 22


@dataclass(frozen=True)
class Ranking:
    title: str
    rows: Sequence[tuple[str, float]]
    unit: Metric | None = None

    def draw(self, canvas: Canvas, top: float) -> float:
        figures = [canvas.fmt.value(value, self.unit or NUMBER) for _, value in self.rows]
        names = min(max((text_width(name) for name, _ in self.rows), default=0), canvas.width * 0.55)
        room = canvas.width - max(map(text_width, figures), default=0) - 6
        x = Scale(*extent([as_numbers([0, *(value for _, value in self.rows)])]), names + 8, room)
        for row, ((name, value), figure) in enumerate(zip(self.rows, figures, strict=True)):
            middle = top + (row + 0.5) * _ROW
            left, right = sorted((x.at(0), x.at(value)))
            canvas.text(names, middle, fit(name, names), "ink", anchor="end")
            canvas.box(left, middle - 6, right - left, 12, 0.8 if value >= 0 else "faint")
            canvas.text(right + 5, middle, figure)
        return top + len(self.rows) * _ROW
