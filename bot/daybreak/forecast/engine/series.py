"""The engine's stages, for one series."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from daybreak.core.arrays import Flags, Floats
from daybreak.core.panel import Panel
from daybreak.forecast.engine.filters import BANK, run_bank, spreads
from daybreak.forecast.engine.scale import restore, survey, transform
from daybreak.forecast.engine.timeline import MIN_HISTORY, PERIODS, Timeline

QUANTILES = np.array([0, -1.3, 1.3, -2.4, 2.4])[:, None]
ANCHORS = np.array([1, 2, 4, 7, 14, 28])


@dataclass(frozen=True, eq=False)
class History:
    values: Floats
    ignored: Flags

    @classmethod
    def of(cls, panel: Panel, mask: Flags, row: int) -> Self:
        return cls(np.asarray(panel.values[row], float), mask[row])

    def first(self, count: int) -> Self:
        return type(self)(self.values[:count], self.ignored[:count])


class SeriesReplay(NamedTuple):
    bands: Floats
    paths: Floats
    errors: Floats
    scales: Floats
    weights: Floats
    shifts: Flags
    powers: Floats
    floors: Floats


def forecast_series(history: History, timeline: Timeline, horizon: int) -> Floats:
    return replay_series(history, timeline, horizon, 1).bands[:, len(history.values) :]


def replay_series(history: History, timeline: Timeline, horizon: int, leads: int) -> SeriesReplay:
    n = len(history.values)
    values = np.where(history.ignored | np.isinf(history.values), np.nan, history.values)
    powers, floors, lowest, highest, seen = survey(values)
    ready, origin = seen >= MIN_HISTORY[timeline.grain], np.minimum(np.arange(n + horizon), n)
    all_leads, steps = np.union1d(ANCHORS, np.arange(1, leads + 1)), np.arange(1, horizon + 1)
    anchors = all_leads.searchsorted(ANCHORS)
    bands, weights = np.full((5, n + horizon), np.nan), np.ones(n)
    (errors, scales), paths = np.full((2, n), np.nan), np.full((n, leads), np.nan)
    for power in np.unique(powers[ready]):
        z = np.where(timeline.special[:n], np.nan, transform(values, power, floors[:n]))
        lead_of = anchors[ANCHORS.searchsorted(steps).clip(max=len(ANCHORS) - 1)]
        made, ahead, believed = run_bank(z, PERIODS[timeline.grain], BANK, all_leads, lead_of)
        spread = spreads(z, made, all_leads).clip(min=1e-3)
        wider = np.where(timeline.special[: n + horizon], 3, 1)
        later = np.interp(steps, ANCHORS, spread[anchors, n]) * (steps / 28).clip(min=1) ** 0.3
        middle, width = np.append(made[0, :n], ahead), np.append(spread[0, :n], later) * wider
        use = (ready & (powers == power))[origin]
        bands[:, use] = restore(middle + QUANTILES * width, power).clip(lowest[origin], highest[origin])[:, use]
        here, actual = np.flatnonzero(use[:n]), transform(history.values, power, floors[:n])
        scales[here], weights[here] = width[here], believed[here]
        errors[here] = ((actual - middle[:n]) / width[:n])[here]
        paths[here] = restore(made[:leads, here], power).clip(lowest[here], highest[here]).T
    return SeriesReplay(bands, paths, errors, scales, weights, np.zeros(n, bool), powers[:n], floors[:n])
