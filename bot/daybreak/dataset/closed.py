"""The dates on which a series is closed: a weekday, night hours, a holiday, a holiday break or an off season.

A date is closed on a schedule that has repeated or was declared. Only earlier dates count, so later rows change
nothing. Arrays are (series, dates). A date is `empty` if the series has begun and has no rows on it, or zero.
"""

import math
from datetime import timedelta

import numpy as np
import pandas as pd

from daybreak.core.arrays import Flags, Floats, Integers
from daybreak.core.calendar import Calendar
from daybreak.core.holidays import major_holidays, public_holidays
from daybreak.core.period import Grain
from daybreak.dataset import tuning

_CHOOSE = np.vectorize(math.comb)(*np.indices((tuning.CYCLES_COMPARED + 1,) * 2))


def closed_on_cycles(empty: Flags, begun: Flags, count: int, grain: Grain) -> Flags:
    """For `count` dates, which may run past the history: whether that weekday or hour has mostly been empty lately."""
    closed, known = np.zeros((len(empty), count), bool), empty.shape[1]
    for cycle in tuning.CYCLES[grain]:
        # An outage of a whole cycle empties every weekday, and so says nothing about any of them.
        telling = begun & (_run_lengths(empty) < cycle)
        # The rate of gaps is measured on the dates that were not empty a cycle before, which leaves out closed ones.
        was_open = telling & np.where(_delayed(begun, cycle), ~_delayed(empty, cycle), ~empty)
        telling, was_open, is_empty = (_padded(flags, known + cycle) for flags in (telling, was_open, empty))
        rate = share_before(is_empty, was_open, tuning.RECENT[grain])
        seen, times = (
            sum_on_cycle(flags, cycle, tuning.CYCLES_COMPARED).astype(int) for flags in (telling, telling & is_empty)
        )
        is_closed = (2 * times > seen) & (times > 1) & (_CHOOSE[seen, times] * rate**times < tuning.BY_CHANCE)
        places = np.arange(count)
        judged_at = places.clip(min(tuning.WARM_UP_CYCLES * cycle, known), known)
        closed |= is_closed[:, judged_at + (places - judged_at) % cycle]
    return closed


def closed_on_calendar(
    empty: Flags, telling: Flags, dates: pd.DatetimeIndex, grain: Grain, calendar: Calendar
) -> Flags:
    """For `dates`, which may run past the history: whether a year's, a holiday's or an event's closure recurs.

    A date is not `telling` if the series had not begun, or was closed for its weekday anyway.
    """
    known = empty.shape[1]
    if grain == "hour":  # A whole day is closed or not.
        day_of, days = dates.normalize().factorize()
        starts = np.flatnonzero(np.diff(day_of[:known], prepend=-1))
        by_day = np.logical_and.reduceat(empty, starts, axis=1), np.logical_or.reduceat(telling, starts, axis=1)
        has_opened = _padded(~by_day[0], len(days))
        return (closed_on_calendar(*by_day, days, "day", calendar) & ~has_opened)[:, day_of]
    empty, telling = _padded(empty, len(dates)), _padded(telling, len(dates))
    offset = pd.DateOffset(weeks=52) if grain == "week" else pd.DateOffset(years=1)
    a_year_before = dates.get_indexer(dates - offset)

    def last_year(flags: Flags) -> Flags:
        found: Flags = flags[:, a_year_before] & (a_year_before >= 0)
        return found

    # A date that was a closed weekday in one of the two years tells nothing, unless a longer closure includes it.
    twice, tells_twice = empty & last_year(empty), telling & last_year(telling)
    so_far, to_come = run_so_far(twice, tells_twice), run_so_far(twice[:, ::-1], tells_twice[:, ::-1])[:, ::-1]
    closed = last_year(so_far + to_come > 0)
    if grain == "day":
        on_holidays, in_break, has_closed = _holiday_closures(empty, telling, dates, calendar.country)
        was_open = telling & ~empty
        closed |= has_closed & (on_holidays | last_year(in_break & ~last_year(was_open)))
    # In a series that is often empty, two empty dates a year apart are chance.
    rate = emptying_rate(empty, telling, len(dates))[:, np.arange(len(dates)).clip(max=known)]
    closed &= rate**2 < tuning.BY_CHANCE
    return closed | _closed_for_events(empty, telling, dates, calendar) if grain == "day" else closed


