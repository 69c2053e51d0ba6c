"""How surprising each value is, against the forecast from the date before and from earlier ones."""

from datetime import datetime
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np

from daybreak.anomalies import noise
from daybreak.anomalies.assessment import Observation
from daybreak.anomalies.noise import Counting, count_before, delayed, trailing_sum
from daybreak.anomalies.shortfall import NO_SHORTFALL, Shortfall
from daybreak.core.arrays import Floats, Integers, known
from daybreak.core.period import Grain
from daybreak.forecast.engine import MIN_HISTORY, Replay

LEADS = 22
"""How long a path the replay must keep from each date. A longer one is forecast when it is needed."""
SPANS = np.array([1, 2, 4, 7, 14])
"""Each test looks back to the forecast made this many dates ago..."""
COUNTED = np.array([1, 2, 2, 3, 7])
"""...and adds up the newest this many dates against it. The first finds jumps and the others drifts."""
LASTING = 0.75
BANDS = np.array([-1.96, 1.96, -1.28, 1.28])[:, None]
EVERY_CELL = np.s_[:, :]


def history_needed(grain: Grain) -> int:
    """How many values a series needs to alert, the one that alerts included."""
    return MIN_HISTORY[grain] + noise.WARM_UP[grain] + 1


class Path(NamedTuple):
    """One series' dates from an origin on, against the forecast made before it."""

    expected: list[float]
    misses: list[float]
    scores: list[float]
    bands: list[list[float]]


