"""Plants incidents in a real series, and counts the alerts that a detector raises."""

import numpy as np
import pandas as pd

# Each shape is the effect on each date, and the number of dates within which it must be caught.
# For days, the effect is a share of the incident's size. For hours, it is the share of the value that is left.
SHAPES = {
    "day": {"drop": ([-1], 1), "spike": ([1], 1), "step": ([-1] * 7, 2), "leak": (np.linspace(-1 / 8, -1, 8), 8)},
    "hour": {"outage": ([0.1] * 3, 1), "halving": ([0.5] * 8, 3), "sag": ([0.75] * 36, 12)},
}
WARM_UP = {"day": 150, "hour": 1008}
_BEGINS_WITHIN = {"day": 7, "hour": 24}

Planted = list[tuple[str, slice]]
"""Each incident's shape, and the dates on which an alert catches it."""


def plant(
    values: pd.Series, grain: str, random: np.random.Generator, first: int, spacing: int
) -> tuple[pd.Series, Planted]:
    """A copy with an incident about every `spacing` dates from the `first`.

    A daily incident is 3 to 6 times the local noise, from 15% to fourfold. An hourly one begins in a busy hour.
    """
    logs = np.log1p(values.clip(lower=0))
    detrended = logs - logs.rolling(15, center=True, min_periods=1).median()
    same_weekday = pd.concat([detrended.shift(7 * weeks) for weeks in range(-6, 7)], axis=1).median(axis=1)
    noise = (detrended - same_weekday).abs().rolling(181, center=True, min_periods=1).quantile(0.9)
    can_begin = values > (values.rolling(336, center=True, min_periods=1).median() if grain == "hour" else 0)
    factors, incidents, shapes = np.ones(len(values)), [], list(SHAPES[grain].items())
    for slot in range(first, len(values) - spacing, spacing):
        if len(choices := np.flatnonzero(can_begin.iloc[slot : slot + _BEGINS_WITHIN[grain]])):
            start = slot + random.choice(choices)
            shape, (effect, allowed) = shapes[random.integers(len(shapes))]
            if grain == "day":
                effect = np.exp(np.multiply(effect, np.clip(random.uniform(3, 6) * noise.iloc[start], 0.15, np.log(4))))
            factors[start : start + len(effect)] = effect
            incidents.append((shape, slice(start, start + allowed)))
    planted = values * factors
    return planted.round() if (values.dropna() % 1 == 0).all() else planted, incidents


def count_alerts(is_alert: pd.Series, grain: str) -> tuple[int, int]:
    """The alerts, and the days that `is_alert` has dates in.

    A run of daily alerts counts once for each week that it lasts. Hourly alerts count once for each day.
    """
    daily = is_alert.groupby(is_alert.index.normalize()).any()
    runs = daily.groupby((~daily).cumsum()).sum()
    return int(daily.sum() if grain == "hour" else np.ceil(runs / 7).sum()), len(daily)
