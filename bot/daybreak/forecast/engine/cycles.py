"""Shapes that repeat after a month, a year, or a period found by autocorrelation.

A shape is the series less a running median. Its forecast is the median of its earlier repeats, times a coefficient
that robust least squares learns from how well that has worked.
"""

import numpy as np

from daybreak.core.arrays import Floats, Integers
from daybreak.forecast import tuning
from daybreak.forecast.engine.compiled import helper, kernel
from daybreak.forecast.engine.robust import RESOLUTION, clip, insert_sorted, residual, running_median, update_mad
from daybreak.forecast.engine.timeline import ForecastGrid, Timeline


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

    def by_month(shape: Floats) -> Floats:
        first_row = np.zeros(known + 1, np.int64)
        effects = _repeat(shape, delay, timeline.month_ago, first_row, repeats, tuning.MONTH_WEIGHT, grid)
        return np.where(days.edge[grid.targets], 0, effects)

    month = by_month(inner)
    periods = _find_period(inner - month[timeline.one_step], delay)
    if periods.max() < 0:
        return month
    period = _repeat(shape, delay, timeline.cycle_ago, periods, repeats, tuning.CYCLE_WEIGHT, grid)
    return period + by_month(inner - period[timeline.one_step])


def year_effects(values: Floats, timeline: Timeline) -> tuple[Floats, Floats]:
    """(pairs,) each: earlier years' shape (single dates by weekday and by date, then spells of weeks), and drift."""
    grid, windows = timeline.grid, tuning.GRAINS[timeline.grain].year_windows
    if windows is None or timeline.year_ago[1, -1] < 0:
        return np.zeros(len(grid.targets)), np.zeros(len(grid.targets))

    def repeat(shape: Floats, window: int, earlier: Integers, prior: float) -> Floats:
        first_row = np.zeros(len(values) + 1, np.int64)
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
    out, ordered = np.zeros(len(grid.targets)), np.empty(repeats + 1)
    cached_row, medians = np.full(earlier.shape[1], -1), np.zeros(earlier.shape[1])
    seen_once = np.zeros(earlier.shape[1], np.bool_)
    # The sums of xy and x² for two coefficients: one for faint shapes, which may be noise, and one for clear ones.
    priors = tuning.WEIGHT_PRIOR * np.array([[prior, 1.0], [2 * tuning.CLEAR_WEIGHT, 2.0]])
    sums, mad, seen = priors.copy(), 0.0, 0
    for t in range(len(shape) + 1):
        known, back = t - delay, earlier[max(rows[t], 0)]
        if known > 0 and not np.isnan(shape[known - 1]):
            y, seen = residual(shape[known - 1], 0.0), seen + 1
            mad = update_mad(mad, y, seen, tuning.SHAPE_MAD_MEMORY)
            if rows[t] >= 0 and back[known - 1] >= 0 and mad > 0:
                x, once = _median_repeat(shape, back, back[known - 1], ordered)
                x, clear, fitted = _apply(x, once, mad, sums)
                # Reweighted, so that neither one wild date nor one wild repeat rules.
                weight = 1 / (mad * max(mad, abs(y - fitted), abs(x) / tuning.Z_CLIP))
                sums[clear, 0] += weight * x * y + (priors[clear, 0] - sums[clear, 0]) / tuning.WEIGHT_MEMORY
                sums[clear, 1] += weight * x * x + (priors[clear, 1] - sums[clear, 1]) / tuning.WEIGHT_MEMORY
        for p in range(grid.starts[t], grid.starts[t + 1] if rows[t] >= 0 else 0):
            d = back[grid.targets[p]]
            while d >= max(known, 0):
                d = back[d]
            if d >= 0:
                if cached_row[d] != rows[t]:
                    cached_row[d], (medians[d], seen_once[d]) = rows[t], _median_repeat(shape, back, d, ordered)
                out[p] = _apply(medians[d], seen_once[d], mad, sums)[2]
    return out


@helper
def _median_repeat(shape: Floats, earlier: Integers, latest: int, ordered: Floats) -> tuple[float, bool]:
    """The median of the repeats and a zero, so that a shape must come twice to count in full; and if it came once."""
    ordered[0], size, d = 0.0, 1, latest
    while d >= 0 and size < len(ordered):
        if not np.isnan(shape[d]):
            size = insert_sorted(ordered, size, shape[d])
        d = earlier[d]
    return (ordered[size // 2] + ordered[(size - 1) // 2]) / 2, size == 2


@helper
def _apply(median: float, once: bool, mad: float, sums: Floats) -> tuple[float, int, float]:
    """The regressor, which coefficient it takes, and their product. The cap keeps last year's incident out."""
    x = clip(median, tuning.SEEN_ONCE_CLIP * mad) if once else median
    clear = int(abs(x) > tuning.CLEAR_SHAPE * mad)
    return x, clear, x * min(max(sums[clear, 0] / sums[clear, 1], 0.0), tuning.MOST_WEIGHT)


@kernel
def _find_period(shape: Floats, delay: int) -> Integers:
    """(origins,): the row of `Timeline.cycle_ago` at which `shape` repeats best, or -1 if none stands out."""
    (shortest, longest), keep = tuning.CYCLE_PERIODS, 1 - 1 / tuning.CYCLE_MEMORY
    rows, newest_first = np.full(len(shape) + 1, -1), np.zeros(len(shape) + 2 * longest)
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