def _holiday_closures(empty: Flags, telling: Flags, dates: pd.DatetimeIndex, country: str | None) -> tuple[Flags, ...]:
    """The holidays that were empty last time, or if new, follow two that were; the empty runs around fixed holidays;
    and whether the series has closed for two separate holidays yet. One alone may have been a lost day.

    Until it is seen to be empty, a new holiday must be a major one, since many places work on the lesser ones.
    """
    years = dates[0].year, dates[-1].year + 1
    names, major = public_holidays(country, *years).names, major_holidays(country, *years)
    on_holidays, in_break, closures = (np.zeros(empty.shape, kind) for kind in (bool, bool, int))
    is_brief, run = _run_lengths(empty) <= tuning.LONGEST_BREAK, (~empty).cumsum(axis=1)
    unknown = np.full(len(empty), np.nan)
    last_time: dict[str, Floats] = {}
    latest, second_latest, latest_run = unknown, unknown, np.full(len(empty), -1)
    for t, (day, name) in zip(dates.get_indexer(pd.DatetimeIndex(list(names))), names.items(), strict=True):
        if t < 0:
            continue
        before, tells = last_time.get(name, unknown), telling[:, t] & is_brief[:, t]
        if_new = (latest + second_latest == 2) & ((tells & empty[:, t]) | (day in major))
        on_holidays[:, t] = np.where(np.isnan(before), if_new, before == 1)
        last_time[name] = np.where(tells, empty[:, t], before)
        latest, second_latest = np.where(tells, [empty[:, t], latest], [latest, second_latest])
        closures[:, t] = tells & empty[:, t] & (run[:, t] != latest_run)
        latest_run = np.where(tells & empty[:, t], run[:, t], latest_run)
        if names.get((pd.Timestamp(day) + pd.DateOffset(years=1)).date()) == name:
            near = np.s_[:, max(t - tuning.LONGEST_BREAK, 0) : t + tuning.LONGEST_BREAK]
            in_break[near] |= (run[near] == run[:, [t]]) & empty[near] & (empty & is_brief)[:, [t]]
    is_inside = _delayed(empty, 1) & _delayed(empty[:, ::-1], 1)[:, ::-1]
    return on_holidays, in_break & (telling | is_inside), closures.cumsum(axis=1) - closures >= 2


def _closed_for_events(empty: Flags, telling: Flags, dates: pd.DatetimeIndex, calendar: Calendar) -> Flags:
    """An event is a closure if it says so, or if the last one of its name was empty throughout."""
    closed, was_empty = np.zeros(empty.shape, bool), dict[str, Flags]()
    for event in sorted(calendar.events, key=lambda event: event.first_day):
        days = np.s_[:, slice(*dates.searchsorted(pd.DatetimeIndex([event.first_day, event.last_day + timedelta(1)])))]
        closed[days] |= event.closed | was_empty.get(event.name, np.False_)
        if telling[days].any():
            was_empty[event.name] = np.logical_and.reduce(empty[days] | ~telling[days], axis=1, keepdims=True)
    return closed


def emptying_rate(empty: Flags, telling: Flags, window: int) -> Floats:
    """Before each date, how often a date with rows was followed by an empty one. A long outage counts once."""
    return share_before(empty, telling & (run_so_far(empty, counted=telling) <= 1), window)


def share_before(flags: Flags, among: Flags, window: int) -> Floats:
    """Of the `window` dates before each one, the share of those in `among` that are flagged, plus half a date."""
    counts = (each.cumsum(axis=1) - each for each in (flags & among, among))
    flagged, dates = (count - _delayed(count, window) for count in counts)
    shares: Floats = (flagged + 0.5) / (dates + 1)
    return shares


def sum_on_cycle(values: Floats | Flags, cycle: int, cycles: int) -> Floats:
    """The sum over the same weekday or hour of so many earlier cycles."""
    sums = np.zeros(values.shape)
    for back in range(cycle, min(cycle * cycles + 1, values.shape[1]), cycle):
        sums[:, back:] += values[:, :-back]
    return sums


def run_so_far(flags: Flags, counted: Flags | None = None) -> Integers:
    """For each flagged date, how many `counted` dates its run of flagged ones has had, up to and including it."""
    counts = (flags if counted is None else flags & counted).cumsum(axis=1)
    lengths: Integers = counts - np.maximum.accumulate(np.where(flags, 0, counts), axis=1)
    return lengths


def _run_lengths(flags: Flags) -> Integers:
    return np.where(flags, run_so_far(flags) + run_so_far(flags[:, ::-1])[:, ::-1] - 1, 0)


def _delayed(values: Flags, steps: int) -> Flags:
    return np.pad(values, ((0, 0), (steps, 0)))[:, : values.shape[1]]


def _padded(flags: Flags, width: int) -> Flags:
    return np.pad(flags, ((0, 0), (0, width - flags.shape[1])))
