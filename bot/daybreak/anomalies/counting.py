"""Caps a score at what chance alone could do to small numbers: three orders where nine were due is no outage."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from daybreak.anomalies.sizes import plain_size
from daybreak.core.arrays import Flags, Floats
from daybreak.core.panel import Panel

MEMORY = 180
RAREST = 0.1
"""No count is expected to be smaller than this, so that the first one ever is no great surprise."""
SPARSE = 0.02
"""The share of zeros from which a sum is taken to be a few lumps."""


@dataclass(frozen=True, eq=False)
class Counting:
    """What is known of each series before each date. NaN means that a cap does not apply."""

    variance: Floats
    """For whole numbers, the variance as a share of Poisson's or the binomial's. A steady count has less."""
    lump: Floats
    """For a sum that is often zero, the usual size of the things that it adds up."""

    @classmethod
    def learn(cls, panel: Panel, expected: Floats) -> Self:
        values, trials = panel.values, panel.denominators
        counts = values if panel.numerators is None else panel.numerators
        is_count = _so_far((counts == np.floor(counts)) & (counts >= 0), counts)
        if trials is not None:
            is_count &= _so_far(counts <= trials, counts)
        due = expected if trials is None else expected * trials
        chance = due if trials is None else due * (1 - expected)
        dispersion = plain_size((counts - due) ** 2, MEMORY) / plain_size(chance, MEMORY)
        is_sparse = (plain_size(np.where(np.isnan(values), np.nan, values == 0), MEMORY) >= SPARSE) & (trials is None)
        variance = np.where(is_count, np.fmin(4 * dispersion, 1).clip(min=0.05), np.nan)
        return cls(variance, np.where(is_sparse, dispersion / 2, np.nan))

    def cap(self, cells: Any, actual: Floats, due: Floats, trials: Floats | None, span: Any) -> Floats:
        """The largest score that these sums deserve, or NaN for no limit. `cells` indexes this object's arrays.

        A steady count strays further from a forecast that is `span` dates old.
        Each cap is the root of a deviance: Poisson, binomial, or for lumps Tweedie's with power 1.5.
        """
        deviance = _deviance(actual, due) + (0 if trials is None else _deviance(trials - actual, trials - due))
        lumpy = 2 * (_root(actual) - _root(due)) ** 2 / self.lump[cells]
        cap: Floats = np.sqrt(np.fmin(deviance / np.minimum(span * self.variance[cells], 1), lumpy))
        return cap


def _deviance(actual: Floats, due: Floats) -> Floats:
    due = np.maximum(due, RAREST)
    return np.maximum(2 * (actual * np.log(np.maximum(actual, 1e-9) / due) - actual + due), 0)


def _root(values: Floats) -> Floats:
    return np.copysign(np.sqrt(np.abs(values)), values)


def _so_far(holds: Flags, values: Floats) -> Flags:
    """Whether it has held for every value up to and including each date."""
    return np.logical_and.accumulate(holds | np.isnan(values), axis=1)
