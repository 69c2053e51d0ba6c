"""A surface that collects SVG shapes, and the colours of charts and pages.

One unit is one CSS pixel, so text keeps its size at every width. No meaning rests on colour alone.
"""

import math
from collections.abc import Iterable, Sequence
from colorsys import hls_to_rgb, rgb_to_hls
from html import escape
from typing import Literal, Protocol

import numpy as np

from daybreak.config.style import StyleSettings
from daybreak.core.arrays import Floats
from daybreak.core.metric import Metric
from daybreak.render.numbers import Formatter
from daybreak.render.typography import FONTS, WIDE_FONTS, is_wide, one_line

Tone = str | float
"""A colour's name, or a shade of the accent from 0 (white) to 1."""

_BLUE = "#2457a6"
_FIXED = {
    "ink": "#18202b",
    "muted": "#626c7a",
    "faint": "#aab2bd",
    "grey": "#d3d8df",
    "rule": "#e3e6eb",
    "wash": "#f4f5f7",
    "paper": "#ffffff",
    "bad": "#c0271d",
    "good": "#0a7261",
    "amber": "#a86500",
    "gold": "#dfa53c",
    "sky": "#3f93cf",
}


def tone_of(metric: Metric, difference: float | None) -> str:
    """Red is only for what is bad for this metric."""
    if not difference or metric.good == "neither" or math.isnan(difference):
        return "ink"
    return "good" if (difference > 0) == (metric.good == "up") else "bad"


def _channels(colour: str) -> list[float]:
    return [channel / 255 for channel in bytes.fromhex(colour[1:])]


def _hex(channels: Iterable[float]) -> str:
    return "#" + bytes(round(channel * 255) for channel in channels).hex()


def _for_data(brand: str) -> str:
    """The brand's colour, darkened until it reads on white. A red one would make every chart look like an alarm."""
    hue, lightness, saturation = rgb_to_hls(*_channels(brand))
    if saturation > 0.3 and not 0.06 < hue < 0.92:
        return _BLUE
    is_bright_hue = 0.1 < hue < 0.55
    return _hex(hls_to_rgb(hue, min(lightness, 0.28 if is_bright_hue else 0.45), saturation))


class Palette:
    def __init__(self, brand: str) -> None:
        self._named = {**_FIXED, "brand": brand, "accent": _for_data(brand)}

    def __getitem__(self, tone: Tone) -> str:
        if isinstance(tone, str):
            return self._named[tone]
        return _hex(1 - tone * (1 - channel) for channel in _channels(self._named["accent"]))


TEXT_SIZE = 11
LINE_HEIGHT = 13
Shape = Literal["dot", "ring", "diamond", "triangle"]


def text_width(text: str, size: float = TEXT_SIZE) -> float:
    """An estimate that is wide enough for DejaVu Sans, the widest of the fonts that may be used."""
    return size * sum(
        1 if is_wide(c) or c in "MWmw%@…−+<>" else 0.34 if c in " .,:;'ijlftrI" else 0.72 if c.isupper() else 0.64
        for c in text
    )


def fit(text: str, width: float, size: float = TEXT_SIZE) -> str:
    text = one_line(text)[:200]
    if text_width(text, size) <= width + 0.01:
        return text
    while text and text_width(text + "…", size) > width:
        text = text[:-1]
    return text.rstrip() + "…"


def _runs(*arrays: Floats) -> list[Floats]:
    """Each unbroken stretch where all the arrays are known, as (arrays, points)."""
    points = np.array(arrays)
    edges = np.flatnonzero(np.diff(np.r_[False, np.isfinite(points).all(axis=0), False]))
    return [points[:, start:end] for start, end in edges.reshape(-1, 2)]


def _through(x: Floats, y: Floats) -> str:
    return "M" + "L".join(f"{a:.1f} {b:.1f}" for a, b in zip(x.tolist(), y.tolist(), strict=True))


