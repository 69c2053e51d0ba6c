"""The pictures of how metrics fit together: a tree of contributions, and a funnel."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from daybreak.brief.figures import Funnel
from daybreak.core.explanation import Explanation, Factor, walk
from daybreak.core.metric import Metric
from daybreak.render.charts.axes import Scale
from daybreak.render.charts.canvas import Canvas, fit, text_width, tone_of
from daybreak.render.numbers import PERCENT

_INDENT = 11
_WIDE_FROM = 500


@dataclass(frozen=True)
class Tree:
    """A row for each factor under its parent, with its own values and a bar for what it added to the top metric."""

    title: str
    found: Explanation
    metrics: Mapping[str, Metric]
    name_of: Callable[[Factor], str]
    values_of: Callable[[Factor], str]

    def draw(self, canvas: Canvas, top: float) -> float:
        found, metric = self.found, self.metrics[self.found.metric]
        whole = Factor(found.metric, found.actual, found.expected, found.gap, 1.0, found.factors)
        paths = list(walk((whole,)))
        parts = [path[-1].contribution for path in paths]
        figures = [canvas.fmt.difference(part, metric, found.actual) for part in parts]
        # A phone has no room for a column of values, so they go under the names.
        is_wide = canvas.width >= _WIDE_FROM
        height, names_end = (21, canvas.width * 0.4) if is_wide else (31, canvas.width * 0.62)
        bars_start = canvas.width * 0.66 if is_wide else names_end + 4
        bars_end = canvas.width - max(map(text_width, figures)) - 6
        x = Scale(min(*parts, 0), max(*parts, 0) or (0 if min(parts) else 1), bars_start, bars_end)
        middles: dict[int, float] = {}
        for row, (path, figure) in enumerate(zip(paths, figures, strict=True)):
            factor, left = path[-1], (len(path) - 1) * _INDENT
            y = middles[id(factor)] = top + row * height + 10
            if path[1:]:
                stem = left - _INDENT + 3
                canvas.rule(stem, middles[id(path[-2])] + (7 if is_wide else 19), stem, y, "grey")
                canvas.rule(stem, y, left - 3, y, "grey")
            is_main = factor is whole or any(factor is each for each in found.main_factors)
            canvas.text(left, y, fit(self.name_of(factor), names_end - left), "ink", bold=is_main)
            if is_wide:
                canvas.text(bars_start - 14, y, self.values_of(factor), anchor="end")
            else:
                canvas.text(left, y + 12, fit(self.values_of(factor), names_end - left, 10), size=10)
            start, end = sorted((x.at(0), x.at(factor.contribution)))
            canvas.box(start, y - 5, end - start, 10, tone_of(metric, factor.contribution) if is_main else "faint")
            canvas.text(canvas.width, y, figure, "ink", anchor="end", bold=is_main)
        bottom = top + len(paths) * height
        canvas.rule(x.at(0), top, x.at(0), bottom - (0 if is_wide else 10), "muted")
        return bottom


@dataclass(frozen=True)
class FunnelBars:
    """A bar for the users at each step, over the paler length of those at the step before."""

    title: str
    funnel: Funnel

    def draw(self, canvas: Canvas, top: float) -> float:
        steps, fmt = self.funnel.steps, canvas.fmt
        x = Scale(0, steps[0].users, 0, canvas.width)
        changes = [
            fmt.difference(step.against_previous.difference, PERCENT, step.rate) if step.against_previous else ""
            for step in steps
        ]
        rates_end = canvas.width - max(map(text_width, changes)) - 8
        for row, (step, change) in enumerate(zip(steps, changes, strict=True)):
            y, users = top + row * 36 + 8, fmt.value(step.users)
            rate = "" if step.rate is None else fmt.value(step.rate, PERCENT)
            name = fit(step.name.replace("_", " ").capitalize(), rates_end - text_width(f"{users}: {rate}") - 12)
            canvas.text(0, y, f"{name}: {users}", "ink")
            canvas.text(rates_end, y, rate, "ink", anchor="end", bold=True)
            canvas.text(canvas.width, y, change, anchor="end")
            canvas.box(0, y + 9, x.at(steps[max(row - 1, 0)].users), 12, 0.13)
            canvas.box(0, y + 9, x.at(step.users), 12, 0.8)
        return top + len(steps) * 36
