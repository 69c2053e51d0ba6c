"""The engine's stages in order, for one series: profile, transform, point forecast, bands, and back-transform."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from daybreak.core.arrays import Flags, Floats, Integers
from daybreak.core.drivers import Driver
from daybreak.core.panel import Panel
from daybreak.core.period import is_shorter
from daybreak.core.segment import TOTAL, Segment
from daybreak.forecast import tuning
from daybreak.forecast.engine.bands import TAILS, TINY, bent, counting_noise, track_bands
from daybreak.forecast.engine.correction import correct, level_regressors
from daybreak.forecast.engine.cycles import cycle_effects, year_effects
from daybreak.forecast.engine.drivers import DriverPaths, driver_effects
from daybreak.forecast.engine.filters import build_bank, run_filters
from daybreak.forecast.engine.holiday_effects import holiday_effects
from daybreak.forecast.engine.profile import (
    LOG,
    POWERS,
    SPARSE,
    SeriesProfile,
    back_transform,
    profile_series,
    transform,
)
from daybreak.forecast.engine.robust import RESOLUTION, without_absurd_start
from daybreak.forecast.engine.seasons import after_first, seasonal_effects, sparse_hours
from daybreak.forecast.engine.timeline import ForecastGrid, Timeline
from daybreak.forecast.estimate import Z_80

_LOG_STEP = 2.0**-36  # Logs are rounded to this, because their last bit depends on the processor.


class SeriesInput(NamedTuple):
    actuals: Floats
    values: Floats
    """What may be learnt from: the actuals, with NaN on masked dates."""
    denominators: Floats
    """Empty unless the series is a ratio."""
    drivers: tuple[Driver, ...] = ()
    segment: Segment = TOTAL
    """Which of the drivers' rows apply."""


class SeriesOutput(NamedTuple):
    bands: Floats
    """(5, wanted): the expected value and its bands, in the order of `COLUMNS`."""
    failed: Flags
    """(wanted,): there was enough history, and yet no finite answer."""
    paths: Floats
    scales: Floats
    recurring: Flags
    """These three are as in `Replay`."""
    profile: SeriesProfile


def series_input(panel: Panel, row: int, mask: Flags) -> SeriesInput:
    """One row of a panel, as far as `mask` reaches. An infinite value counts as missing."""
    cells = np.s_[row, : len(mask)]
    actuals = np.where(np.isinf(panel.values[cells]), np.nan, panel.values[cells].astype(float))
    denominators = np.empty(0) if panel.denominators is None else np.array(panel.denominators[cells], float)
    values = without_absurd_start(np.where(mask, np.nan, actuals), tuning.MIN_HISTORY[panel.grain])
    return SeriesInput(actuals, values, denominators, panel.drivers, panel.segments[row])


def run_series(series: SeriesInput, timeline: Timeline, wanted: Integers) -> SeriesOutput:
    """Forecast the timeline's paths, and the `wanted` pairs with their bands.

    The scale may change as a series grows. Each origin takes its answers from a whole pass on the scale that it chose.
    """
    n, grid = len(series.values), timeline.grid
    profile, origins = profile_series(series.values, series.denominators, timeline), grid.origins[wanted]
    ready = profile.seen >= tuning.MIN_HISTORY[timeline.grain]
    bands, paths, scales = np.full((5, len(wanted)), np.nan), np.full(timeline.paths.shape, np.nan), np.full(n, np.nan)
    recurring, is_banded = np.zeros(n, bool), timeline.is_anchor.copy()
    is_banded[wanted] = True
    for scale in set(profile.scale[origins][ready[origins]].tolist()):
        chosen = ready & (profile.scale == scale)
        expected, spread, woken = _forecast_on_scale(series, scale, profile, timeline, is_banded)
        mine, dates = chosen[origins], chosen[:n]
        bands[:, mine] = _bands_in_range(expected, spread, scale, wanted[mine], profile, grid)
        if paths.size:
            on_scale = _in_range(expected, scale, timeline.paths, np.s_[:n, None], profile)
            np.copyto(paths, on_scale, where=dates[:, None])
        np.copyto(scales, spread[0, timeline.one_step], where=dates)
        recurring |= dates & (woken[timeline.one_step] > 0)
    failed = ready[origins] & ~np.isfinite(bands).all(axis=0)
    return SeriesOutput(np.where(failed, np.nan, bands), failed, paths, scales, recurring, profile)


