"""What every named model is given, and what it gives back."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from daybreak.core.arrays import Floats
from daybreak.core.calendar import Calendar
from daybreak.core.errors import TooLittleHistory
from daybreak.core.period import Grain

SEASONS: dict[Grain, int] = {"hour": 24, "day": 7, "week": 52, "month": 12}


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
