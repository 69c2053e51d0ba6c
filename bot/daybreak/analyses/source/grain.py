"""How often a file has a value."""

import numpy as np
import pandas as pd

from daybreak.core.errors import InputError
from daybreak.core.period import Grain


def infer_grain(times: pd.Series, name: str) -> Grain:
    """Hours for readings on the clock, days for scattered events, and weeks or months only if every gap agrees."""
    moments = pd.DatetimeIndex(times.unique()).tz_localize(None).sort_values()
    days = moments.normalize().unique()
    _refuse_stray(days, name)
    if len(moments) > 1.5 * len(days):
        return "hour" if (moments == moments.floor("5min")).all() or moments.minute.nunique() == 1 else "day"
    gaps = np.diff(days.to_numpy()) / np.timedelta64(1, "D")
    if len(gaps) < 2:
        return "day"
    if gaps.min() > 80:
        raise InputError(f"{name} has a value every {gaps.min():.0f} days or more. Give at least one a month.")
    if gaps.min() >= 28 and (days.day.nunique() == 1 or days.is_month_end.all() or (gaps % 7).any()):
        return "month"
    return "day" if (gaps % 7).any() else "week"


def whole_hours(rows: pd.DataFrame) -> pd.DataFrame:
    """Of readings taken several times an hour, leave out a first or last hour that has only some of them."""
    moments = pd.DatetimeIndex(rows["date"].unique()).sort_values()
    step, (first, last) = (moments[1:] - moments[:-1]).min(), moments[[0, -1]].tz_localize(None)
    if not step < pd.Timedelta(hours=1):
        return rows
    hours = rows["date"].dt.tz_localize(None).dt.floor("h")
    return rows[(hours > (first - step).floor("h")) & (hours < (last + step).floor("h"))]


def _refuse_stray(days: pd.DatetimeIndex, name: str) -> None:
    """A mistyped year would start the forecast decades late, and a placeholder such as 1970 would pad the history."""
    if len(days) < 4:
        return
    furthest = max(days[-2] - days[1], pd.Timedelta(days=366))
    for lone, neighbour in ((days[0], days[1]), (days[-1], days[-2])):
        if abs(lone - neighbour) > furthest:
            raise InputError(f"{name} has a stray date: {lone:%Y-%m-%d} is far from all others. Correct or remove it.")
