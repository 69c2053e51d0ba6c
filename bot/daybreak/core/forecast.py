"""Expected values with their bands."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from daybreak.core.arrays import Floats
from daybreak.core.panel import long_table
from daybreak.core.segment import TOTAL, Segment

COLUMNS = ("forecast", "lo_80", "hi_80", "lo_95", "hi_95")
_COLUMN_INDEX = pd.Index(COLUMNS)


@dataclass(frozen=True, eq=False)
class Forecast:
    """Each array is (segments, dates). NaN means too little history, unless the segment is in `failed`."""

    dates: pd.DatetimeIndex
    segments: tuple[Segment, ...]
    expected: Floats
    lo_80: Floats
    hi_80: Floats
    lo_95: Floats
    hi_95: Floats
    models: tuple[str, ...]
    """The model that really made each row, so that a fallback shows under its own name."""
    failed: frozenset[Segment] = frozenset()
    """The segments that had enough history, and that are blank on some date because the model broke down."""

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """The rows of several forecasts of the same dates."""
        expected, lo_80, hi_80, lo_95, hi_95 = np.hstack([part.arrays for part in parts])
        segments = tuple(segment for part in parts for segment in part.segments)
        models = tuple(model for part in parts for model in part.models)
        failed = frozenset(segment for part in parts for segment in part.failed)
        return cls(parts[0].dates, segments, expected, lo_80, hi_80, lo_95, hi_95, models, failed)

    @property
    def arrays(self) -> tuple[Floats, Floats, Floats, Floats, Floats]:
        """The arrays in the order of `COLUMNS`."""
        return self.expected, self.lo_80, self.hi_80, self.lo_95, self.hi_95

    def table(self, segment: Segment = TOTAL) -> pd.DataFrame:
        """One segment's `COLUMNS`, indexed by date."""
        row = self.segments.index(segment)
        return pd.DataFrame(np.transpose([values[row] for values in self.arrays]), self.dates, _COLUMN_INDEX)

    def to_frame(self) -> pd.DataFrame:
        table = long_table(self.segments, self.dates, **dict(zip(COLUMNS, self.arrays, strict=True)))
        name = "forecast_model" if "model" in table else "model"  # a dimension may be called model
        return table.assign(**{name: pd.Index(self.models, dtype=str).repeat(len(self.dates))})
