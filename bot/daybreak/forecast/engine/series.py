"""The engine's stages, for one series."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from daybreak.core.arrays import Flags, Floats, Integers
from daybreak.core.panel import Panel
from daybreak.forecast.engine.bands import track_bands
from daybreak.forecast.engine.bounds import bounded, bounded_bands
from daybreak.forecast.engine.counting import known_noise
from daybreak.forecast.engine.point import point_forecast, sparse_forecast
from daybreak.forecast.engine.scale import LOG, POWERS, SPARSE, transform
from daybreak.forecast.engine.survey import Survey, survey
from daybreak.forecast.engine.timeline import MIN_HISTORY, Timeline

# On the log scale, a trend alone never multiplies the level by more than e².
FURTHEST_TREND = 2.0
# The filters also follow smaller shifts, but only those of this many standard deviations are reported.
PLAIN_SHIFT = 2


@dataclass(frozen=True, eq=False)
class History:
    values: Floats
    ignored: Flags
    denominators: Floats
    """Empty unless the series is a ratio."""

    @classmethod
    def of(cls, panel: Panel, mask: Flags, row: int) -> Self:
        values = np.asarray(panel.values[row], float)
        denominators = np.empty(0) if panel.denominators is None else np.array(panel.denominators[row], float)
        return cls(np.where(np.isinf(values), np.nan, values), mask[row], denominators)


class Run(NamedTuple):
    """Every answer for one series. `Replay` describes all but the first."""

    bands: Floats
    """(5, wanted): the expected value and its bands, in the order of `COLUMNS`."""
    paths: Floats
    scales: Floats
    weights: Floats
    shifts: Flags
    powers: Floats
    floors: Floats
    failed: Flags
    """(wanted,): there was enough history, and yet no finite answer."""


def run_series(history: History, timeline: Timeline, wanted: Integers) -> Run:
    """Forecast the timeline's paths, and the `wanted` queries with their bands.

    The scale may change as a series grows. Each origin takes its answers from a whole pass on the scale that it chose.
    """
    n, origins = len(history.values), timeline.queries.origins[wanted]
    values = np.where(history.ignored, np.nan, history.values)
    facts = survey(values, history.denominators, timeline)
    ready = facts.seen >= MIN_HISTORY[timeline.grain]
    bands, paths = np.full((5, len(wanted)), np.nan), np.full(timeline.paths.shape, np.nan)
    scales, weights, shifts = np.full(n, np.nan), np.ones(n), facts.stops & ready[:n]
    for scale in set(facts.scale[origins][ready[origins]].tolist()):
        chosen = ready & (facts.scale == scale)
        one = _pass(values, history.denominators, scale, facts, timeline)
        mine, dates = chosen[origins], chosen[:n]
        bands[:, mine] = bounded_bands(one.expected, one.spread, POWERS[scale], wanted[mine], facts, timeline.queries)
        paths[dates] = bounded(one.expected, POWERS[scale], timeline.paths[dates], facts, timeline.queries)
        np.copyto(scales, one.spread[0, timeline.one_step], where=dates)
        np.copyto(weights, one.weights, where=dates)
        shifts |= one.shifts & dates
    failed = ready[origins] & ~np.isfinite(bands).all(axis=0)
    bands[:, failed] = np.nan
    return Run(bands, paths, scales, weights, shifts, POWERS[facts.scale[:n]], facts.floor[:n], failed)


class _Pass(NamedTuple):
    expected: Floats
    spread: Floats
    weights: Floats
    shifts: Flags


def _pass(values: Floats, denominators: Floats, scale: int, facts: Survey, timeline: Timeline) -> _Pass:
    """Forecast every query on one scale."""
    n, power, one_step = len(values), POWERS[scale], timeline.one_step
    closed = facts.closed_dates & (values == 0) & (scale != SPARSE)
    no_logarithm = (values <= 0) & ~closed & (scale == LOG)
    scaled = np.where(closed | no_logarithm, np.nan, transform(values, power, facts.floor[:n]))
    # Counted from its first value, a constant series is exactly zero, with no rounding noise to learn from.
    base = scaled[np.argmax(~np.isnan(scaled))]
    if scale == SPARSE:
        point = sparse_forecast(scaled - base, facts.size[:n], timeline)
    else:
        point = point_forecast(scaled - base, timeline, FURTHEST_TREND if scale == LOG else np.inf)
    expected = point.expected + base
    noise = known_noise(expected, point.variance, scale, facts, denominators, timeline)
    spread = track_bands(scaled, expected, noise, max(timeline.rhythm.seasons[:1], default=1), timeline.queries)
    plain = np.abs(scaled - expected[one_step]) > PLAIN_SHIFT * spread[0, one_step]
    return _Pass(expected, spread, np.where(no_logarithm, 0, point.weights), point.shifts & plain)
