"""Bands for a sum over dates."""

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from daybreak.core.arrays import Floats, divide
from daybreak.core.calendar import Calendar
from daybreak.core.panel import FREQUENCIES, Panel
from daybreak.forecast import tuning
from daybreak.forecast.engine.robust import RESOLUTION
from daybreak.forecast.engine.series import SeriesInput, run_series
from daybreak.forecast.engine.timeline import lay_out
from daybreak.forecast.estimate import Estimate


def total_between(
    panel: Panel, series: SeriesInput, calendar: Calendar, start: pd.Timestamp, end: pd.Timestamp
) -> Estimate:
    """The sum from `start` up to but not including `end`. A missing past date counts as what was expected for it.

    The dates' band widths are added up, and then narrowed by as much as past errors have cancelled over such a span:
    the sum of n errors with mean correlation r has n(1 + r(n − 1)) times the variance of one.
    """
    dates = pd.date_range(panel.dates[0], end, freq=FREQUENCIES[panel.grain], inclusive="left")
    first, known = dates.searchsorted(start), len(series.actuals)
    span = len(dates) - max(first, known)
    timeline = lay_out(panel, max(len(dates) - known, 0), calendar, leads=min(max(span, 1), tuning.TOTAL_LEADS))
    run = run_series(series, timeline, timeline.shown)
    bands = run.bands[:, first : len(dates)]
    actual = np.append(series.actuals, np.full(len(dates), np.nan))[first : len(dates)]
    so_far, unknown = np.nansum(actual), bands[:, np.isnan(actual)]
    if np.isnan(run.bands[0, known : len(dates)]).any():
        return Estimate(np.nan, np.nan, np.nan, np.nan, np.nan)
    expected, *edges = np.nansum(unknown, axis=1)
    lo_80, hi_80, lo_95, hi_95 = np.abs(edges - expected)
    errors = _relative_errors(series.values, run.paths, (run.bands[4] - run.bands[3])[:known] / 2)
    bias, count = _bias(errors[:, 0]), max(unknown.shape[1], 1)
    kept = np.sqrt((1 + _correlation(errors - bias) * (count - 1)) / count)
    # Errors that cancel also lose their skew, which moves the sum's median towards the sum of the means.
    middle = expected + (1 - kept) * bias * (lo_95 + hi_95) / 2
    widths = np.array([[lo_80, hi_80], [lo_95, hi_95]])
    widths = kept * (kept * widths + (1 - kept) * widths.mean(axis=1, keepdims=True))
    sums = np.append(middle, middle + widths * (-1, 1))
    return Estimate(*(so_far + (sums.clip(min=0) if edges[2] >= 0 else sums)).tolist())


def _relative_errors(values: Floats, paths: Floats, widths: Floats) -> Floats:
    """(origins, leads): recent errors in half-widths of a 95% band, capped so that no one spike rules.

    `widths` holds each origin's one step ahead. Later leads are scaled to the same mean size as the first.
    """
    outcomes = sliding_window_view(np.append(values, np.full(paths.shape[1] - 1, np.nan)), paths.shape[1])
    errors = divide(outcomes - paths, widths[:, None])[-tuning.TOTAL_ORIGINS :]
    sizes = divide(np.nansum(np.abs(errors).clip(max=tuning.TOTAL_MAD_CLIP), axis=0), np.isfinite(errors).sum(axis=0))
    return (errors * divide(sizes[:1], sizes)).clip(-tuning.TOTAL_CLIP, tuning.TOTAL_CLIP)


def _correlation(errors: Floats) -> float:
    """The mean correlation between the errors at two leads of one path."""
    leads, counts = errors.shape[1], np.isfinite(errors).sum(axis=1)
    squares = np.nansum(errors**2, axis=1)
    possible = (squares * (counts - 1)).sum()
    if not possible > RESOLUTION:
        return tuning.TOTAL_CORRELATION
    measured = max((np.nansum(errors, axis=1) ** 2 - squares).sum() / possible, 0)
    spans = counts.sum() / leads**2
    return float((spans * measured + tuning.TOTAL_PRIOR * tuning.TOTAL_CORRELATION) / (spans + tuning.TOTAL_PRIOR))


def _bias(errors: Floats) -> float:
    """The mean error, less the part of it that chance would explain."""
    known = errors[np.isfinite(errors)]
    if len(known) < 2 or abs(known.mean()) < RESOLUTION:
        return 0.0
    return float(known.mean() * max(1 - known.var() / len(known) / known.mean() ** 2, 0))
