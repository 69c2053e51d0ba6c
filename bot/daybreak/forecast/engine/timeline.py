"""The dates of a run and the forecasts that it makes. One timeline serves every series of a panel."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from daybreak.core.arrays import Flags, Floats, Integers
from daybreak.core.calendar import Calendar
from daybreak.core.errors import TooLittleHistory
from daybreak.core.panel import FREQUENCIES, Panel
from daybreak.core.period import Grain
from daybreak.forecast import tuning
from daybreak.forecast.engine.holiday_terms import SpecialDays, list_special_days, log_lengths

NEAR_ANCHORS = 3
"""A run that looks no further than these anchors saves the work of tracking the far one."""


class ForecastGrid(NamedTuple):
    """Every (origin, target) pair that a run forecasts, in one flat list that each stage adds its part to.

    Origin t knows the dates before t, so its lead-1 target is date t. It has a pair for each anchor lead, and then one
    for each other step of its path. The last origin also has the whole horizon.
    """

    origins: Integers
    targets: Integers
    places: Floats
    """Where each pair's lead lies among the anchors: 1.5 is halfway between the second and the third."""
    starts: Integers
    """Origin t owns the pairs from `starts[t]` up to `starts[t + 1]`."""
    anchors: Integers
    """The few leads at which residuals are tracked."""


@dataclass(frozen=True, eq=False)
class Timeline:
    dates: pd.DatetimeIndex
    """The history, every later target, and perhaps some more."""
    grain: Grain
    grid: ForecastGrid
    one_step: slice
    """The pair that forecasts each date of the history from the dates just before it."""
    paths: Integers
    """(history, leads): the pairs that make up each origin's path."""
    shown: Integers
    """`one_step`, and then the pairs of the horizon."""
    is_anchor: Flags
    """(pairs,)"""
    reach: int
    """The longest lead."""
    special_days: SpecialDays
    log_lengths: Floats
    """(ways, dates): each way to count how long a week, month or quarter is. Hours and days have one, of zeros."""
    year_ago: Integers
    """(2, dates): the same date a year earlier, and the same weekday. Negative before the first date."""
    month_ago: Integers
    """(1, dates)"""
    cycle_ago: Integers
    """(periods, dates): the date one period earlier, for each period in `CYCLE_PERIODS`. Days only."""

    @cached_property
    def on_edge(self) -> Integers:
        """The pairs whose target is at the edge of a month."""
        return np.flatnonzero(self.special_days.edge[self.grid.targets])


def lay_out(panel: Panel, horizon: int, calendar: Calendar, leads: int = 0, known: int | None = None) -> Timeline:
    """The run that keeps a path of `leads` dates from every origin, and forecasts `horizon` dates after the panel.

    With `known`, it learns from only that many of the panel's dates, and the horizon follows those.
    """
    if panel.dates.empty:
        raise TooLittleHistory(f"There are no dates to forecast from. It takes {tuning.MIN_HISTORY[panel.grain]}.")
    anchors, known = np.array(tuning.GRAINS[panel.grain].anchors), known or len(panel.dates)
    length = max(known + horizon, len(panel.dates) + max(leads, anchors[-1]))
    anchors = anchors if max(horizon, leads) > anchors[NEAR_ANCHORS - 1] else anchors[:NEAR_ANCHORS]
    each = list(dict.fromkeys([*anchors.tolist(), *range(1, leads + 1)]))
    grid = _grid(known, anchors, np.array(each), horizon)
    one_step, end = grid.starts[:known], len(grid.origins)
    return Timeline(
        grain=panel.grain,
        grid=grid,
        one_step=slice(0, known * len(each), len(each)),
        paths=one_step[:, None] + np.argsort(each)[:leads],
        shown=np.append(one_step, np.arange(end - horizon, end)),
        is_anchor=np.arange(end) - grid.starts[grid.origins] < len(anchors),
        reach=max(horizon, leads, int(anchors[-1])),
        **_by_date(panel.dates[0], panel.dates.unit, length, panel.grain, calendar),
    )


@lru_cache(maxsize=16)  # a project's metrics mostly share their dates
def _by_date(first: pd.Timestamp, unit: str, length: int, grain: Grain, calendar: Calendar) -> dict[str, Any]:
    """The fields of a `Timeline` that depend only on its dates."""
    dates = pd.date_range(first, periods=length, freq=FREQUENCIES[grain], unit=unit)
    half_step = (dates[1] - dates[0]) / 2
    earlier = [dates - pd.DateOffset(years=1), dates - pd.Timedelta(weeks=52), _a_month_before(dates)]
    positions = np.array([np.where(e < dates[0] - half_step, -1, dates.searchsorted(e - half_step)) for e in earlier])
    shortest, longest = tuning.CYCLE_PERIODS
    return {
        "dates": dates,
        "special_days": list_special_days(dates, grain, calendar),
        "log_lengths": log_lengths(dates, grain, calendar),
        "year_ago": positions[:2],
        "month_ago": positions[2:],
        "cycle_ago": np.arange(len(dates) if grain == "day" else 0) - np.arange(shortest, longest + 1)[:, None],
    }


def _grid(known: int, anchors: Integers, each: Integers, horizon: int) -> ForecastGrid:
    """`each` is the leads that every origin has."""
    last = np.arange(1, horizon + 1)
    ahead = np.append(np.tile(each, known + 1), last)
    origins = np.append(np.arange(known + 1).repeat(len(each)), np.full(horizon, known))
    # Rounded, because the last bit of a logarithm depends on the processor.
    places = np.interp(np.log(np.append(each, last)), np.log(anchors), np.arange(len(anchors))).round(9)
    places = np.append(np.tile(places[: len(each)], known + 1), places[len(each) :])
    return ForecastGrid(
        origins, origins + ahead - 1, places, np.append(np.arange(known + 1) * len(each), len(ahead)), anchors
    )


def _a_month_before(dates: pd.DatetimeIndex) -> pd.DatetimeIndex:
    """A month's last days are counted back from its end, so that month ends line up."""
    day = dates.day.to_numpy()
    length_before = (dates - pd.to_timedelta(day, "D")).day
    return dates - pd.to_timedelta(np.where(day > tuning.MONTH_END, dates.days_in_month, length_before), "D")