def _forecast_on_scale(
    series: SeriesInput, scale: int, profile: SeriesProfile, timeline: Timeline, is_banded: Flags
) -> tuple[Floats, Floats, Floats]:
    """On one transformed scale: each pair's expected value, what `track_bands` returns, and its woken terms."""
    size = profile.size[:-1]
    closed = profile.closed_dates & (series.values == 0) & (scale != SPARSE)
    skipped = closed | ((series.values <= 0) & (scale == LOG))
    scaled = np.where(skipped, np.nan, transform(series.values, POWERS[scale], size))
    # The kernels get values that start from zero and are of about unit size. Logs have no unit.
    base, unit = scaled[np.argmax(~np.isnan(scaled))], 1.0 if scale == LOG else _unit(profile, scale, timeline)
    values = np.rint((scaled - base) / _LOG_STEP) * _LOG_STEP if scale == LOG else (scaled - base) / unit
    if scale == SPARSE:
        if timeline.grain == "hour":
            expected = (sparse_hours(scaled / unit, size / unit, timeline.dates[0].hour, timeline.grid)) - base / unit
        else:
            expected = _sparse_forecast(values, size / unit, timeline)
        variance = woken = np.zeros(len(expected))
    elif series.drivers:
        usual, least = (
            transform(profile.size * kept, POWERS[scale], np.ones(1)) for kept in (1, tuning.UNPLANNED_KEPT)
        )
        drop = ((usual - least) / unit).round(9)
        effect, doubt = driver_effects(values, _driver_paths(series, timeline), drop, timeline)
        expected, variance, woken = _over_lengths(values - effect[timeline.one_step], doubt, scale, timeline)
        expected, woken = expected + effect, woken + (doubt > 0)
    else:
        expected, variance, woken = _over_lengths(values, np.zeros(len(timeline.grid.targets)), scale, timeline)
    noise = counting_noise(base + unit * expected, scale, unit, profile, series.denominators, timeline, is_banded)
    grain = tuning.GRAINS[timeline.grain]
    period = max(grain.seasons[:1], default=1)
    is_log, is_summed, memories = scale == LOG, is_shorter("day", timeline.grain), grain.band_memories
    spread = track_bands(values, expected, variance, noise, is_log, is_summed, period, memories, timeline.grid)
    spread[:5] *= unit
    return base + unit * expected, spread, woken


def _driver_paths(series: SeriesInput, timeline: Timeline) -> DriverPaths:
    """A date for which a driver has neither a value nor a plan takes the engine's forecast of that driver."""
    dates, known, shown = timeline.dates, len(series.values), len(timeline.shown)
    values = np.array([driver.values(series.segment, dates) for driver in series.drivers])
    planned = np.array([driver.as_planned(series.segment, dates) for driver in series.drivers])
    unplanned, deviations = np.isfinite(values) & ~planned, np.zeros(values.shape)
    for own, deviation in zip(values, deviations, strict=True):
        if (missing := np.flatnonzero(np.isnan(own[:shown]))).size:
            alone = SeriesInput(own[:known], own[:known], np.empty(0))
            own[missing], low, high, _, _ = run_series(alone, timeline, timeline.shown[missing]).bands
            deviation[missing] = np.nan_to_num(high - low) / (2 * Z_80)
    return DriverPaths(pd.DataFrame(values).ffill(axis=1).to_numpy(), deviations, unplanned)


def _unit(profile: SeriesProfile, scale: int, timeline: Timeline) -> float:
    """The typical size at the first origin that has one and forecasts, as a power of two, which divides exactly."""
    first = np.argmax((profile.size > 0) & (profile.seen >= tuning.MIN_HISTORY[timeline.grain]))
    return float(np.ldexp(0.5, np.frexp(max(profile.size[first] or 1.0, TINY) ** POWERS[scale])[1]))


def _over_lengths(values: Floats, doubt: Floats, scale: int, timeline: Timeline) -> Floats:
    """`_point_forecast` of the value per day, for each way to count a period's days, averaged by their likelihoods."""
    if scale != LOG or len(timeline.log_lengths) == 1:
        return _point_forecast(values, doubt, scale, timeline)
    grid, known = timeline.grid, len(values)
    passes = np.array([_point_forecast(values - logs[:known], doubt, scale, timeline) for logs in timeline.log_lengths])
    passes[:, 0] += timeline.log_lengths[:, grid.targets]
    errors = np.abs(values - passes[:, 0, timeline.one_step])
    # With Laplace errors of unknown size, the likelihood is the sum of their sizes to the power of minus their count.
    sums = np.insert(np.nancumsum(errors, axis=1), 0, 0, axis=1) + RESOLUTION * 1000
    counts = np.insert(np.isfinite(errors[0]).cumsum(), 0, 0)
    weights = ((sums.min(axis=0) / sums) ** (tuning.EVIDENCE * counts)).round(9)
    averaged: Floats = (passes * (weights / weights.sum(axis=0))[:, None, grid.origins]).sum(axis=0)
    return averaged


