"""The marks that a plot is made of. Each says how far it reaches, draws itself, and offers a direct label."""

from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np

from daybreak.core.arrays import Floats
from daybreak.render.charts.axes import Scale, as_numbers
from daybreak.render.charts.canvas import Canvas, Shape
from daybreak.render.charts.palette import Tone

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
    """Its label gets a sample of its colour, for lines that end close together or are too pale to write in."""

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
        """A band that balloons for a day runs off the plot, rather than flattening everything else."""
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
