"""A plot: layers of marks on shared axes, labelled directly."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np

from daybreak.core.arrays import Floats
from daybreak.core.metric import Metric
from daybreak.render.charts.axes import Scale, Ticks, as_numbers, date_ticks, extent, is_dates, number_ticks
from daybreak.render.charts.canvas import LINE_HEIGHT, Canvas, Shape, Tone, fit, text_width
from daybreak.render.numbers import NUMBER

_GAP = 6
_WIDTH_PER_TICK = 52
Values = Any
"""Numbers or dates in a list, an array, a Series or an index."""


def _last(values: Floats) -> float | None:
    known = values[np.isfinite(values)]
    return float(known[-1]) if len(known) else None


class Layer:
    label: str
    tone: Tone = "muted"

    def reach(self) -> tuple[Values, Values]:
        """The x and y values that the axes must hold."""
        return [], []

    def label_at(self) -> float | None:
        """The y value beside which the label stands, at the right of the plot."""
        return None

    def draw(self, canvas: Canvas, x: Scale, y: Scale) -> None:
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class _Series(Layer):
    x: Values
    y: Values
    label: str = ""
    tone: Tone = "accent"

    def reach(self) -> tuple[Values, Values]:
        return self.x, self.y


@dataclass(frozen=True, eq=False)
class Line(_Series):
    dashed: bool = False
    keyed: bool = False
    """Whether its label gets a sample of its colour, for lines that end close together or are too pale to write in."""

    def label_at(self) -> float | None:
        return _last(as_numbers(self.y))

    def draw(self, canvas: Canvas, x: Scale, y: Scale) -> None:
        is_crowded = len(self.x) > (x.end - x.start) / 2.5
        weight = 1 if is_crowded else 1.3 if self.dashed else 1.7
        canvas.line(x(self.x), y(self.y), self.tone, weight, self.dashed and not is_crowded)


@dataclass(frozen=True, eq=False)
class Dots(_Series):
    shape: Shape = "dot"

    def draw(self, canvas: Canvas, x: Scale, y: Scale) -> None:
        radius = 1.6 if len(self.x) > 100 else 2.1 if len(self.x) > (x.end - x.start) / 16 else 3
        for across, down in zip(x(self.x), y(self.y), strict=True):
            if np.isfinite(down):
                canvas.marker(across, down, self.tone, self.shape, radius)


@dataclass(frozen=True, eq=False)
class Bars(_Series):
    base: Values = None
    """Where each bar starts, for stacking. `y` is its length."""

    def reach(self) -> tuple[Values, Values]:
        middles = as_numbers(self.x)
        return np.r_[middles - self._step() / 2, middles + self._step() / 2], np.concatenate(self._ends())

    def label_at(self) -> float | None:
        return _last(np.mean(self._ends(), axis=0))

    def draw(self, canvas: Canvas, x: Scale, y: Scale) -> None:
        width = 0.7 * (x.at(self._step()) - x.at(0))
        for middle, start, end in zip(x(self.x), *map(y, self._ends()), strict=True):
            if abs(end - start) > 0:
                canvas.box(middle - width / 2, min(start, end), width, abs(end - start), self.tone)

    def _ends(self) -> tuple[Floats, Floats]:
        base = np.zeros(len(self.y)) if self.base is None else as_numbers(self.base)
        return base, base + as_numbers(self.y)

    def _step(self) -> float:
        return float(min(np.diff(np.unique(as_numbers(self.x))), default=1))


@dataclass(frozen=True, eq=False)
class Area(Layer):
    x: Values
    low: Values
    high: Values
    label: str = ""
    tone: Tone = "accent"
    opacity: float = 0.15

    def reach(self) -> tuple[Values, Values]:
        """A band's widest days do not set the axis. They run off the plot, so that the other days stay readable."""
        ends = np.array([as_numbers(self.low), as_numbers(self.high)])
        ends = ends[:, np.isfinite(ends).all(axis=0)]
        widths = ends[1] - ends[0]
        if self.is_solid or not len(widths):
            return self.x, ends.ravel()
        return self.x, ends[:, widths <= 1.5 * np.quantile(widths, 0.8)].ravel()

    @property
    def is_solid(self) -> bool:
        return self.opacity > 0.5

    def label_at(self) -> float | None:
        """A solid area is labelled at its middle. A band leaves that place to its line."""
        low, high = as_numbers(self.low), as_numbers(self.high)
        return _last((low + high) / 2 if self.is_solid else high)

    def draw(self, canvas: Canvas, x: Scale, y: Scale) -> None:
        canvas.area(x(self.x), y.within(self.low), y.within(self.high), self.tone, self.opacity)
        if self.is_solid:
            canvas.line(x(self.x), y(self.high), "paper", 0.6)


