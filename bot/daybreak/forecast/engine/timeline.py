"""The dates of a run and the forecasts that it makes. One timeline serves every series of a panel."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from daybreak.core.arrays import Floats, Integers
from daybreak.core.calendar import Calendar
from daybreak.core.errors import TooLittleHistory
from daybreak.core.panel import FREQUENCIES, Panel
from daybreak.core.period import Grain
from daybreak.forecast.engine.occasions import Occasions, list_occasions

MIN_HISTORY: dict[Grain, int] = {"hour": 24, "day": 7, "week": 4, "month": 4}
SHORTEST_CYCLE, LONGEST_CYCLE = 8, 65


class Rhythm(NamedTuple):
    """What differs between grains. Lengths are in dates."""

    seasons: tuple[int, ...]
    anchors: tuple[int, ...]
    """The leads at which errors are tracked. Other leads borrow from the two nearest."""
    year_windows: tuple[int, int] | None
    """The running medians that split a year-ago shape into its sharp, medium and slow parts."""
    level_windows: tuple[int, int]
    """How far back to look for the recent level, and for the usual one that a series may return to."""
    week: int
    """The length of a week, where it has parts that can be closed."""
    shift_run: int = 3
    """How many outliers in a row make a level shift. A few odd hours are only an odd day."""
    gains: tuple[float, ...] = (0.03, 0.08, 0.2, 0.5)
    """The share of each error that the filters' levels take."""

    @property
    def warm_up(self) -> int:
        """The dates that pass before any season is known. Months cannot wait for theirs."""
        return self.seasons[0] if self.week else 1


RHYTHMS: dict[Grain, Rhythm] = {
    "hour": Rhythm((24, 168), (1, 4, 24, 168), None, (25, 337), 168, shift_run=12, gains=(0.002, 0.006, 0.02, 0.2)),
    "day": Rhythm((7,), (1, 4, 14, 60), (11, 49), (15, 141), 7),
    "week": Rhythm((), (1, 3, 8, 20), (3, 13), (5, 27), 0),
    "month": Rhythm((12,), (1, 2, 4, 8), None, (3, 13), 0),
}


class Queries(NamedTuple):
    """Every forecast of a run, in one flat list that each stage adds its part to.

    Origin t knows the dates before t. It asks for each anchor lead and then for its path, `width` queries in all,
    which start at `t * width`. The last origin also asks for the whole horizon.
    """

    origins: Integers
    targets: Integers
    places: Floats
    """Where each lead lies among the anchors: 1.5 is halfway between the second and the third."""
    starts: Integers
    """Origin t owns the queries from `starts[t]` up to `starts[t + 1]`."""
    anchors: Integers


@dataclass(frozen=True, eq=False)
class Timeline:
    dates: pd.DatetimeIndex
    """The history and every later date that a query is about."""
    grain: Grain
    queries: Queries
    paths: Integers
    """(history, leads): the queries that make up each origin's path."""
    shown: Integers
    """The queries that answer for each date: one step ahead through the history, and then the horizon."""
    occasions: Occasions
    year_ago: Integers
    """(2, dates): the same date a year earlier, and the same weekday. Negative before the first date."""
    month_ago: Integers

    @cached_property
    def cycle_ago(self) -> Integers:
        """(cycles, dates): the date one period earlier, for each period that a found cycle may have."""
        return np.arange(len(self.dates)) - np.arange(SHORTEST_CYCLE, LONGEST_CYCLE + 1)[:, None]

    @property
    def longest_lead(self) -> int:
        return len(self.dates) - len(self.one_step)

    @property
    def one_step(self) -> Integers:
        return self.queries.starts[:-2]

    @property
    def rhythm(self) -> Rhythm:
        return RHYTHMS[self.grain]


def lay_out(panel: Panel, horizon: int, calendar: Calendar, leads: int = 0) -> Timeline:
    """The run that keeps a path of `leads` dates from every origin, and forecasts `horizon` dates after the panel."""
    if panel.dates.empty:
        raise TooLittleHistory(f"There are no dates to forecast from. It takes {MIN_HISTORY[panel.grain]}.")
    return _timeline(panel.dates[0], panel.dates.unit, len(panel.dates), panel.grain, horizon, calendar, leads)


@lru_cache(maxsize=4)  # a project's metrics mostly share their dates
def _timeline(
    first: pd.Timestamp, unit: str, known: int, grain: Grain, horizon: int, calendar: Calendar, leads: int
) -> Timeline:
    anchors = np.array(RHYTHMS[grain].anchors)
    queries = _list_queries(known, anchors, leads, horizon)
    dates = pd.date_range(first, periods=queries.targets.max() + 1, freq=FREQUENCIES[grain], unit=unit)
    one_step, end = queries.starts[:known], len(queries.origins)
    half_step = (dates[1] - dates[0]) / 2
    earlier = [dates - pd.DateOffset(years=1), dates - pd.Timedelta(weeks=52), _a_month_before(dates)]
    positions = np.array([np.where(e < dates[0] - half_step, -1, dates.searchsorted(e - half_step)) for e in earlier])
    return Timeline(
        dates=dates,
        grain=grain,
        queries=queries,
        paths=one_step[:, None] + len(anchors) + np.arange(leads),
        shown=np.append(one_step, np.arange(end - horizon, end)),
        occasions=list_occasions(dates, grain, calendar),
        year_ago=positions[:2],
        month_ago=positions[2:],
    )


def _list_queries(known: int, anchors: Integers, leads: int, horizon: int) -> Queries:
    each = np.append(anchors, np.arange(1, leads + 1))
    ahead = np.append(np.tile(each, known + 1), np.arange(1, horizon + 1))
    origins = np.minimum(np.arange(len(ahead)) // len(each), known)
    places = np.interp(np.log(ahead), np.log(anchors), np.arange(len(anchors)))
    return Queries(origins, origins + ahead - 1, places, origins.searchsorted(np.arange(known + 2)), anchors)


def _a_month_before(dates: pd.DatetimeIndex) -> pd.DatetimeIndex:
    """A month's last days are counted back from its end, so that month ends line up."""
    day = dates.day.to_numpy()
    length_before = (dates - pd.to_timedelta(day, "D")).day
    return dates - pd.to_timedelta(np.where(day > 25, dates.days_in_month, length_before), "D")
