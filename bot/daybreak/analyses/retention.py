"""The latest retention, from enough cohorts to mean something."""

from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np

from daybreak.core.kinds import Ratio
from daybreak.core.panel import Panel

ENOUGH_USERS = 400
"""Users: with this many, a rate near 25% is known to within about four points."""
MOST_DAYS = 91
"""Days: older cohorts are not pooled with the latest, however small those are."""


@dataclass(frozen=True)
class PooledRate:
    first_day: date
    last_day: date
    users: float
    rate: float


def pooled_cohorts(panel: Panel) -> tuple[PooledRate | None, PooledRate | None]:
    """The newest cohorts of a retention series that have enough users, and as many from whole weeks earlier."""
    sizes = np.nan_to_num(panel.parts[1][0])
    if not sizes.any():
        return None, None
    last = int(np.flatnonzero(sizes)[-1])
    wanted = min(
        ENOUGH_USERS, sizes[: last + 1][panel.dates[: last + 1] > panel.dates[last] - timedelta(MOST_DAYS)].sum()
    )
    count = int(np.searchsorted(sizes[last::-1].cumsum(), wanted)) + 1
    back = -(-count // 7) * 7 if panel.grain == "day" else count
    return _pooled(panel, last + 1 - count, count), _pooled(panel, last + 1 - count - back, count)


def _pooled(panel: Panel, first: int, count: int) -> PooledRate | None:
    if first < 0:
        return None
    part = panel.since(panel.dates[first])
    part = part.before(part.dates[count]) if count < len(part.dates) else part
    users, last_day = float(np.nansum(part.parts[1])), (part.end - timedelta(days=1)).date()
    return PooledRate(part.dates[0].date(), last_day, users, float(Ratio().over_dates(part)[0])) if users else None
