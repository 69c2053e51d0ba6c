"""The database's counts of beginnings and endings, turned into distinct users for every grouping."""

import numpy as np
import pandas as pd

from daybreak.config.sources import Limits
from daybreak.core.arrays import Integers
from daybreak.core.cohorts import WINDOWS
from daybreak.core.period import Grain, Period, midnight
from daybreak.warehouse.activity.codes import Codes
from daybreak.warehouse.activity.plan import GRAINS, CountRequest
from daybreak.warehouse.grid import check_size, spread
from daybreak.warehouse.zones import EPOCH, day_number

_MEASURES = ("active", "retained", "new")


def in_every_grouping(leaves: pd.DataFrame, codes: Codes) -> pd.DataFrame:
    """Rows that add up across leaves, repeated under each segment that holds their leaf."""
    leaf = leaves["code"].to_numpy()
    return pd.concat(leaves.assign(code=codes.project(leaf, grouping)) for grouping in codes.groupings)


def by_segment(actives: pd.DataFrame, codes: Codes, *keys: str) -> pd.DataFrame:
    """Adds the users who keep to one leaf to those who were counted for each grouping."""
    is_steady = actives["code"] >= codes.count
    steady = actives[is_steady].assign(code=actives["code"][is_steady] - codes.count)
    both = pd.concat([actives[~is_steady], in_every_grouping(steady, codes)])
    return both.groupby(["code", "day", *keys], as_index=False).sum()


def distinct_counts(actives: pd.DataFrame, request: CountRequest) -> dict[str, pd.DataFrame]:
    """For each grain, the users in each complete period. Each is counted on their first active day in it."""
    tables: dict[str, pd.DataFrame] = {}
    for grain in GRAINS:
        table = actives[["code", "day"]].assign(**{name: actives[f"{grain}_{name}"] for name in _MEASURES})
        tables[grain] = in_whole_periods(table, grain, request)
    return tables


def in_whole_periods(daily: pd.DataFrame, grain: Grain, request: CountRequest, *keys: str) -> pd.DataFrame:
    """A table's days added up into the periods that have ended."""
    table = daily.assign(day=period_starts(daily["day"].to_numpy(), grain, request.week_start))
    unfinished = Period.containing(midnight(request.end), grain, request.week_start)
    return table[table["day"] < day_number(unfinished.first_day)].groupby(["code", "day", *keys], as_index=False).sum()


def rolling_counts(actives: pd.DataFrame, days: range, name: str, limits: Limits) -> pd.DataFrame:
    """WAU and MAU: a user enters on an active day after a long gap, and leaves a window after the last before one."""
    segments, rows = np.unique(actives["code"].to_numpy(), return_inverse=True)
    day = actives["day"].to_numpy()
    days = range(days.start, min(days.stop, day.max(initial=0) + max(WINDOWS.values())))
    check_size(name, len(segments), len(days), limits)
    counts = {}
    for metric, length in WINDOWS.items():
        entering, leaving = (
            spread(rows, np.maximum(when - days.start, 0), actives[column].to_numpy(float), (len(segments), len(days)))
            for when, column in ((day, f"{metric}_in"), (day + length, f"{metric}_out"))
        )
        counts[metric] = (entering - leaving).cumsum(axis=1).astype(np.int64)
    row, column = np.nonzero(counts["mau"])
    values = {metric: count[row, column] for metric, count in counts.items()}
    return pd.DataFrame({"code": segments[row], "day": column + days.start} | values)


def period_starts(days: Integers, grain: Grain, week_start: int) -> Integers:
    if grain == "day":
        return days
    if grain == "week":
        return days - (days + EPOCH.weekday() - week_start) % 7
    return days.astype("datetime64[D]").astype("datetime64[M]").astype("datetime64[D]").astype(np.int64)
