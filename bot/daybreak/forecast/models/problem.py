"""What every named model is given, what it gives back, and two ways to make its bands."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from daybreak.core.arrays import Floats, Integers
from daybreak.core.calendar import Calendar
from daybreak.core.errors import TooLittleHistory
from daybreak.core.period import Grain
from daybreak.forecast.estimate import Z_80, Z_95

SEASONS: dict[Grain, int] = {"hour": 24, "day": 7, "week": 52, "month": 12, "quarter": 4}
_SCORES = np.array([0, -Z_80, Z_80, -Z_95, Z_95])
"""The standard normal score of each of a forecast's columns."""


@dataclass(frozen=True, eq=False)
class Problem:
    """One series from its first value on. `dates` runs on past `values`, to the end of the horizon."""

    values: Floats
    dates: pd.DatetimeIndex
    grain: Grain
    calendar: Calendar

    @property
    def horizon(self) -> int:
        return len(self.dates) - len(self.values)

    @property
    def season(self) -> int:
        return SEASONS[self.grain]

    def filled(self, at_least: int) -> Floats:
        """The values with no gaps, for models that cannot skip one. Too short a history is refused."""
        if np.isfinite(self.values).sum() < at_least:
            raise TooLittleHistory(f"This model needs {at_least} values.")
        return fill_gaps(self.values, self.season)


@dataclass(frozen=True, eq=False)
class Fit:
    bands: Floats
    """(5, horizon), in the order of a forecast's columns."""
    coefficients: Mapping[str, float] = field(default_factory=dict)


def fill_gaps(values: Floats, season: int) -> Floats:
    """Interpolate between the same points of neighbouring seasons, or else between neighbouring values."""
    rows = np.append(values, np.full(-len(values) % season, np.nan)).reshape(-1, season)
    seasonal = pd.DataFrame(rows).interpolate(limit_direction="both").to_numpy().ravel()[: len(values)]
    return np.array(pd.Series(seasonal).interpolate(limit_direction="both"))


def normal_bands(expected: Floats, deviation: Floats) -> Floats:
    return np.array([expected + score * deviation for score in _SCORES])


def bands_from_errors(expected: Floats, errors: Floats) -> Floats:
    """Bands from out-of-sample `errors`, shaped (origins, leads) with NaN where unknown.

    Their variance is smoothed to a + b × lead, which also reaches leads that were never tested.
    """
    from scipy.optimize import nnls

    known = np.isfinite(errors)
    if not known.any():
        raise TooLittleHistory("There are no errors to make a band from.")
    terms = np.c_[np.ones(len(expected)), np.arange(len(expected))]
    leads = np.nonzero(known)[1]
    deviation = np.sqrt(terms @ nnls(terms[leads], errors[known] ** 2)[0])
    sizes = np.abs(errors[known]) / np.maximum(deviation[leads], np.finfo(float).tiny)
    inner, outer = np.quantile(sizes, [0.8, 0.95])
    return np.asarray(expected + np.array([0, -inner, inner, -outer, outer])[:, None] * deviation)


def following(values: Floats, origins: Integers, leads: int) -> Floats:
    """(origins, leads): the values from each origin on, NaN past the end."""
    return np.take(np.append(values, np.full(leads, np.nan)), origins[:, None] + np.arange(leads))
