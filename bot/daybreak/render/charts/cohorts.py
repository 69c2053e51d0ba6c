"""The pictures of who comes back: the heat map, retention curves, DAU by cohort and growth accounting."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from itertools import cycle

import numpy as np
import pandas as pd

from daybreak.brief.model import Accounts
from daybreak.core.arrays import Floats
from daybreak.growth.findings import CohortRow, CohortStack, RetentionGrid
from daybreak.render.charts.axes import as_numbers
from daybreak.render.charts.canvas import Canvas, text_width
from daybreak.render.charts.plot import Area, Bars, Layer, Line, Plot, Span
from daybreak.render.numbers import PERCENT, Formatter

_ROW = 22
_QUOTED_AGES = (1, 7, 14, 30, 60, 90)
_NARROWEST_CELL = 38
_NEWEST_DARKEST = ("ink", "accent", "sky", "gold", "grey")  # in order of lightness, to survive grey print


def _cohort_name(grid: RetentionGrid, row: CohortRow, fmt: Formatter) -> str:
    return fmt.pattern(row.first_day, "yMMM" if grid.grain == "month" else "MMMd")


@dataclass(frozen=True)
class HeatMap:
    """Each cohort's retention at a few ages. Forecast cells are outlined and left unfilled."""

    grid: RetentionGrid
    title: str = "Retention by cohort"

    def draw(self, canvas: Canvas, top: float) -> float:
        grid, fmt = self.grid, canvas.fmt
        names = [_cohort_name(grid, row, fmt) for row in grid.rows]
        sizes = [fmt.value(round(row.size)) for row in grid.rows]
        left = max(map(text_width, [*names, "Week of"])) + max(map(text_width, [*sizes, "Users"])) + 16
        columns = self._columns(int(canvas.width - left) // _NARROWEST_CELL)
        width = (canvas.width - left) / max(len(columns), 1)
        highest = max((rate or 0 for row in grid.rows for rate in row.rates[: row.observed]), default=0) or 1

        canvas.text(0, top + 8, "Month" if grid.grain == "month" else "Week of")
        canvas.text(left - 8, top + 8, "Users", anchor="end")
        for place, column in enumerate(columns):
            unit = grid.age_grain.title()
            heading = f"{f'{unit} ' if width > text_width(f'{unit} 90') + 12 else unit[0]}{grid.ages[column]}"
            canvas.text(left + (place + 0.5) * width, top + 8, heading, anchor="middle")
        for number, (name, row) in enumerate(zip(names, grid.rows, strict=True)):
            y = top + 19 + number * _ROW
            canvas.text(0, y + _ROW / 2, name, "ink")
            canvas.text(left - 8, y + _ROW / 2, sizes[number], anchor="end")
            for place, column in enumerate(columns):
                if grid.metric and column >= row.observed:
                    continue
                shade = None if column >= row.observed else 0.05 + 0.95 * (row.rates[column] or 0) / highest
                _draw_cell(canvas, left + place * width, y, width, row.rates[column], shade)

        bottom = top + 19 + len(grid.rows) * _ROW
        if not grid.metric and any(row.observed < len(grid.ages) for row in grid.rows):
            canvas.box(left + 2, bottom + 8, 16, 10, "paper", outline="faint")
            canvas.text(left + 24, bottom + 13, "Forecast")
        return bottom + 22

    def _columns(self, room: int) -> list[int]:
        """On a phone, the ages that people quote most stay and the others give way."""
        ages = self.grid.ages
        if self.grid.age_grain != "day":
            return list(range(len(ages)))[:room]
        return sorted(sorted(range(len(ages)), key=lambda column: ages[column] not in _QUOTED_AGES)[:room])


def _draw_cell(canvas: Canvas, x: float, y: float, width: float, rate: float | None, shade: float | None) -> None:
    if shade is None:
        canvas.box(x + 1.5, y + 1.5, width - 3, _ROW - 3, "paper", outline="faint")
    else:
        # Neither black nor white text reads well on the middle shades, so those shades are skipped.
        canvas.box(x + 0.5, y + 0.5, width - 1, _ROW - 1, shade * 0.7 if shade < 0.7 else 0.3 + shade * 0.7)
    text = canvas.fmt.percent(rate, places=int(rate is not None and (width > 46 or rate < 0.0995)))
    tone = "muted" if shade is None else "paper" if shade >= 0.7 else "ink"
    canvas.text(x + width / 2, y + _ROW / 2, text, tone, "middle", size=10.5)


def retention_curves(grid: RetentionGrid, fmt: Formatter) -> Plot:
    """Age is on a log scale, because most of what tells cohorts apart happens in their first days."""
    if grid.metric:
        return _observed_curves(grid, fmt)
    layers: list[Layer] = []
    ages = np.log1p(grid.ages)
    for row, tone in zip(grid.rows[::-1], cycle(_NEWEST_DARKEST)):
        rates = _smoothed(as_numbers(row.rates))
        seam = max(row.observed - 1, 0)
        layers.append(Line(ages[: row.observed], rates[: row.observed], tone=tone))
        layers.append(Line(ages[seam:], rates[seam:], _cohort_name(grid, row, fmt), tone, dashed=True, keyed=True))
    title = "Retention curves, smoothed. Dashed is forecast"
    ticks = [(float(np.log1p(age)), fmt.number(age)) for age in (3, *_QUOTED_AGES) if age in grid.ages]
    return Plot(title, layers[::-1], PERCENT, x_title="Days since first seen", x_ticks=sorted(ticks), from_zero=True)


def _observed_curves(grid: RetentionGrid, fmt: Formatter) -> Plot:
    ages, is_daily = np.array(grid.ages, float), grid.age_grain == "day"
    layers: list[Layer] = []
    for row, tone in zip(grid.rows[::-1], cycle(_NEWEST_DARKEST)):
        rates = as_numbers(row.rates)[: row.observed]
        name = _cohort_name(grid, row, fmt)
        layers.append(Line(ages[: row.observed], _smoothed(rates) if is_daily else rates, name, tone, keyed=True))
    ticks = [(float(age), fmt.number(age)) for age in grid.ages if not is_daily or age in _QUOTED_AGES]
    title, x_title = "Retention curves" + ", smoothed" * is_daily, f"{grid.age_grain.title()}s since first seen"
    return Plot(title, layers[::-1], PERCENT, x_title=x_title, x_ticks=ticks, from_zero=True)


def _smoothed(rates: Floats) -> Floats:
    """Each age is averaged with those within a fifth of it, so that a small cohort's long tail reads as a line."""
    return np.array([rates[index - index // 5 : index + index // 5 + 1].mean() for index in range(len(rates))])


def cohort_stack(stack: CohortStack, fmt: Formatter) -> Plot:
    """Averaged over a week, since the weekly rhythm would hide the thin layers."""
    layers: list[Layer] = []
    inner = slice(3, -3)
    dates = stack.dates[inner]
    floor = np.zeros(len(dates))
    for number, layer in enumerate(stack.layers):
        ceiling = floor + pd.Series(layer.values).rolling(7, center=True).mean().to_numpy()[inner]
        is_to_come = layer.first_day is not None and layer.first_day > stack.last_actual
        name = "Yet to join" if is_to_come else _layer_name(layer.first_day, layer.last_day, fmt)
        tone = "grey" if is_to_come else 1 - 0.95 * number / len(stack.layers)
        if (ceiling > floor).any():
            layers.append(Area(dates, floor, ceiling, name, tone, opacity=1))
        floor = ceiling
    layers.append(Span(stack.last_actual, stack.last_actual, "Forecast"))
    return Plot("DAU by when users joined, 7-day average", layers, from_zero=True, height=230)


def _layer_name(first: date | None, last: date, fmt: Formatter) -> str:
    return "Earlier" if first is None else fmt.days(first.replace(day=1), last.replace(day=1), "MMM")


def accounting_bars(accounts: Sequence[Accounts]) -> Plot:
    starts = [row.start for row in accounts]
    new = [row.new for row in accounts]
    layers = [
        Bars(starts, new, "New", 0.6),
        Bars(starts, [row.resurrected for row in accounts], "Resurrected", 0.28, base=new),
        Bars(starts, [-row.churned for row in accounts], "Churned", "grey"),
        Line(starts, [row.new + row.resurrected - row.churned for row in accounts], "Net", "ink"),
    ]
    return Plot("Users gained and lost", layers, height=190)
