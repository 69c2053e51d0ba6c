"""Shapes that repeat after a month, a year, or a period found by autocorrelation.

A shape is the series less a running median. Its forecast is the median of its earlier repeats, times a coefficient
that robust least squares learns from how well that has worked.
"""

from typing import NamedTuple

import numpy as np

from daybreak.core.arrays import Floats, Integers
from daybreak.forecast import tuning
from daybreak.forecast.engine.compiled import helper, kernel
from daybreak.forecast.engine.robust import RESOLUTION, clip, fill, insert_sorted, residual, running_median, update_mad
from daybreak.forecast.engine.timeline import ForecastGrid, Timeline


class _Medians(NamedTuple):
    """For each date, the median of it and its earlier repeats, once that has been needed."""

    median: Floats
    repeats: Floats
    row: Floats
    """The row of `earlier` that it was worked out for, counted from 1."""
    scratch: Floats


def cycle_effects(values: Floats, timeline: Timeline) -> Floats:
    """(pairs,): the day of the month, and the one period that stands out in what that leaves."""
    if timeline.grain != "day":
        return np.zeros(len(timeline.grid.targets))
    days, known = timeline.special_days, len(values)
    shape, delay = values - running_median(values, tuning.CYCLE_WINDOW), tuning.CYCLE_WINDOW // 2
    # Holidays and a month's edges belong to the calendar's regression, which comes next. A 30-day season passes over
    # those edges, so its repeats take them in, once the other days have shown that there is one.
    shape[days.unusual[:known]] = np.nan
    inner, repeats, grid = np.where(days.edge[:known], np.nan, shape), tuning.CYCLE_REPEATS, timeline.grid
    first_row = np.zeros(known + 1, np.int64)

    def by_month(shape: Floats) -> Floats:
        effects = _repeat(shape, delay, timeline.month_ago, first_row, repeats, tuning.MONTH_WEIGHT, grid)
        effects[timeline.on_edge] = 0
        return effects

    month = by_month(inner)
    periods = _find_period(inner - month[timeline.one_step], delay).astype(np.int64)
    if periods.max() < 0:
        return month
    period = _repeat(shape, delay, timeline.cycle_ago, periods, repeats, tuning.CYCLE_WEIGHT, grid)
    return period + by_month(inner - period[timeline.one_step])


