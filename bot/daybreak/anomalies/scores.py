"""How surprising each value is, against the forecast from the date before and from earlier ones."""

from datetime import datetime
from functools import cached_property

import numpy as np

from daybreak.anomalies.completeness import NO_SHORTFALL, Shortfall
from daybreak.anomalies.verdict import Reading
from daybreak.core.arrays import Floats
from daybreak.core.period import Grain
from daybreak.forecast.engine import MIN_HISTORY, Replay
from daybreak.forecast.engine.compiled import kernel

LEADS = 28
"""How long a path the replay must keep from each date."""
SPANS = np.array([1, 2, 4, 7, 14])
"""How many dates a move is given to add up."""
WARM_UP: dict[Grain, int] = {"hour": 72, "day": 14, "week": 8, "month": 8}
MEMORY = 90
CUSHION = 2.0


@kernel
def usual_size(misses: Floats, memory: int, warm_up: int) -> Floats:
    out = np.full(misses.shape, np.nan)
    for row in range(len(misses)):
        size, seen = 0.0, 0
        for t in range(misses.shape[1]):
            if seen >= warm_up:
                out[row, t] = size * 1.3
            miss = abs(misses[row, t])
            if not np.isnan(miss):
                seen += 1
                size += ((min(miss, 3.5 * size) if seen > warm_up and size > 0 else miss) - size) / min(seen, memory)
    return out


def history_needed(grain: Grain) -> int:
    """How many values a series needs before it can alert, the one that alerts included."""
    return MIN_HISTORY[grain] + WARM_UP[grain] + 1


def delayed(values: Floats, steps: int) -> Floats:
    """Each row moved `steps` dates later."""
    return np.pad(values, ((0, 0), (steps, 0)), constant_values=np.nan)[:, : values.shape[1]]


class Scores:
    def __init__(self, replay: Replay, shortfall: Shortfall = NO_SHORTFALL) -> None:
        self.replay, self.panel, self.shortfall = replay, replay.panel, shortfall
        values, expected = self.panel.values, replay.past.expected
        self._cushions = CUSHION * usual_size(values - expected, MEMORY, 1) + 1e-3 * np.abs(expected) + 1e-12
        self._paths: dict[tuple[int, int], Floats] = {}
        self.spreads = np.empty((len(SPANS), *values.shape))
        self.by_span = np.empty((len(SPANS), *values.shape))
        for k, span in enumerate(SPANS):
            forecast = delayed(replay.paths[:, :, span - 1].astype(float), span - 1)
            misses = np.arcsinh(values / self._cushions) - np.arcsinh(forecast / self._cushions)
            self.spreads[k] = usual_size(
                np.where(replay.special, np.nan, misses), MEMORY, WARM_UP[self.panel.grain]
            ).clip(min=2e-3)
            self.by_span[k] = misses / delayed(self.spreads[k], span - 1) / np.where(replay.special, 3, 1)

    @cached_property
    def dates(self) -> list[datetime]:
        return list(self.panel.dates.to_pydatetime())

    @cached_property
    def column_of(self) -> dict[datetime, int]:
        return {date: t for t, date in enumerate(self.dates)}

    def expected(self, row: int, origin: int, t: int) -> float:
        """The forecast for date t from the dates before `origin`."""
        if t == origin:
            return float(self.replay.past.expected[row, t])
        if t - origin < LEADS:
            return float(self.replay.paths[row, origin, t - origin])
        if t - origin >= len(self._paths.get((row, origin), ())):
            longer = self.replay.forecast_from(origin, 4 * (t - origin), self.panel.segments[row])
            self._paths[row, origin] = longer.expected[0]
        return float(self._paths[row, origin][t - origin])

    def miss(self, row: int, origin: int, t: int) -> float:
        cushion = self._cushions[row, origin]
        return float(
            np.arcsinh(self.panel.values[row, t] / cushion) - np.arcsinh(self.expected(row, origin, t) / cushion)
        )

    def spread(self, row: int, origin: int, t: int) -> float:
        return float(
            np.fmax(np.interp(t - origin + 1, SPANS, self.spreads[:, row, origin]), self.spreads[0, row, origin])
        ) * (3 if self.replay.special[t] else 1)

    def score(self, row: int, origin: int, t: int) -> float:
        return self.miss(row, origin, t) / self.spread(row, origin, t)

    def reading(self, row: int, origin: int, t: int) -> Reading:
        past, expected = self.replay.past, self.expected(row, origin, t)
        band = np.array([past.lo_95[row, t], past.hi_95[row, t], past.lo_80[row, t], past.hi_80[row, t]])
        if t > origin:
            cushion = self._cushions[row, origin]
            band = cushion * np.sinh(
                np.arcsinh(expected / cushion) + np.array([-2, 2, -1.28, 1.28]) * self.spread(row, origin, t)
            )
            band = band.clip(min=0 if past.lo_95[row, origin] >= 0 else None)
        is_lifted = self.shortfall.first_readings is not None and t == len(self.dates) - 1
        value = self.shortfall.first_readings[row] if is_lifted else self.panel.values[row, t]
        figures = (value, expected, *band)
        return Reading(self.dates[t], *(float(x) if np.isfinite(x) else None for x in figures))
