"""Each dimension's values side by side, marked where chance would not explain how one differs from the rest."""

from datetime import timedelta
from typing import Any

import numpy as np

from daybreak.brief.figures import SegmentColumn, SegmentFigure, SegmentRow, SegmentTable
from daybreak.core.arrays import Floats, known
from daybreak.core.metric import Metric
from daybreak.core.panel import Panel
from daybreak.core.rollup import narrow
from daybreak.core.segment import TOTAL, Segment
from daybreak.reporting import tuning
from daybreak.reporting.compare import gap
from daybreak.reporting.view import View


def segment_tables(view: View) -> dict[str, Any]:
    dimensions = dict.fromkeys(name for scored in view.scored.values() for name in scored.metric.dimensions)
    tables = (_table(view, name) for name in dimensions if name not in view.segment.dimensions)
    return {"segment_tables": tuple(filter(None, tables))}


def _table(view: View, dimension: str) -> SegmentTable | None:
    """The first total, for size, and the first rates, with room kept for retention."""
    metrics = [s.metric for s in view.scored.values() if dimension in s.metric.dimensions and not s.metric.is_echo]
    rates = [metric for metric in metrics if metric.kind == "ratio"]
    retention = next((metric for metric in rates if metric.retention), None)
    kept = sorted(rates, key=lambda metric: metric is not retention)[: tuning.SEGMENT_RATES]
    shown = [metric for metric in metrics if metric.kind == "sum"][:1] + [metric for metric in rates if metric in kept]
    panels = {metric: panel for metric in shown if (panel := _recent(view, metric, dimension))}
    if not any(metric.kind == "ratio" for metric in panels):
        return None
    sizes: dict[Segment, float] = {}
    for panel in panels.values():
        totals = np.nansum(np.abs(panel.sizes), axis=1)
        sizes |= {s: size for s, size in zip(panel.segments[1:], totals[1:], strict=True) if size and s not in sizes}
    if len(sizes) < 2:
        return None
    # In the order of the first column, and then those that only a later column has.
    first = next(iter(panels.values())).row_of
    largest = sorted(sizes, key=lambda segment: (segment not in first, -sizes[segment]))[: tuning.SEGMENT_ROWS]
    level = tuning.FALSE_MARK_RATE / (len(largest) * sum(metric.kind == "ratio" for metric in panels))  # Bonferroni
    return SegmentTable(
        dimension=dimension,
        columns=tuple(
            SegmentColumn(
                metric=metric.name,
                first_day=panel.dates[0].date(),
                last_day=(panel.end - timedelta(seconds=1)).date(),
                overall=_figure(metric, panel, TOTAL, level),
            )
            for metric, panel in panels.items()
        ),
        rows=tuple(
            SegmentRow(segment=segment, figures=tuple(_figure(m, panel, segment, level) for m, panel in panels.items()))
            for segment in largest
        ),
        smaller=len(sizes) - len(largest),
    )


def _recent(view: View, metric: Metric, dimension: str) -> Panel | None:
    """The total, then each value, over the metric's latest dates. A sum that lacks lost days is left out."""
    series, observed = view.series[metric.name], narrow(view.dataset.metrics[metric.name], view.segment)
    values = observed.segments.select([s for s in observed.segments.segments if s.dimensions == (dimension,)])
    end = view.dataset.calendar_of(metric.name).containing(min(view.period.end, series.panel.end), metric.grain).start
    length = max(view.period.end - view.period.start, timedelta(days=tuning.SEGMENT_DAYS))
    start = view.dataset.calendar_of(metric.name).containing(end - length, metric.grain).start
    panel = Panel.stacked([observed.total, values]).between(start, end)
    is_short = metric.kind == "sum" and series.gaps[0, series.panel.columns(start, end)].any()
    return panel if values.segments and len(panel.dates) and not is_short else None


def _figure(metric: Metric, panel: Panel, segment: Segment, level: float) -> SegmentFigure:
    if segment not in panel.row_of:
        return SegmentFigure(value=None)
    row = panel.row_of[segment]
    value = known(metric.arithmetic.over_dates(panel)[row])
    if panel.denominators is None:
        return SegmentFigure(value=value)
    own, whole = (np.nan_to_num([part[place] for part in panel.parts]) for place in (row, 0))
    successes, size = (whole - own).sum(axis=1)
    is_clear = value is not None and size > 0 and chance_of_difference(metric, own, whole) < level
    return SegmentFigure(
        value=value, size=own[1].sum(), against_rest=gap(value, successes / size) if is_clear else None
    )


def chance_of_difference(metric: Metric, own: Floats, whole: Floats) -> float:
    """A two-sided p-value for a segment's rate against the rest's. Both arrays are (numerator and denominator, dates).

    A share of counts gets an exact test. Unless it is retention, where each user counts once, a rate must also pass a
    t-test across dates, which allows for users who count many times and for amounts of any spread.
    """
    from scipy.special import stdtr

    (successes, size), (all_successes, all_size) = own.sum(axis=1), whole.sum(axis=1)
    excess = successes - size * all_successes / all_size
    is_share = metric.unit == "percent" and not (own % 1).any() and 0 <= successes <= size <= all_size >= all_successes
    exact = _exact(successes, size, all_successes, all_size) if is_share else 0.0
    if metric.retention and is_share:
        return exact
    dates = (own[1] > 0) & (whole[1] > own[1])
    daily = own[0, dates] - own[1, dates] * whole[0, dates] / whole[1, dates]
    is_small = not is_share and min(size, all_size - size) < tuning.FEWEST_IN_AVERAGE
    if is_small or len(daily) < 3 or daily.mean() * excess <= 0 or np.isclose(successes - excess, successes):
        return 1.0
    error = daily.std(ddof=1) / np.sqrt(len(daily))
    return max(exact, float(2 * stdtr(len(daily) - 1, -abs(daily.mean()) / error)) if error else 0.0)


def _exact(successes: float, size: float, all_successes: float, all_size: float) -> float:
    """Fisher's test, with the smaller tail doubled, from the hypergeometric terms within 12 deviations of the mean."""
    from scipy.special import gammaln, softmax

    mean = size * all_successes / all_size
    reach = 12 * np.sqrt(mean) + 30
    least, most = max(0, size + all_successes - all_size), min(size, all_successes)
    counts = np.arange(max(least, np.floor(mean - reach)), min(most, mean + reach) + 1e-9)
    cells = (counts, size - counts, all_successes - counts, all_size - size - all_successes + counts)
    terms = softmax(-sum(gammaln(cell + 1) for cell in cells))
    return float(min(1, 2 * terms[counts <= successes].sum(), 2 * terms[counts >= successes].sum()))
