"""The settings of the filters. `filters.py` gives the formulas."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np

from daybreak.core.arrays import Floats

AMIN = 0.035
RHO1 = 0.3
RHO2 = 0.94
K1 = 0.2
K2 = 0.8
BETA2 = 0.01
TREND_PRIOR = 0.5


class Setting(NamedTuple):
    alpha: float
    beta: float = 0.0
    phi: float = 0.0
    kappa: float = 0.0
    rho: float = 0.0


class Bank(NamedTuple):
    """Arrays are (filters,), or (steps, filters) for how much of a state is left after each step."""

    alpha: Floats
    beta: Floats
    kappa: Floats
    handicap: Floats
    """A loss that a filter starts with, so that a trend has to earn its weight."""
    trend_reach: Floats
    swing_reach: Floats


def build_bank(settings: Sequence[Setting], steps: int) -> Bank:
    alpha, beta, phi, kappa, rho = np.array(settings, float).T.copy()
    leads = np.arange(1, steps + 1)[:, None]
    return Bank(alpha, beta, kappa, TREND_PRIOR * (beta > 0), np.cumsum(phi**leads, axis=0), rho**leads)


@lru_cache(maxsize=8)
def usual_bank(steps: int) -> Bank:
    """Slow to fast levels, with no swing or a brief or a long one, with and without a lasting trend; and fast trends."""
    swings = ((0, 0), *product((K1, K2), (RHO1, RHO2)))
    levels = product(np.geomspace(AMIN, 0.8, 7), (0, BETA2), swings)
    trends = product((0.1, 0.25, 0.5, 0.9), ((0.1, 0.85), (0.05, 0.97)))
    settings = [Setting(alpha, alpha * slope, 0.995, share * (1 - alpha), rho) for alpha, slope, (share, rho) in levels]
    settings += [Setting(alpha, alpha * slope, phi) for alpha, (slope, phi) in trends]
    return build_bank([*settings, Setting(0.9, 0.2, 0.995), Setting(0.3, 0.05, 0.995)], steps)


@lru_cache(maxsize=8)
def sparse_bank(steps: int) -> Bank:
    """Only slow levels. Absolute errors would favour fast ones, which forecast zero on most dates and so miss the mean."""
    return build_bank([Setting(alpha) for alpha in (0.015, 0.03, 0.06)], steps)
