"""One uncertain number."""

from dataclasses import dataclass
from datetime import date
from math import isnan
from statistics import NormalDist
from typing import Self

import numpy as np
import pandas as pd

from daybreak.core.forecast import Forecast
from daybreak.core.segment import TOTAL, Segment

Z_80, Z_95 = NormalDist().inv_cdf(0.9), NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class Estimate:
    """An expected value with its bands. NaN means too little history."""

    expected: float
    lo_80: float
    hi_80: float
    lo_95: float
    hi_95: float

    @classmethod
    def at(cls, forecast: Forecast, day: date, segment: Segment = TOTAL) -> Self:
        row, column = forecast.segments.index(segment), forecast.dates.get_loc(pd.Timestamp(day))
        return cls(*(float(values[row, column]) for values in forecast.arrays))

    def chance_above(self, value: float) -> float:
        """The chance that the outcome is `value` or more.

        The five numbers are quantiles. Their normal scores are joined by straight lines, which go on past the 95% band.
        """
        if isnan(self.expected):
            return np.nan
        if value <= self.lo_95:
            score = -_tail_score(self.lo_95 - value, self.lo_80 - self.lo_95)
        elif value > self.hi_95:
            score = _tail_score(value - self.hi_95, self.hi_95 - self.hi_80)
        else:
            quantiles = (self.lo_95, self.lo_80, self.expected, self.hi_80, self.hi_95)
            score = float(np.interp(value, quantiles, (-Z_95, -Z_80, 0, Z_80, Z_95)))
        return 1 - NormalDist().cdf(score)


def _tail_score(beyond: float, between_bands: float) -> float:
    return Z_95 + (Z_95 - Z_80) * beyond / between_bands if between_bands > 0 else np.inf
