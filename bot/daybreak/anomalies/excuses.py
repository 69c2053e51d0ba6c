"""Reasons why a series can be past its limit and still be no news."""

from datetime import timedelta
from statistics import median

import numpy as np
import pandas as pd

from daybreak.anomalies.noise import WARM_UP
from daybreak.anomalies.own_past import DATES_A_WEEK, monthly_lags, own_shares, weekly_lags
from daybreak.anomalies.scores import Scores
from daybreak.anomalies.signals import AFTERMATH, Lookout, Signal
from daybreak.core.calendar import Event

OWN_MOVE = 0.4
"""How much of a miss must show in the series itself, and not just in its forecast."""
EVENT_MOVE = 2.0
"""The score from which a declared event is taken to have moved a series."""
PEAK = 8.0
"""How many usual misses a day must lie above the week before to be a peak. Lesser ones repeat by chance."""


def is_excused(lookout: Lookout, signal: Signal) -> bool:
    scores = lookout.scores
    values, reading = scores.panel.values[signal.row], scores.reading(signal.row, signal.origin, signal.t)
    if reading.expected is None or reading.lo_95 is None or reading.hi_95 is None:
        return True
    is_in_band = reading.lo_95 <= values[signal.t] <= reading.hi_95
    is_small = abs(values[signal.t] - reading.expected) < lookout.metric.min_change * abs(reading.expected)
    is_new = np.count_nonzero(np.abs(values[: signal.start]) > 0) < WARM_UP[scores.panel.grain]
    return (
        bool(is_in_band or is_small)
        or (is_new and signal.row != lookout.rows[0])
        or any(_is_due_to(lookout, event, signal) for event in scores.replay.calendar.events)
        or (signal.origin == signal.start and _only_the_forecast_moved(scores, signal))
        or (signal.sign > 0 and any(_is_a_usual_peak(scores, signal, months) for months in (1, 3)))
    )


def _only_the_forecast_moved(scores: Scores, signal: Signal) -> bool:
    """Whether the series went as it did on the same weekday of three earlier weeks, and in the last two months."""
    row, origin, t = signal.row, signal.origin, signal.t
    weekly = own_shares(scores, row, origin, t, weekly_lags(scores.panel.grain, origin, t))
    # A drift must show without the allowance for growth too: growth that stalls is no leak.
    if not weekly or median(net if origin == t else min(plain, net) for plain, net in weekly) >= OWN_MOVE:
        return False
    # A monthly billing run that fails looks like any other weekday.
    monthly = own_shares(scores, row, origin, t, monthly_lags(scores, t, 1))
    return len(monthly) < 2 or min(map(min, monthly)) < OWN_MOVE


def _is_a_usual_peak(scores: Scores, signal: Signal, months: int) -> bool:
    """Whether this day of the month or quarter stood out as much the last two times, as a billing day does.

    The forecast expects less of it at a weekend, and knows nothing of quarters.
    """
    row, t, lags = signal.row, signal.t, monthly_lags(scores, signal.t, months)
    shares = own_shares(scores, row, signal.origin, t, lags)
    if len(shares) < 2 or min(map(min, shares)) >= OWN_MOVE:
        return False
    now, *earlier = scores.changes(row, t - np.array([0, *lags]), np.array([DATES_A_WEEK["day"]]))[0]
    return bool(now >= PEAK * scores.spread(row, t) and (np.array(earlier) >= (1 - OWN_MOVE) * now).all())


def _is_due_to(lookout: Lookout, event: Event, signal: Signal) -> bool:
    """An event may do anything on its first day and go on that way, or bring good news. Then it may wear off."""
    scores, row, sign, t = lookout.scores, signal.row, signal.sign, signal.t
    began, day = scores.dates[signal.start].date(), scores.dates[t].date()
    if day < event.first_day or began > event.last_day + AFTERMATH:
        return False
    edges = (event.first_day, event.first_day + timedelta(days=1), event.last_day + timedelta(days=1))
    first, second_day, end = scores.panel.dates.searchsorted(pd.DatetimeIndex(edges)).tolist()

    def has_moved(way: int, columns: range) -> bool:
        return any(
            way * scores.miss(row, first, c) >= EVENT_MOVE * scores.spread(row, first) for c in columns if c <= t
        )

    if began <= event.last_day and (t < second_day or has_moved(sign, range(first, second_day))):
        return True
    if began <= event.last_day and lookout.is_welcome(sign):
        return True
    return has_moved(-sign, range(first, end)) and not sign * scores.score(row, first, t) >= EVENT_MOVE
