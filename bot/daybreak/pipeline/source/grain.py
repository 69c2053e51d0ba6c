"""How often a file has a value."""

import numpy as np
import pandas as pd

from daybreak.core.errors import InputError
from daybreak.core.period import Grain


def infer_grain(times: pd.Series, name: str) -> Grain:
    """Hours for readings on the clock, days for scattered events, and weeks or months only if every gap agrees."""
    moments = pd.DatetimeIndex(times.unique()).tz_localize(None).sort_values()
    days = moments.normalize().unique()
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
