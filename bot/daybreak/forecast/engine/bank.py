"""The settings of the filters. `filters.py` gives the formulas."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np

from daybreak.core.arrays import Floats

TREND_HANDICAP = 0.5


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
    return Bank(alpha, beta, kappa, TREND_HANDICAP * (beta > 0), np.cumsum(phi**leads, axis=0), rho**leads)


@lru_cache(maxsize=8)
def usual_bank(steps: int, gains: tuple[float, ...]) -> Bank:
    """Slow to fast levels, each with no swing or a brief or a long one; and some trends. More filters gain little."""
    swings = ((0, 0), (0.3, 0.5), (0.7, 0.4), (0.2, 0.94), (0.5, 0.94), (1, 0.88))
    levels = [Setting(a, kappa=share * (1 - a), rho=rho) for a, (share, rho) in product(gains, swings)]
    trends = [
        Setting(0.05, 0.0005, 0.995),
        Setting(0.05, 0.0005, 0.995, 0.3, 0.8),
        Setting(0.12, 0.002, 0.995, 0.5, 0.5),
        Setting(0.3, 0.005, 0.995),
        Setting(0.7, 0.007, 0.995),
        Setting(0.3, 0.03, 0.9),
        Setting(0.9, 0.1, 0.85),
        Setting(0.5, 0.1, 0.99),
    ]
    return build_bank(levels + trends, steps)


@lru_cache(maxsize=8)
def sparse_bank(steps: int) -> Bank:
    """Only slow levels. Absolute errors would favour fast ones, which are mostly near zero and so miss the mean."""
    return build_bank([Setting(alpha) for alpha in (0.015, 0.03, 0.06)], steps)