def _point_forecast(values: Floats, doubt: Floats, scale: int, timeline: Timeline) -> Floats:
    """(3, pairs): the expected value, and the last two rows of `holiday_effects`, with `doubt` added to the variance.

    Each stage learns from what the one-step effects of the stages before it left over.
    """
    grid, one_step, grain = timeline.grid, timeline.one_step, tuning.GRAINS[timeline.grain]
    season, season_change, to_rest, amplitude = seasonal_effects(values, timeline)
    left = values - season[one_step]
    cycles = cycle_effects(after_first(left, grain.warm_up), timeline)
    left -= cycles[one_step]
    holidays, variance, woken = holiday_effects(left, to_rest, amplitude, timeline.special_days, grid)
    variance += doubt
    year, drift = year_effects(after_first(left - holidays[one_step], grain.warm_up), timeline)
    calendar = season + holidays + cycles + year

    adjusted, doubts = values - calendar[one_step], tuning.SPECIAL_DOUBT * np.sqrt(variance[one_step])
    bank = build_bank(grain.alphas, tuning.TRANSIENTS, tuning.TREND_FILTERS, timeline.reach)
    filtered = run_filters(adjusted, doubts, np.zeros_like(doubts), grain.warm_up, grain.shift_run, bank, grid)

    # A season or a cycle may be stronger or weaker now than it usually is.
    regressors = {"season": season, "recent change of season": season_change, "cycles": cycles}
    regressors |= level_regressors(adjusted, filtered, drift, timeline)
    expected = correct(values, filtered.forecasts + calendar, regressors, grid)
    if scale == LOG:  # Exponential growth levels off smoothly.
        trendless = (expected - calendar)[grid.starts[:-1]][grid.origins] + calendar
        expected = trendless + tuning.TREND_LIMIT * np.tanh((expected - trendless) / tuning.TREND_LIMIT)
    return np.array([expected, variance, woken])


def _sparse_forecast(values: Floats, size: Floats, timeline: Timeline) -> Floats:
    """The slow mean of a series that is often zero. Only a value far above the usual `size` (dates,) is an outlier."""
    least_mad, shift_run = np.where(size > 0, tuning.SPARSE_MAD * size, np.inf), tuning.GRAINS[timeline.grain].shift_run
    bank = build_bank(tuning.SPARSE_ALPHAS, ((0, 0),), (), timeline.reach)
    return run_filters(values, np.zeros_like(size), least_mad, 1, shift_run, bank, timeline.grid).forecasts


def _in_range(expected: Floats, scale: int, pairs: Integers, origins: Any, profile: SeriesProfile) -> Floats:
    """The expected values of `pairs`, in the series' own units and kept to the values that it can have."""
    values = back_transform(expected[pairs], POWERS[scale]).clip(profile.lowest[origins], profile.highest[origins])
    return np.where(profile.closed[pairs] | (profile.stopped > 0)[origins], 0, values)


def _bands_in_range(
    expected: Floats, spread: Floats, scale: int, pairs: Integers, profile: SeriesProfile, grid: ForecastGrid
) -> Floats:
    """(5, pairs): the same with the four edges. `spread` is from `track_bands`."""
    origins = grid.origins[pairs]
    middle = _in_range(expected, scale, pairs, origins, profile)
    offsets = spread[1:5, pairs]
    if scale == LOG:
        offsets[1::2] = bent(offsets[1::2], spread[5, pairs])
        offsets = offsets.clip(-tuning.BAND_LIMIT, tuning.BAND_LIMIT)
    edges = back_transform(expected[pairs] + offsets, POWERS[scale])
    edges = edges.clip(profile.lowest[origins], profile.highest[origins])
    edges = np.where(profile.whole[origins], np.rint(edges), edges)
    lows, highs = edges[::2], edges[1::2]
    np.minimum(lows, np.minimum(middle, 0) if scale == SPARSE else middle, out=lows)
    if (stopped := profile.stopped[origins]).any():
        # After r zeros, the chance that a series is back within h dates is taken as h / (r + h).
        leads = grid.targets[pairs] - origins + 1
        highs *= leads / (stopped + leads) > np.array(TAILS[1::2])[:, None]
    np.maximum(highs, middle, out=highs)
    return np.vstack([middle, np.where(profile.closed[pairs], 0, edges)])
