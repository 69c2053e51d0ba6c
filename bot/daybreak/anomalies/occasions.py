"""Whether a holiday or a declared event accounts for a signal.

An occasion accounts for a move up to an allowance, and never for a harmful one beyond it. Moves and allowances are log
ratios that leave the series' noise out, so two metrics that fall by the same share get the same answer.
"""

import math
from datetime import date, timedelta
from functools import lru_cache
from itertools import pairwise
from statistics import median
from typing import NamedTuple

import numpy as np
import pandas as pd

from daybreak.anomalies import tuning
from daybreak.anomalies.monitor import Monitor, Signal
from daybreak.anomalies.noise import DATES_A_DAY, DATES_A_WEEK
from daybreak.anomalies.scores import Scores
from daybreak.core.calendar import Event
from daybreak.core.holidays import major_holidays, public_holidays

DAY = timedelta(days=1)


class _Holiday(NamedTuple):
    name: str
    allowance: float
    """The move that it accounts for the first time that it comes."""


def is_due_to_holiday(monitor: Monitor, signal: Signal) -> bool:
    return any(_is_due_to_holiday(monitor, signal, lag) for lag in _lags(monitor))


def is_due_to_event(monitor: Monitor, signal: Signal) -> bool:
    events = monitor.scores.replay.calendar.events
    return any(_is_due_to_event(monitor, signal, event, lag) for event in events for lag in _lags(monitor))


def _lags(monitor: Monitor) -> set[timedelta]:
    """Day-7 retention is moved by an occasion on its cohort's date, and by one seven days later."""
    return {timedelta(), monitor.metric.lag_days * DAY}


def _is_due_to_holiday(monitor: Monitor, signal: Signal, lag: timedelta) -> bool:
    """A holiday accounts for a little more than it did before.

    A new one accounts for its first allowance, or for a little more than a weekend or a holiday of its rank has done.
    """
    scores, row, sign, t = monitor.scores, signal.row, signal.sign, signal.t
    grain, country = scores.panel.grain, scores.replay.calendar.country
    if not country or grain in ("month", "quarter"):  # A month has the same holidays nearly every year.
        return False
    holidays = _holidays(country, scores.dates[0].year - 1, scores.dates[-1].year + 1, 7 if grain == "week" else 1)
    if (holiday := holidays.get(scores.dates[t].date() + lag)) is None:
        return False
    day, usual = DATES_A_DAY.get(grain, 1), _usual(scores, row, t)
    moves = [
        (other, sign * _log_ratio(scores.learnt_from[row, column], _usual(scores, row, column)))
        for column in range(t % day, t, day)
        if (other := holidays.get(scores.dates[column].date() + lag))
    ]
    earlier = [move for other, move in moves if other.name == holiday.name and not math.isnan(move)]
    least = -math.inf if earlier else holiday.allowance
    if not earlier:
        if monitor.is_welcome(sign):
            return True
        last_week = range(t - day, t - DATES_A_WEEK.get(grain, 0), -day)
        weekdays = (sign * _log_ratio(_usual(scores, row, column), usual) for column in last_week)
        # A weekday that is always closed does not show what a holiday does to an open one.
        earlier = [move for move in weekdays if move < tuning.LARGEST_MOVE]
        earlier += [move for other, move in moves if other.allowance <= holiday.allowance and not math.isnan(move)]
    allowance = max([least, *map(_a_little_more, earlier)])
    return sign * _log_ratio(scores.panel.values[row, t], usual) <= allowance


def _is_due_to_event(monitor: Monitor, signal: Signal, event: Event, lag: timedelta) -> bool:
    """An event accounts for good news, and for a return to the level from before it.

    It accounts for bad news up to an allowance on its first day, and later for a little more than it has been doing.
    """
    scores, row, sign, t = monitor.scores, signal.row, signal.sign, signal.t
    grain, dates = scores.panel.grain, scores.panel.dates
    first_day, last_day = pd.Timestamp(event.first_day - lag), pd.Timestamp(event.last_day - lag)
    first, end = max(int(dates.searchsorted(first_day, "right")) - 1, 0), int(dates.searchsorted(last_day + DAY))
    if t < first or first_day >= scores.panel.end or dates[signal.start] >= last_day + DAY + tuning.AFTERMATH[grain]:
        return False

    def move(column: int) -> float:
        return sign * _log_ratio(scores.panel.values[row, column], scores.expected(row, first, column))

    if signal.start < end and monitor.is_welcome(sign):
        return True
    day, noise = DATES_A_DAY.get(grain, 1), tuning.EVENT_SCORE * scores.deviation(row, first)
    if signal.start < end:
        so_far = [size for size in map(move, range(first, min(t - (t - first) % day, end))) if not math.isnan(size)]
        lately = _a_little_more(median(so_far[-tuning.EVENT_DAYS * day :])) + noise if so_far else math.inf
        if move(t) <= min(lately, tuning.EVENT_ALLOWANCE):
            return True
    has_gone_the_other_way = any(-move(column) >= noise for column in range(first, min(end, t)))
    is_back = sign * scores.score(row, first, t) < tuning.EVENT_SCORE and move(t) <= tuning.HOLIDAY_ALLOWANCE
    return has_gone_the_other_way and is_back


@lru_cache(maxsize=8)
def _holidays(country: str, first_year: int, last_year: int, span: int) -> dict[date, _Holiday]:
    """The holiday in the `span` days from each date. Days next to a major one, or between two, count as well."""
    names = public_holidays(country, first_year, last_year).names
    major = {day: names[day] for day in sorted(major_holidays(country, first_year, last_year))}
    near = {day + step * DAY: f"{name} {step:+}" for day, name in major.items() for step in (-1, 1)}
    for before, after in pairwise(major):
        if (apart := (after - before).days) <= 7:
            near |= {before + step * DAY: f"{major[before]} {step:+}" for step in range(1, apart)}
    days = {day: _Holiday(name, tuning.HOLIDAY_ALLOWANCE) for day, name in (near | names).items()}
    days |= {day: _Holiday(name, tuning.MAJOR_ALLOWANCE) for day, name in major.items()}
    spans: dict[date, list[_Holiday]] = {}
    for day, holiday in sorted(days.items(), key=lambda item: -item[1].allowance):
        for back in range(span):
            spans.setdefault(day - back * DAY, []).append(holiday)
    # One holiday moves a week less than it moves a day.
    return {
        start: _Holiday(held[0].name, min(held[0].allowance, sum(h.allowance for h in held) / math.sqrt(span)))
        for start, held in spans.items()
    }


def _usual(scores: Scores, row: int, t: int) -> float:
    """The median value at this time of the week in the weeks before."""
    week = DATES_A_WEEK.get(scores.panel.grain, 1)
    earlier = scores.learnt_from[row, t % week : max(t, 0) : week]
    return float(median(earlier[~np.isnan(earlier)][-tuning.WEEKS_COMPARED :].tolist() or [math.nan]))


def _log_ratio(value: float, usual: float) -> float:
    """NaN if either is missing, or both are zero. A fall to zero or below is the largest move."""
    with np.errstate(all="ignore"):
        ratio = np.maximum(1 + np.divide(value - usual, abs(usual)), 0)
        return float(np.log(ratio).clip(-tuning.LARGEST_MOVE, tuning.LARGEST_MOVE))


def _a_little_more(move: float) -> float:
    return move + tuning.OCCASION_MARGIN * abs(move)