class Canvas:
    def __init__(self, width: float, style: StyleSettings) -> None:
        self.width = width
        self.fmt = Formatter(style.locale)
        self._palette = Palette(style.accent)
        self._shapes: list[str] = []

    def line(self, x: Floats, y: Floats, tone: Tone, weight: float = 1, dashed: bool = False) -> None:
        """A gap in the values is a gap in the line, and a value between two gaps is a dot."""
        runs = _runs(x, y)
        if path := "".join(_through(*run) for run in runs if run.shape[1] > 1):
            dashes = ' stroke-dasharray="4 3"' * dashed
            self._shapes.append(
                f'<path d="{path}" fill="none" stroke="{self._palette[tone]}" stroke-width="{weight}" '
                f'stroke-linejoin="round"{dashes}/>'
            )
        for run in runs:
            if run.shape[1] == 1:
                self.marker(run[0, 0], run[1, 0], tone, radius=weight)

    def rule(self, x0: float, y0: float, x1: float, y1: float, tone: Tone = "rule", dashed: bool = False) -> None:
        self.line(np.array([x0, x1]), np.array([y0, y1]), tone, dashed=dashed)

    def area(self, x: Floats, low: Floats, high: Floats, tone: Tone, opacity: float) -> None:
        outlines = (_through(np.r_[x, x[::-1]], np.r_[low, high[::-1]]) + "Z" for x, low, high in _runs(x, low, high))
        if path := "".join(outlines):
            self._shapes.append(f'<path d="{path}" fill="{self._palette[tone]}" fill-opacity="{opacity}"/>')

    def box(self, x: float, y: float, width: float, height: float, tone: Tone, outline: Tone | None = None) -> None:
        dashes = "" if outline is None else f' stroke="{self._palette[outline]}" stroke-dasharray="2 2"'
        self._shapes.append(
            f'<rect x="{x:.1f}" y="{y:.1f}" width="{max(width, 0.5):.1f}" height="{max(height, 0.5):.1f}" '
            f'fill="{self._palette[tone]}"{dashes}/>'
        )

    def marker(self, x: float, y: float, tone: Tone, shape: Shape = "dot", radius: float = 3) -> None:
        colour = self._palette[tone]
        if shape in ("diamond", "triangle"):
            r = round(radius * 1.5, 1)
            sides = f"l{r} {r}l-{r} {r}l-{r} -{r}" if shape == "diamond" else f"l{r} {1.7 * r:.1f}h-{2 * r}"
            self._shapes.append(f'<path d="M{x:.1f} {y - r:.1f}{sides}Z" fill="{colour}"/>')
        else:
            paint = (
                f'fill="#fff" stroke="{colour}" stroke-width="{radius / 2}"' if shape == "ring" else f'fill="{colour}"'
            )
            self._shapes.append(f'<circle cx="{x:.1f}" cy="{y:.1f}" r="{radius}" {paint}/>')

    def text(
        self,
        x: float,
        y: float,
        text: str,
        tone: Tone = "muted",
        anchor: Literal["start", "middle", "end"] = "start",
        size: float = TEXT_SIZE,
        bold: bool = False,
    ) -> None:
        """`y` is the middle of the line."""
        font = ' font-weight="600"' * bold + f' font-family="{WIDE_FONTS}"' * any(map(is_wide, text))
        self._shapes.append(
            f'<text x="{x:.1f}" y="{y + size * 0.35:.1f}" fill="{self._palette[tone]}" font-size="{size}" '
            f'text-anchor="{anchor}"{font}>{escape(one_line(text))}</text>'
        )

    def svg(self, height: float, description: str, margin: int = 0) -> str:
        width, height = self.width + 2 * margin, round(height) + 2 * margin
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="{-margin} {-margin} {width} {height}" width="{width}" '
            f'height="{height}" font-family="{FONTS}" role="img" aria-label="{escape(one_line(description))}">'
            f"{''.join(self._shapes)}</svg>"
        )


class Chart(Protocol):
    @property
    def title(self) -> str: ...

    def draw(self, canvas: Canvas, top: float) -> float:
        """Draw across the canvas from `top` down, and return where the chart ends."""
        ...


def svg(chart: Chart, style: StyleSettings, width: int) -> str:
    """The chart alone, for a page that gives it a caption."""
    canvas = Canvas(width, style)
    return canvas.svg(chart.draw(canvas, 0), chart.title)


def titled_svg(charts: Sequence[Chart], style: StyleSettings, width: int) -> str:
    """Charts that stand alone, each under its title."""
    canvas, bottom = Canvas(width, style), -20.0
    for chart in charts:
        canvas.text(0, bottom + 28, fit(chart.title, width, 14), "ink", size=13, bold=True)
        bottom = chart.draw(canvas, bottom + 44)
    return canvas.svg(bottom, charts[0].title, margin=14)