@dataclass(frozen=True)
class Rule(Layer):
    """A level across the whole plot, such as a target."""

    y: float
    label: str = ""

    def reach(self) -> tuple[Values, Values]:
        return [], [self.y]

    def label_at(self) -> float:
        return self.y

    def draw(self, canvas: Canvas, x: Scale, y: Scale) -> None:
        canvas.rule(x.start, y.at(self.y), x.end, y.at(self.y), "muted", dashed=True)


@dataclass(frozen=True)
class Span(Layer):
    """A shaded stretch, such as an event, labelled above the plot. One of no length is a line."""

    first: float | date
    last: float | date
    label: str = ""

    def draw(self, canvas: Canvas, x: Scale, y: Scale) -> None:
        left, right = max(x.at(self.first), x.start), min(x.at(self.last), x.end)
        if self.first == self.last:
            canvas.rule(left, y.end - 14 * bool(self.label), left, y.start, "faint")
        else:
            ends = np.array([left, max(right, left + 2)])
            canvas.area(ends, np.full(2, y.start), np.full(2, y.end), "amber", 0.11)


def spread(wanted: list[float], top: float, bottom: float, apart: float = LINE_HEIGHT) -> list[float]:
    """Move sorted label positions just far enough apart to be read."""
    placed: list[float] = []
    for position in wanted:
        placed.append(max(position, placed[-1] + apart if placed else top))
    for index in reversed(range(len(placed))):
        placed[index] = min(placed[index], bottom)
        bottom = placed[index] - apart
    return placed


