"""The last stage of the point forecast: a regression of its own past residuals on what the filters cannot see.

This is stacking (Wolpert 1992), fitted by recursive least squares for each anchor lead. A date's variance grows with
its own absolute residual, as in iteratively reweighted least squares, so that the fit aims at the median.
"""

import numpy as np

from daybreak.core.arrays import Floats, Integers
from daybreak.forecast import tuning
from daybreak.forecast.engine.compiled import helper, kernel
from daybreak.forecast.engine.filters import Filtered
from daybreak.forecast.engine.robust import clip, dot, kalman_update, residual, trailing_median, update_mad
from daybreak.forecast.engine.timeline import ForecastGrid, Timeline

_LEVEL_REGRESSORS = (
    "gap to recent level",
    "gap down to long-run level",
    "gap up to long-run level",
    "gap to last year",
    "yearly drift",
    "clipped rise",  # A jump up tends to linger, which a drop does not.
    "skew",  # Skewed residuals put the median to one side of the filters' mean.
)
_SIZE = len(tuning.REGRESSOR_PRIORS)  # as a constant, it lets the compiler unroll the regression's loops


def level_regressors(adjusted: Floats, filtered: Filtered, drift: Floats, timeline: Timeline) -> dict[str, Floats]:
    """Regressors, each (pairs,), from the series less its calendar effects and the filters' forecast of that."""
    windows = tuning.GRAINS[timeline.grain].level_windows
    recent, long_run = (trailing_median(adjusted, window) for window in windows)
    rows = _level_regressors(filtered, recent, long_run, drift, timeline.year_ago[0], windows, timeline.grid)
    return dict(zip(_LEVEL_REGRESSORS, rows, strict=True))


def correct(values: Floats, base: Floats, regressors: dict[str, Floats], grid: ForecastGrid) -> Floats:
    """(pairs,): the forecast `base`, plus the regression on each regressor that `REGRESSOR_PRIORS` names."""
    deviations, means = np.array(list(tuning.REGRESSOR_PRIORS.values())).T.copy()
    rows = np.array([regressors[name] for name in tuning.REGRESSOR_PRIORS])
    return _regress(values, base, rows, means, deviations**2, grid)


@kernel
def _level_regressors(
    filtered: Filtered,
    recent: Floats,
    long_run: Floats,
    drift: Floats,
    year_ago: Integers,
    windows: tuple[int, int],
    grid: ForecastGrid,
) -> Floats:
    """Gaps are capped, so that the forecast neither undoes a true shift nor repeats last year's."""
    out = np.zeros((len(_LEVEL_REGRESSORS), len(drift)))
    for p in range(len(drift)):
        t, d, level = grid.origins[p], grid.targets[p], filtered.forecasts[p]
        mad = filtered.mad[t] * np.sqrt(d - t + 1)
        # The level around the target a year earlier, plus the growth of the long-run level since.
        growth = long_run[t] - long_run[year_ago[t]] if year_ago[t] >= windows[1] // 2 else np.nan
        last_year = recent[max(min(year_ago[d] + windows[0] // 2 + 1, t), 0)] + growth
        to_long_run = _capped(long_run[t] - level, mad)
        out[0, p], out[1, p], out[2, p] = _capped(recent[t] - level, mad), min(to_long_run, 0), max(to_long_run, 0)
        out[3, p], out[4, p] = _capped(last_year - level, mad), _capped(drift[p], mad)
        out[5, p], out[6, p] = max(filtered.clipped[t], 0), mad
    return out


@helper
def _capped(gap: float, mad: float) -> float:
    return 0.0 if np.isnan(gap) else clip(gap, tuning.GAP_CLIP * mad)


@kernel
def _regress(values: Floats, base: Floats, x: Floats, means: Floats, variances: Floats, grid: ForecastGrid) -> Floats:
    """`x` is (regressors, pairs). `means` and `variances` are the coefficients' priors."""
    anchors, own, scratch, overlaps = grid.anchors, np.zeros(_SIZE), np.zeros(_SIZE), np.zeros(len(grid.anchors))
    out, mads, counts = np.zeros(len(base)), np.zeros(len(anchors)), np.zeros(len(anchors))
    mean, covariance = np.zeros((len(anchors), _SIZE)), np.zeros((len(anchors), _SIZE, _SIZE))
    for j in range(len(anchors)):
        overlaps[j] = anchors[j] ** tuning.OVERLAP_POWER
        for i in range(_SIZE):
            mean[j, i], covariance[j, i, i] = means[i], variances[i]
    for t in range(len(values) + 1):
        for p in range(grid.starts[t], grid.starts[t + 1]):
            below, lower, upper = int(grid.places[p]), 0.0, 0.0
            above, part = min(below + 1, len(anchors) - 1), grid.places[p] - below
            for i in range(_SIZE):
                lower, upper = lower + x[i, p] * mean[below, i], upper + x[i, p] * mean[above, i]
            out[p] = base[p] + (1 - part) * lower + part * upper
        for j in range(len(anchors)):
            if t == len(values) or t + 1 < anchors[j]:
                continue
            p = grid.starts[t + 1 - anchors[j]] + j
            for i in range(_SIZE):
                own[i] = x[i, p]
            error = residual(values[t], base[p] + dot(own, mean[j]))
            if np.isnan(error):
                continue
            counts[j] += 1
            mads[j] = update_mad(mads[j], error, counts[j], tuning.REGRESSION_MAD_MEMORY)
            if counts[j] >= tuning.REGRESSION_START and mads[j] > 0:
                noise = overlaps[j] * mads[j] * max(abs(error), tuning.LEAST_RESIDUAL * mads[j])
                kalman_update(mean[j], covariance[j], own, error, noise, scratch)
                for i in range(_SIZE):
                    covariance[j, i, i] += tuning.FORGETTING * max(variances[i] - covariance[j, i, i], 0)
    return out
