"""What the engine expected on each date, and what it would have expected from any earlier one."""

from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from daybreak.core.arrays import Flags, Floats
from daybreak.core.calendar import Calendar
from daybreak.core.forecast import COLUMNS, Forecast
from daybreak.core.panel import FREQUENCIES, Panel
from daybreak.core.segment import TOTAL, Segment
from daybreak.forecast.engine.series import History, run_series
from daybreak.forecast.engine.timeline import lay_out
from daybreak.forecast.engine.totals import total_between
from daybreak.forecast.estimate import Estimate

MODEL_NAME = "default"


def as_forecast(dates: pd.DatetimeIndex, segments: tuple[Segment, ...], bands: Floats, failed: Flags) -> Forecast:
    """Wrap an array shaped (columns, segments, dates). `failed` is (segments, dates)."""
    expected, lo_80, hi_80, lo_95, hi_95 = bands
    broken = frozenset(segments[row] for row in np.flatnonzero(failed.any(axis=1)))
    return Forecast(dates, segments, expected, lo_80, hi_80, lo_95, hi_95, (MODEL_NAME,) * len(segments), broken)


@dataclass(frozen=True, eq=False)
class Replay:
    """Arrays are (segments, dates) unless they say otherwise. No later value changes what they hold for a date."""

    panel: Panel
    calendar: Calendar
    mask: Flags
    past: Forecast
    """Each date of the panel, forecast from the dates before it."""
    ahead: Forecast
    errors: Floats
    """The miss on the transformed scale, over `scales`: about standard normal, with the real heavy tails left in."""
    scales: Floats
    """The one-step standard deviation on the transformed scale, with counting noise and special dates allowed for."""
    weights: Floats
    """How much of each date's error was believed: 1 on an ordinary date, near 0 for an outlier."""
    shifts: Flags
    """The dates on which a level shift was adopted."""
    special: Flags
    """(dates,): holidays, the days next to them, and events."""
    unlearnt: Flags
    """(dates,): the first day of a holiday or an event that has not come before."""
    paths: NDArray[np.float32]
    """(segments, dates, leads): `[i, t, h]` is the expected value for date t + h, from the dates before t."""

    def forecast_from(self, start: int, steps: int, segment: Segment = TOTAL) -> Forecast:
        """One segment's forecast for `steps` dates from `dates[start]` on, made from the dates before that."""
        dates = pd.date_range(self.panel.dates[0], periods=start + steps, freq=FREQUENCIES[self.panel.grain])
        if start == 0:
            return as_forecast(dates, (segment,), np.full((len(COLUMNS), 1, steps), np.nan), np.zeros((1, steps), bool))
        earlier = self.panel.select([segment]).before(dates[start])
        timeline, row = lay_out(earlier, steps, self.calendar), self.panel.row_of[segment]
        run = run_series(History.of(earlier, self.mask[row : row + 1, :start], 0), timeline, timeline.shown[start:])
        return as_forecast(dates[start:], (segment,), run.bands[:, None], run.failed[None])

    def total(self, first: date, last: date, segment: Segment = TOTAL) -> Estimate:
        """The sum over the days `first` to `last`, inclusive: actual values so far, and the forecast for the rest."""
        start, end = pd.Timestamp(first), pd.Timestamp(last + timedelta(days=1))
        history = History.of(self.panel, self.mask, self.panel.row_of[segment])
        return total_between(self.panel, history, self.calendar, start, end)
