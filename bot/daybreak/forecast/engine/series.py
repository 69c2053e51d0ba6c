"""The engine's stages, for one series."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from daybreak.core.arrays import Flags, Floats, Integers
from daybreak.core.panel import Panel
from daybreak.forecast.engine.bands import track_bands
from daybreak.forecast.engine.closures import Closures, find_closures
from daybreak.forecast.engine.counting import known_noise
from daybreak.forecast.engine.point import point_forecast, sparse_forecast
from daybreak.forecast.engine.scale import LOG, PLAIN, Survey, restore, survey, transform
from daybreak.forecast.engine.timeline import MIN_HISTORY, Timeline

# On the log scale, a trend alone never multiplies the level by more than e² and a band reaches at most e⁵ further.
FURTHEST_TREND, FURTHEST_BAND = 2.0, 5.0


@dataclass(frozen=True, eq=False)
class History:
    values: Floats
    ignored: Flags
    denominators: Floats | None

    @classmethod
    def of(cls, panel: Panel, mask: Flags, row: int) -> Self:
        values = np.asarray(panel.values[row], float)
        denominators = None if panel.denominators is None else panel.denominators[row]
        return cls(np.where(np.isinf(values), np.nan, values), mask[row], denominators)


class Run(NamedTuple):
    """Every answer for one series."""

    bands: Floats
    """(5, queries): the expected value and its bands, in the order of `COLUMNS`."""
    scales: Floats
    """(dates,), as is the rest. `Replay` describes them."""
    weights: Floats
    shifts: Flags
    powers: Floats
    floors: Floats

    def paths(self, timeline: Timeline) -> Floats:
        """(3, dates, leads): the expected value, lo_95 and hi_95, if the timeline's paths were the last wanted."""
        return self.bands[(0, 3, 4), self.bands.shape[1] - timeline.paths.size :].reshape(3, *timeline.paths.shape)


def run_series(history: History, timeline: Timeline, wanted: Integers) -> Run:
    """Answer the `wanted` queries.

    The scale may change as a series grows. Each origin takes its answers from a whole pass on the scale that it chose.
    """
    queries, occasions, n = timeline.queries, timeline.occasions, len(history.values)
    values = np.where(history.ignored, np.nan, history.values)
    closures = find_closures(values, timeline.rhythm.week, occasions.holiday, occasions.holiday.max() + 1, queries)
    closed = closures.closed[timeline.one_step] | (closures.stopped[:n] > 0)
    facts = survey(values, closed, history.denominators is not None)
    powers, origins = np.where(closures.sparse, PLAIN, facts.power), queries.origins[wanted]
    ready = facts.seen >= MIN_HISTORY[timeline.grain]
    run = Run(
        np.full((5, len(wanted)), np.nan),
        np.full(n, np.nan),
        np.ones(n),
        np.zeros(n, bool),
        powers[:n],
        facts.floor[:n],
    )
    ways = np.where(ready, powers + closures.sparse, -1)
    for way in np.unique(ways[origins][ready[origins]]):
        power, sparse, chosen = min(way, PLAIN), way > PLAIN, ways == way
        skipped = np.zeros(n, bool) if sparse else (values <= 0) & (closed & (values == 0) | (power == LOG))
        scaled = np.where(skipped, np.nan, transform(values, power, run.floors))
        # Counted from its first value, a constant series is exactly zero, with no rounding noise to learn from.
        base = scaled[np.argmax(~np.isnan(scaled))]
        if sparse:
            point = sparse_forecast(scaled - base, facts.size[:n], timeline)
        else:
            point = point_forecast(scaled - base, timeline, FURTHEST_TREND if power == LOG else np.inf)
        expected = point.expected + base
        noise = known_noise(expected, point.variance, power, facts, history.denominators, timeline)
        spread = track_bands(scaled, expected, noise, max(timeline.rhythm.seasons[:1], default=1), queries)
        mine, dates = chosen[origins], chosen[:n]
        asked = wanted[mine]
        offsets = spread.take(asked, axis=1)
        offsets[0] = 0
        bands = restore(
            expected[asked] + (offsets.clip(-FURTHEST_BAND, FURTHEST_BAND) if power == LOG else offsets), power
        )
        run.bands[:, mine] = _bound(bands, asked, facts, closures, timeline)
        np.copyto(run.scales, spread[0, timeline.one_step], where=dates)
        np.copyto(run.weights, np.where(skipped & ~closed, 0, point.weights), where=dates)
        np.copyto(run.shifts, point.shifts, where=dates)
    run.shifts[:] |= (closures.stopped[:n] == 0) & (closures.stopped[1:] > 0) & ready[:n]
    return run


def _bound(bands: Floats, asked: Integers, facts: Survey, closures: Closures, timeline: Timeline) -> Floats:
    """Keep (5, asked) bands to the values that the series can take."""
    origins = timeline.queries.origins[asked]
    bands = bands.clip(facts.lowest[origins], facts.highest[origins])
    expected, lows, highs = bands[0], bands[1::2], bands[2::2]
    np.rint(bands[1:], out=bands[1:], where=facts.whole[origins])
    np.minimum(lows, 0, out=lows, where=closures.sparse[origins])
    stopped = closures.stopped[origins] * ~closures.sparse[origins]
    if stopped.any():
        # After r zeros, the chance of a return within h dates is taken as h / (r + h).
        leads = timeline.queries.targets[asked] - origins + 1
        may_return = leads / (stopped + leads) > np.array([[0.1], [0.025]])
        np.copyto(highs, np.maximum(expected, 0) * may_return, where=stopped > 0)
        bands[np.ix_((0, 1, 3), stopped > 0)] = 0
    np.minimum(lows, expected, out=lows)
    np.maximum(highs, expected, out=highs)
    bands[:, closures.closed[asked]] = 0
    return bands
