"""Which hours are whole, going by how late their source usually is, and when that source has fallen silent."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from statistics import median

import numpy as np
import pandas as pd

from daybreak.core.arrays import Flags, Floats
from daybreak.core.calendar import Calendar
from daybreak.core.observed import Load, Observed, Sighting, Silence
from daybreak.core.period import Period
from daybreak.dataset import tuning
from daybreak.dataset.states import DateState, DateStates

HOUR = timedelta(hours=1)
_WEEK = 168


@dataclass(frozen=True, eq=False)
class WholeHours:
    states: DateStates
    """Partial from the first hour that is not whole."""
    is_late: bool
    """Whether the hours that are missing have been so for longer than usual."""
    silences: tuple[Silence, ...]


def changes_clocks(hours: pd.DatetimeIndex, timezone: str) -> Flags:
    """The hours that the clocks skip or repeat."""
    return np.asarray(hours.tz_localize(timezone, ambiguous="NaT", nonexistent="NaT").isna())


def with_sighting(earlier: Sequence[Sighting], observed: Observed, at: datetime) -> tuple[Sighting, ...]:
    """A week of them, ending with this read. Of an earlier hour's reads only the first is kept."""
    sizes = _sizes(observed)
    loaded = sizes.last_valid_index()
    if loaded is None:
        return ()
    newest = observed.arrivals.last_event if observed.arrivals else loaded.to_pydatetime() + HOUR
    recent = sizes.reindex(_hours_before(at)).fillna(0)
    first_in_hour = {_hour_of(each.at): each for each in reversed(earlier) if at - tuning.SIGHTINGS_KEPT < each.at < at}
    return (*reversed(first_in_hour.values()), Sighting(at, newest, tuple(recent.tolist())))


def usual_delay(earlier: Sequence[Sighting], seen: Sighting) -> timedelta:
    """How old the source's newest row usually is, at that time of day if that is more, as for a nightly load.

    The reads of one silence say nothing of what is usual during it.
    """
    others = [each for each in earlier if each.newest != seen.newest and each.delay <= tuning.LONGEST_DELAY]
    at_that_hour = [each for each in others if each.at.hour == seen.at.hour and each.at.date() < seen.at.date()]
    seconds = (median([each.delay.total_seconds() for each in some] or [0]) for some in (others, at_that_hour))
    return timedelta(seconds=max(seconds))


def whole_hours(observed: Observed, load: Load, states: DateStates, timezone: str) -> WholeHours:
    """For a metric with rows of its own. `states` has a column for each hour up to the load's end."""
    is_skipped = changes_clocks(states.dates, timezone) & states.are(DateState.GAP)
    states.states[is_skipped] = DateState.CLOSED
    (*earlier, seen), settled_by = load.sightings, _settled_by(load.sightings, _sizes(observed))
    states.states[:, states.dates >= settled_by] = DateState.PARTIAL
    due = min(_hour_of(seen.at - usual_delay(earlier, seen)), settled_by, load.end)
    is_late = states.whole < states.dates.searchsorted(due)
    name, silences = observed.metric.name, []
    for before, then in _stops(load.sightings):
        missed = (states.dates >= then.newest) & (states.dates < _hour_of(then.at - usual_delay(before, then)))
        if (missed := missed & ~states.are(DateState.CLOSED, DateState.ZERO)[0]).any():
            is_lost = states.are(DateState.GAP)[0, missed].any()
            silences.append(Silence(name, then.newest, then.at, "outage" if is_lost else "stalled_load"))
    if is_late:
        silences.append(Silence(name, seen.newest, seen.at))
    return WholeHours(states, bool(is_late), tuple(silences))


def whole_hours_of_log(observed: Observed, load: Load, calendar: Calendar, timezone: str) -> WholeHours:
    """A log's empty hour is a gap only where it usually has users, and its newest events show how far it has loaded."""
    users, (*earlier, seen) = _sizes(observed), load.sightings
    dates, counts = users.index, users.to_numpy(float)
    states = DateStates.of(np.where(counts > 0, counts, np.nan)[None], dates, "hour", calendar, are_counts=True)
    ahead = pd.date_range(dates[-1] + HOUR, periods=2, freq="h", unit="us")
    is_odd = changes_clocks(dates.append(ahead), timezone)
    is_closed = np.logical_or(*states.closures(ahead))[0] | is_odd
    traffic = _Traffic(dates.append(ahead), np.where(is_closed, 0, _usual(users, len(ahead))), is_odd)
    usual, is_empty = traffic.usual[: len(dates)], counts == 0

    run = np.cumsum(~is_empty)
    is_gap = np.bincount(run, usual * is_empty)[run] >= tuning.FEWEST_MISSED
    is_gap &= is_empty & (usual > 0) & (dates < _hour_of(seen.newest))
    # The hours in which an outage began and ended are part of it, and no drop of their own.
    is_gap |= (np.convolve(is_gap, [1, 0, 1])[1:-1] > 0) & (counts < tuning.EDGE_SHARE * usual)
    choices = [DateState.GAP, DateState.CLOSED, DateState.ZERO]
    states.states[0] = np.select([is_gap, is_empty & is_closed[: len(dates)], is_empty], choices)
    states.begun[:] = True

    # A quiet log's last event can be well before the end of an hour that has loaded.
    unseen = traffic.until(dates + HOUR) - traffic.until([seen.newest])
    is_loading = unseen > np.maximum(tuning.FEW_UNSEEN, tuning.SMALLEST_MISSED * usual)
    is_partial = np.logical_or.accumulate(is_loading | (dates >= _settled_by(load.sightings, users)))
    states.states[0, is_partial] = DateState.PARTIAL

    name, silences = observed.metric.name, []
    for before, then in _stops(load.sightings):
        hours = (dates >= _hour_of(then.newest)) & (dates <= then.at)
        if traffic.is_overdue(before, then) and not is_partial[hours & (dates + HOUR <= then.at)].any():
            hours &= ~is_partial
            if not hours.any():
                continue
            silent = np.diff(traffic.until([then.newest, min(then.at, dates[hours][-1] + HOUR)]))[0]
            is_lost = (usual - counts)[hours].sum() > silent / 2
            silences.append(Silence(name, then.newest, then.at, "outage" if is_lost else "stalled_load"))
    if is_late := traffic.is_overdue(earlier, seen):
        silences.append(Silence(name, seen.newest, seen.at))
    return WholeHours(states, is_late, tuple(silences))


