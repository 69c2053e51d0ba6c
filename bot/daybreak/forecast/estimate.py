"""One uncertain number, and a period's total that is partly known."""

from dataclasses import dataclass
from math import isnan
from statistics import NormalDist

import numpy as np

Z_80, Z_95 = NormalDist().inv_cdf(0.9), NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class Estimate:
    """An expected value with its bands. NaN means too little history."""

    expected: float
    lo_80: float
    hi_80: float
    lo_95: float
    hi_95: float

    def chance_above(self, value: float) -> float:
        """The chance that the outcome is `value` or more.

        The five numbers are quantiles, whose normal scores are joined by straight lines. Past the 95% band the chance
        falls as the power of the distance that the two bands imply, because real surprises have heavy tails.
        """
        if isnan(self.expected):
            return np.nan
        if value <= self.lo_95:
            return 1 - _tail(*(self.expected - edge for edge in (value, self.lo_80, self.lo_95)))
        if value > self.hi_95:
            return _tail(*(edge - self.expected for edge in (value, self.hi_80, self.hi_95)))
        quantiles = (self.lo_95, self.lo_80, self.expected, self.hi_80, self.hi_95)
        return 1 - NormalDist().cdf(float(np.interp(value, quantiles, (-Z_95, -Z_80, 0, Z_80, Z_95))))


def _tail(distance: float, to_80: float, to_95: float) -> float:
    """The chance of an outcome further than `distance` from the expected value, on one side."""
    if not to_95 > 0:
        return 0.0
    # The band of a small count may end on a whole number that says little about its tail.
    ratio = np.clip(to_95 / to_80 if to_80 > 0 else np.inf, Z_95 / Z_80, 4)
    return float(0.025 * (distance / to_95) ** (-np.log(0.1 / 0.025) / np.log(ratio)))


@dataclass(frozen=True)
class Total:
    """What some dates will come to. Each counts by its weight: 1 in a sum, or 1/7 in the mean of a week."""

    estimate: Estimate
    so_far: float
    """The weighted sum of the values that are in."""
    least: float
    """`so_far` for a series that is never negative, and else minus infinity."""
    weight_ahead: float
    dates_ahead: int
    """Those to come that have a weight, and the sum of their weights."""
    open_ahead: float
    """The part of `weight_ahead` that is on dates that are not closed."""
    lost_dates: int = 0
    lost_amount: float = np.nan
    """What the lost dates add to a sum, going by their forecasts. A mean leaves them out."""