def year_effects(values: Floats, timeline: Timeline) -> tuple[Floats, Floats]:
    """(pairs,) each: earlier years' shape (single dates by weekday and by date, then spells of weeks), and drift."""
    grid, windows = timeline.grid, tuning.GRAINS[timeline.grain].year_windows
    if windows is None or timeline.year_ago[1, -1] < 0:
        return np.zeros(len(grid.targets)), np.zeros(len(grid.targets))
    first_row = np.zeros(len(values) + 1, np.int64)

    def repeat(shape: Floats, window: int, earlier: Integers, prior: float) -> Floats:
        return _repeat(shape, window // 2, earlier, first_row, tuning.YEAR_REPEATS, prior, grid)

    short, long = (running_median(values, window) for window in windows)
    by_date, by_weekday = timeline.year_ago[:1], timeline.year_ago[1:]
    year = repeat(values - short, windows[0], by_weekday, tuning.WEEKDAY_WEIGHT)
    year += repeat(values - short - year[timeline.one_step], windows[0], by_date, tuning.DATE_WEIGHT)
    year += repeat(short - long, windows[1], by_date, tuning.SPELL_WEIGHT)
    return year, _yearly_drift(long, windows[1] // 2, by_date[0], grid)


@kernel
def _repeat(
    shape: Floats, delay: int, earlier: Integers, rows: Integers, repeats: int, prior: float, grid: ForecastGrid
) -> Floats:
    """(pairs,): the forecast of `shape`, whose value for a date is known `delay` dates later.

    `earlier[rows[t], d]` is the repeat before date d, as origin t sees it. A row of -1 means that nothing repeats.
    """
    out, dates = np.zeros(len(grid.targets)), earlier.shape[1]
    found = _Medians(np.zeros(dates), np.zeros(dates), np.zeros(dates), np.zeros(repeats + 1))
    # The sums of xy and x² for two coefficients: one for faint shapes, which may be noise, and one for clear ones.
    priors, sums, mad, seen = np.zeros((2, 2)), np.zeros((2, 2)), 0.0, 0
    for clear in range(2):
        priors[clear, 1] = sums[clear, 1] = tuning.WEIGHT_PRIOR * (1 + clear)
        priors[clear, 0] = sums[clear, 0] = priors[clear, 1] * (tuning.CLEAR_WEIGHT if clear else prior)
    weights = _weights(sums)
    for t in range(len(shape) + 1):
        known, row = t - delay, rows[t]
        if known > 0 and not np.isnan(shape[known - 1]):
            y, seen = residual(shape[known - 1], 0.0), seen + 1
            mad = update_mad(mad, y, seen, tuning.SHAPE_MAD_MEMORY)
            if row >= 0 and earlier[row, known - 1] >= 0 and mad > 0:
                x, clear, fitted = _apply(shape, earlier, row, earlier[row, known - 1], mad, weights, found)
                # Reweighted, so that neither one wild date nor one wild repeat rules.
                weight = 1 / (mad * max(mad, abs(y - fitted), abs(x) / tuning.Z_CLIP))
                sums[clear, 0] += weight * x * y + (priors[clear, 0] - sums[clear, 0]) / tuning.WEIGHT_MEMORY
                sums[clear, 1] += weight * x * x + (priors[clear, 1] - sums[clear, 1]) / tuning.WEIGHT_MEMORY
                weights = _weights(sums)
        for p in range(grid.starts[t], grid.starts[t + 1] if row >= 0 else 0):
            d = earlier[row, grid.targets[p]]
            while d >= max(known, 0):
                d = earlier[row, d]
            if d >= 0:
                out[p] = _apply(shape, earlier, row, d, mad, weights, found)[2]
    return out


@helper
def _weights(sums: Floats) -> tuple[float, float]:
    faint, clear = sums[0, 0] / sums[0, 1], sums[1, 0] / sums[1, 1]
    return min(max(faint, 0.0), tuning.MOST_WEIGHT), min(max(clear, 0.0), tuning.MOST_WEIGHT)


@helper
def _apply(
    shape: Floats, earlier: Integers, row: int, latest: int, mad: float, weights: tuple[float, float], found: _Medians
) -> tuple[float, int, float]:
    """The regressor, which coefficient it takes, and their product.

    The regressor is the median of the repeats and a zero, so that a shape must come twice to count in full. One that
    came once is capped too, which keeps last year's incident out.
    """
    if found.row[latest] != row + 1:
        ordered, size, d = found.scratch, 1, latest
        ordered[0] = 0.0
        while d >= 0 and size < len(ordered):
            if not np.isnan(shape[d]):
                size = insert_sorted(ordered, size, shape[d])
            d = earlier[row, d]
        found.median[latest] = (ordered[size // 2] + ordered[(size - 1) // 2]) / 2
        found.repeats[latest], found.row[latest] = size - 1, row + 1
    x = clip(found.median[latest], tuning.SEEN_ONCE_CLIP * mad if found.repeats[latest] == 1 else np.inf)
    is_clear = abs(x) > tuning.CLEAR_SHAPE * mad
    return x, int(is_clear), x * (weights[1] if is_clear else weights[0])


@kernel
def _find_period(shape: Floats, delay: int) -> Floats:
    """(origins,): the row of `Timeline.cycle_ago` at which `shape` repeats best, or -1 if none stands out."""
    (shortest, longest), keep = tuning.CYCLE_PERIODS, 1 - 1 / tuning.CYCLE_MEMORY
    rows, newest_first = np.zeros(len(shape) + 1), np.zeros(len(shape) + 2 * longest)
    fill(rows, -1.0)
    covariances, mad, seen = np.zeros(2 * longest + 1), 0.0, 0
    for d in range(len(shape) - delay):
        if not np.isnan(shape[d]):
            value, seen, lagged = residual(shape[d], 0.0), seen + 1, newest_first[len(shape) - 1 - d :]
            mad = update_mad(mad, value, seen, tuning.CYCLE_MAD_MEMORY)
            lagged[0] = clip(value / mad, tuning.Z_CLIP) if mad > 0 else 0.0
            for lag in range(len(covariances)):
                covariances[lag] = keep * covariances[lag] + lagged[0] * lagged[lag]
        best = tuning.CYCLE_SIGMAS * covariances[0] * np.sqrt(2 / min(max(seen, 1), 2 * tuning.CYCLE_MEMORY))
        for period in range(shortest, min(longest, seen // 2) + 1):
            score = covariances[period] + min(covariances[period], covariances[2 * period])
            if score > best + RESOLUTION:  # A tie goes to the shorter period.
                best, rows[d + delay + 1] = score, period - shortest
    return rows


@kernel
def _yearly_drift(smooth: Floats, delay: int, earlier: Integers, grid: ForecastGrid) -> Floats:
    """(pairs,): how far the running median `smooth` moved between the origin and the target in earlier years.

    Slopes are averaged over the years, with a zero among them. `smooth[d]` is known `delay` dates after d, so
    an origin reaches nearly a year ahead. Further targets get no more drift than that.
    """
    slope, years, climb = np.zeros(len(earlier)), np.zeros(len(earlier)), np.zeros(len(earlier) + 1)
    for d in range(len(earlier)):
        before = earlier[d]
        if before > 0:
            slope[d], years[d] = slope[before], years[before]
            if before < len(smooth) and not np.isnan(smooth[before] - smooth[before - 1]):
                years[d] += 1
                slope[d] += (smooth[before] - smooth[before - 1] - slope[d]) / min(years[d], tuning.DRIFT_YEARS)
        climb[d + 1] = climb[d] + slope[d] * years[d] / (years[d] + 1)
    out, reach = np.zeros(len(grid.targets)), 0
    for t in range(len(smooth) + 1):
        while reach < len(earlier) and earlier[reach] < t - delay:
            reach += 1
        for p in range(grid.starts[t], grid.starts[t + 1]):
            out[p] = climb[min(grid.targets[p] + 1, reach)] - climb[max(t - tuning.DRIFT_LAG, 0)]
    return out