@dataclass(frozen=True, eq=False)
class _Traffic:
    """How many users a log usually has in each hour."""

    hours: pd.DatetimeIndex
    usual: Floats
    changes_clocks: Flags

    def until(self, moments: Sequence[datetime] | pd.DatetimeIndex) -> Floats:
        """The running total at each moment."""
        elapsed = (pd.DatetimeIndex(moments) - self.hours[0]) / HOUR
        totals: Floats = np.interp(elapsed, np.arange(len(self.usual) + 1), np.append(0, self.usual.cumsum()))
        return totals

    def is_overdue(self, earlier: Sequence[Sighting], seen: Sighting) -> bool:
        """Whether the log has been silent for longer than usual, through a time that is usually busy."""
        odd_hours = self.changes_clocks[(self.hours >= seen.newest) & (self.hours <= seen.at)].sum()
        due = seen.newest + tuning.DELAY_MARGIN * usual_delay(earlier, seen) + int(odd_hours) * HOUR
        missed = np.diff(self.until([due, seen.at]))[0]
        return bool(seen.at - due >= tuning.SHORTEST_SILENCE and missed >= tuning.FEWEST_MISSED)


def _usual(users: pd.Series, ahead: int) -> Floats:
    """For each hour and those `ahead`, a low count among the same hours of earlier weeks. Empty days do not count.

    Where there is none, an hour over a week old takes a low count of that time of day, so that no model learns a lost
    day as zeros. A newer one takes 0, since that weekday may be closed.
    """
    had_rows = users.groupby(users.index.normalize()).transform("sum").to_numpy() > 0
    counts, weeks = np.where(had_rows, users, np.nan), range(1, tuning.WEEKS_COMPARED + 1)
    earlier = np.sort(
        [np.append(np.full(back * _WEEK, np.nan), counts)[: len(counts) + ahead] for back in weeks], axis=0
    )
    places = (np.isfinite(earlier).sum(axis=0) > 2).astype(int)
    usual = np.take_along_axis(earlier, places[None], axis=0)[0]
    of_any_day = pd.Series(counts).groupby(users.index.hour).quantile(0.25).reindex(users.index.hour).to_numpy()
    old = slice(max(len(counts) - _WEEK, 0))
    usual[old] = np.where(np.isnan(usual[old]), of_any_day[old], usual[old])
    known: Floats = np.nan_to_num(usual)
    return known


def _settled_by(sightings: Sequence[Sighting], sizes: pd.Series) -> datetime:
    """The first hour that is too fresh to judge, in a source whose hours often grow after later rows have come."""
    *earlier, seen = sightings
    ages, now = [], dict(zip(sizes.index.to_pydatetime(), sizes.to_numpy(), strict=True))
    for then in earlier:
        ends = (_hour_of(then.at) - back * HOUR for back in reversed(range(len(then.sizes))))
        short = [
            then.at - end
            for end, size in zip(ends, then.sizes, strict=True)
            if end <= then.newest and abs(size) < tuning.SETTLED_SHARE * abs(now.get(end - HOUR, 0))
        ]
        ages.append(max(short, default=timedelta.min))
    age = sorted(ages)[int(tuning.UNSETTLED_QUANTILE * len(ages))] if len(ages) >= tuning.FEWEST_SIGHTINGS else None
    return _hour_of(seen.at if age in (None, timedelta.min) else seen.at - age - tuning.SCHEDULE_JITTER)


def _stops(sightings: Sequence[Sighting]) -> list[tuple[Sequence[Sighting], Sighting]]:
    """Each recent read that was the last to find the source where it was, with the reads before it."""
    since = sightings[-1].at - tuning.FOLLOW_UP_WITHIN
    return [
        (sightings[:place], then)
        for place, then in enumerate(sightings[:-1])
        if then.at > since and then.newest < sightings[place + 1].newest and then.delay >= tuning.SHORTEST_SILENCE
    ]


def _sizes(observed: Observed) -> pd.Series:
    total = observed.total
    if observed.arrivals:
        return observed.arrivals.hourly_events.astype(float)
    return total.of(total.sizes).series()


def _hours_before(moment: datetime) -> pd.DatetimeIndex:
    return pd.date_range(end=_hour_of(moment) - HOUR, periods=tuning.HOURS_SIGHTED, freq="h", unit="us")


def _hour_of(moment: datetime) -> datetime:
    return Period.containing(moment, "hour").start