class Scores:
    """A score is a miss in standard deviations. Rows are series and t is a date's column."""

    @np.errstate(all="ignore")
    def __init__(self, replay: Replay, shortfall: Shortfall = NO_SHORTFALL) -> None:
        self.replay, self.panel, self.shortfall = replay, replay.panel, shortfall
        values, expected, grain = self.panel.values, replay.past.expected, self.panel.grain
        self._ruler = noise.Ruler.learn(values, expected, noise.MEMORY[grain] // 4)
        self._counting = Counting.learn(self.panel, expected)
        self._paths: dict[tuple[int, int], Path] = {}
        self._checked = count_before(np.isfinite(values - expected))
        self._is_telling = ~replay.special & ~replay.mask & ((values != 0) | (expected != 0))

        misses = np.where(self._is_telling, self._ruler.miss(EVERY_CELL, values, expected), np.nan)
        self._factors = noise.date_factors(replay, misses)
        volatility = noise.volatility(misses / self._factors, grain)
        self._spreads = np.empty((len(SPANS), 2, *values.shape), np.float32)
        self.by_span = np.empty((len(SPANS), *values.shape), np.float32)
        """(spans, segments, dates): each test's score. NaN where it cannot tell."""
        for test in range(len(SPANS)):
            self._spreads[test], self.by_span[test] = self._run(int(SPANS[test]), int(COUNTED[test]), volatility)

    @cached_property
    def dates(self) -> list[datetime]:
        return list(self.panel.dates.to_pydatetime())

    @cached_property
    def column_of(self) -> dict[datetime, int]:
        return {date: t for t, date in enumerate(self.dates)}

    def expected(self, row: int, origin: int, t: int) -> float:
        """The forecast for date t from the dates before `origin`."""
        return self._path(row, origin, t).expected[t - origin]

    def miss(self, row: int, origin: int, t: int) -> float:
        """How far date t is from that forecast, on a log scale."""
        return self._path(row, origin, t).misses[t - origin]

    def score(self, row: int, origin: int, t: int) -> float:
        return self._path(row, origin, t).scores[t - origin]

    def gap(self, row: int, origin: int, t: int) -> float:
        """The gap in units that compare across segments: for a ratio, those of its numerator."""
        weight = 1.0 if self.panel.denominators is None else self.panel.denominators[row, t]
        return float(weight * (self.panel.values[row, t] - self.expected(row, origin, t)))

    def changes(self, row: int, columns: Integers, lags: Integers) -> Floats:
        """(lags, columns): how far each date is from the value so many dates before, on the same scale, or NaN."""
        values, earlier = self.panel.values[row], columns - lags[:, None]
        changes = self._ruler.miss((row, columns[-1]), values[columns.clip(min=0)], values[earlier.clip(min=0)])
        return np.where(earlier >= 0, changes, np.nan)

    def spread(self, row: int, t: int) -> float:
        """The standard deviation of a next-date miss."""
        return float(np.fmax(self._spreads[0, :, row, t].mean(), noise.SMALLEST))

    def reading(self, row: int, origin: int, t: int) -> Observation:
        value = self.panel.values[row, t]
        if self.shortfall.first_readings is not None and t == len(self.dates) - 1:
            value = self.shortfall.first_readings[row]
        if t == origin:
            past = self.replay.past
            forecast = [array[row, t] for array in (past.expected, past.lo_95, past.hi_95, past.lo_80, past.hi_80)]
        else:
            forecast = [self.expected(row, origin, t), *self._path(row, origin, t).bands[t - origin]]
        return Observation(self.dates[t], *map(known, (value, *forecast)))

    def _run(self, span: int, counted: int, volatility: Floats) -> tuple[Floats, Floats]:
        """One test's spreads, dated by their origin, and its scores."""
        values, trials, paths = self.panel.values, self.panel.denominators, self.replay.paths
        weights = np.where(np.isnan(values), 0.0, 1.0 if trials is None else trials)
        weight, actual = trailing_sum(weights, counted), trailing_sum(np.nan_to_num(values) * weights, counted)
        forecasts = [delayed(paths[:, :, span - 1 - back], span - 1) for back in range(counted)]
        due = reduce(np.add, (delayed(weights, back) * forecast for back, forecast in enumerate(forecasts)))
        misses = self._ruler.miss(EVERY_CELL, actual / weight, due / weight)

        factors = np.sqrt(trailing_sum(self._factors**2, counted) / counted)
        ordinary = np.where(self._is_telling, misses / factors, np.nan)
        below, above = spreads = volatility * noise.long_run_spreads(ordinary, span, self.panel.grain)
        spread = factors * np.where(misses < 0, delayed(below, span - 1), delayed(above, span - 1))
        spread[:, -1] = np.hypot(spread[:, -1], self.shortfall.spread / counted)
        cap = self._counting.cap(EVERY_CELL, actual, due, None if trials is None else weight, span)

        is_warm = delayed(self._checked, 2 * (span - 1)) >= noise.WARM_UP[self.panel.grain]
        # A drift must still be there on its last date, or it is only a blip that has passed.
        is_lasting = self._ruler.miss(EVERY_CELL, values, forecasts[0]) / misses >= LASTING
        is_known = trailing_sum(self.replay.unlearnt[None].astype(float), counted) == 0
        return spreads, np.where(is_warm & is_lasting & is_known, _capped(misses, spread, cap), np.nan)

    def _path(self, row: int, origin: int, t: int) -> Path:
        path = self._paths.get((row, origin))
        if path is None or t - origin >= len(path.expected):
            path = self._paths[row, origin] = self._trace(row, origin, t)
        return path

    @np.errstate(all="ignore")
    def _trace(self, row: int, origin: int, t: int) -> Path:
        expected = self.replay.paths[row, origin, : len(self.dates) - origin].astype(float)
        if t - origin >= len(expected):
            steps = min(4 * (t - origin), len(self.dates) - origin)
            longer = self.replay.forecast_from(origin, steps, self.panel.segments[row]).expected[0]
            expected = np.append(expected, longer[len(expected) :])
        expected[0] = self.replay.past.expected[row, origin]
        start: Any = (row, origin)
        cells = np.s_[row, origin : origin + len(expected)]
        values = self.panel.values[cells]
        trials = None if self.panel.denominators is None else self.panel.denominators[cells]
        misses = self._ruler.miss(start, values, expected)
        # A test's spread is that of an average. One date's has the noise back in that the average took out.
        tests = self._spreads[:, :, row, origin]
        singles = np.fmax.accumulate(np.hypot(tests, tests[0] * np.sqrt(1 - 1 / COUNTED)[:, None]))
        leads = np.arange(1, len(expected) + 1)
        below, above = (np.interp(leads, SPANS, side) * self._factors[cells] for side in singles.T)
        weight = 1 if trials is None else trials
        cap = self._counting.cap(start, values * weight, expected * weight, trials, leads)
        scores = _capped(misses, np.where(misses < 0, below, above), cap)
        bands = self._ruler.moved(start, expected, BANDS * np.fmax(np.where(BANDS < 0, below, above), noise.SMALLEST))
        return Path(expected.tolist(), misses.tolist(), scores.tolist(), bands.T.tolist())


def _capped(misses: Floats, spreads: Floats, cap: Floats) -> Floats:
    scores: Floats = np.sign(misses) * np.fmin(np.abs(misses) / np.fmax(spreads, noise.SMALLEST), cap)
    return scores