@dataclass(frozen=True, eq=False)
class Plot:
    title: str
    layers: Sequence[Layer]
    y: Metric | None = None
    """How the y values are written, as `x` is for x values that are not dates."""
    x: Metric | None = None
    x_title: str = ""
    x_ticks: Ticks | None = None
    from_zero: bool = False
    height: int = 220

    def draw(self, canvas: Canvas, top: float) -> float:
        spans = [layer for layer in self.layers if isinstance(layer, Span) and layer.label]
        labels = [(at, layer) for layer in self.layers if layer.label and (at := layer.label_at()) is not None]
        y = Scale(*self._y_extent(), top + self.height - 22, top + (18 if spans else 7))
        y_ticks = number_ticks(y.low, y.high, 5 if self.height < 180 else 6, self.y or NUMBER, canvas.fmt)
        left = max((text_width(text) for _, text in y_ticks), default=0) + _GAP
        label_width = min(
            max((_swatch(layer) + text_width(layer.label) for _, layer in labels), default=0), canvas.width * 0.3
        )
        x = Scale(*self._x_extent(), left, canvas.width - label_width - _GAP - 3)

        for value, text in y_ticks:
            canvas.rule(x.start, y.at(value), x.end, y.at(value), "faint" if value == 0 else "rule")
            canvas.text(x.start - _GAP, y.at(value), text, anchor="end")
        _draw_x_axis(canvas, self._x_ticks(canvas, x), x, y.start)
        for layer in self.layers:
            layer.draw(canvas, x, y)
        _label_spans(canvas, spans, x, y.end - 9)
        labels.sort(key=lambda label: -label[0])
        for down, (_, layer) in zip(spread([y.at(at) for at, _ in labels], y.end + 3, y.start), labels, strict=True):
            _draw_label(canvas, layer, x.end + _GAP + 2, down, label_width)
        return self._draw_foot(canvas, x, top + self.height)

    def _x_extent(self) -> tuple[float, float]:
        arrays = [as_numbers(layer.reach()[0]) for layer in self.layers]
        known = {float(end) for values in arrays if len(values) for end in (values.min(), values.max())}
        return (min(known) - 1, max(known) + 1) if len(known) == 1 else extent(arrays)

    def _y_extent(self) -> tuple[float, float]:
        low, high = extent([as_numbers(layer.reach()[1]) for layer in self.layers])
        margin = (high - low) * 0.06
        reaches_zero = self.from_zero or 0 <= low < high * 0.2
        return 0 if reaches_zero and low >= 0 else low - margin, high + margin

    def _x_ticks(self, canvas: Canvas, x: Scale) -> Ticks:
        if self.x_ticks:
            return self.x_ticks
        most = min(int(x.end - x.start) // _WIDTH_PER_TICK + 1, 9)
        if any(is_dates(layer.x if isinstance(layer, Bars) else layer.reach()[0]) for layer in self.layers):
            return date_ticks(x.low, x.high, most, canvas.fmt)
        return number_ticks(x.low, x.high, most + 1, self.x or NUMBER, canvas.fmt)

    def _draw_foot(self, canvas: Canvas, x: Scale, bottom: float) -> float:
        """The x axis's title, and a key to the dots, which are too scattered to label directly."""
        if self.x_title:
            canvas.text((x.start + x.end) / 2, bottom + 6, self.x_title, anchor="middle")
            bottom += 15
        across = x.start
        for layer in self.layers:
            if isinstance(layer, Dots) and layer.label and len(layer.x):
                canvas.marker(across + 4, bottom + 7, layer.tone, layer.shape)
                canvas.text(across + 13, bottom + 7, layer.label)
                across += text_width(layer.label) + 24
        return bottom + 16 * (across > x.start)


def _swatch(layer: Layer) -> int:
    """Room for a sample of the layer's colour, which may be too pale to write in."""
    is_filled = isinstance(layer, Bars) or (isinstance(layer, Area) and layer.is_solid)
    return 11 if is_filled or (isinstance(layer, Line) and layer.keyed) else 0


def _draw_label(canvas: Canvas, layer: Layer, across: float, down: float, width: float) -> None:
    if swatch := _swatch(layer):
        canvas.box(across, down - 4, 8, 8, layer.tone)
    tone = layer.tone if isinstance(layer, Line) and not swatch else "muted"
    canvas.text(across + swatch, down, fit(layer.label, width - swatch), tone)


def _draw_x_axis(canvas: Canvas, ticks: Ticks, x: Scale, baseline: float) -> None:
    canvas.rule(x.start, baseline, x.end, baseline, "faint")
    free_from = 0.0
    for value, text in ticks:
        across, half = x.at(value), text_width(text) / 2
        canvas.rule(across, baseline, across, baseline + 4, "faint")
        middle = min(max(across, half), canvas.width - half)
        if middle - half >= free_from:
            canvas.text(middle, baseline + 13, text, anchor="middle")
            free_from = middle + half + 2


def _label_spans(canvas: Canvas, spans: list[Span], x: Scale, down: float) -> None:
    """The latest are labelled first, and an earlier one takes what room is left."""
    free_to = canvas.width
    for span in sorted(spans, key=lambda span: -x.at(span.first)):
        is_line = span.first == span.last
        start = max(x.at(span.first), x.start) + 4 * is_line
        text = fit(span.label, min(free_to - x.start, 170))
        left = min(start, free_to - text_width(text))
        if len(text) > min(3, len(span.label) - 1) and left + text_width(text) >= start:
            canvas.text(left, down, text, "muted" if is_line else "amber")
            free_to = left - 10
