"""All that the calendar explains, peeled off a series layer by layer."""

from typing import NamedTuple

import numpy as np

from daybreak.core.arrays import Floats, Integers
from daybreak.forecast.engine.echoes import echo, find_cycle, running_median, yearly_drift
from daybreak.forecast.engine.effects import occasion_effects
from daybreak.forecast.engine.seasons import add_season, after_first, season_tables
from daybreak.forecast.engine.timeline import Timeline

SLOW_RATE, FAST_RATE = 0.03, 0.4
CYCLE_WINDOW = 15
CYCLE_REPEATS, YEAR_REPEATS = 8, 5
# How far each kind of repeat is trusted before the series has shown whether it helps.
MONTH_TRUST, CYCLE_TRUST = 0.0, 0.45
WEEKDAY_TRUST, DATE_TRUST, SPELL_TRUST = 0.1, 0.05, 0.35


class Patterns(NamedTuple):
    """Each array is (queries,), on the transformed scale. The first four add up to the calendar's whole effect."""

    season: Floats
    occasions: Floats
    cycles: Floats
    year: Floats
    season_lately: Floats
    """How the last few periods' pattern differs from `season`."""
    drift: Floats
    """The slow part of the year-ago shape, from the origin to the target."""
    variance: Floats
    """How unsure `occasions` is."""

    @property
    def total(self) -> Floats:
        return self.season + self.occasions + self.cycles + self.year


def learn_patterns(values: Floats, timeline: Timeline) -> Patterns:
    """Each layer learns from what the earlier layers' one-step effects left over."""
    one_step = timeline.one_step
    season, lately, to_rest, swing = _seasons(values, timeline)
    values = values - season[one_step]
    occasions, variance = occasion_effects(values, to_rest, swing, timeline.occasions, timeline.queries)
    values = after_first(values - occasions[one_step], timeline.rhythm.warm_up)
    cycles = _cycles(values, timeline)
    year, drift = _year(values - cycles[one_step], timeline)
    return Patterns(season, occasions, cycles, year, lately, drift, variance)


def _seasons(values: Floats, timeline: Timeline) -> tuple[Floats, Floats, Floats, Floats]:
    """Per query: the season, its recent change, and the gap to a day of rest. Per origin: the season's size."""
    parts, swing = np.zeros((3, len(timeline.queries.targets))), np.zeros(len(values) + 1)
    left = np.where(timeline.occasions.unusual[: len(values)], np.nan, values)
    for period in timeline.rhythm.seasons:
        tables, recent = season_tables(left, period, SLOW_RATE), season_tables(left, period, FAST_RATE)
        swing = add_season(parts, tables, recent, timeline.occasions.rest, timeline.queries)
        left = after_first(left - parts[0, timeline.one_step], period)
    return parts[0], parts[1], parts[2], swing


def _cycles(values: Floats, timeline: Timeline) -> Floats:
    """The day of the month, and then the one other period that stands out."""
    if timeline.grain != "day":
        return np.zeros(len(timeline.queries.targets))
    shape, delay = values - running_median(values, CYCLE_WINDOW), CYCLE_WINDOW // 2
    month = echo(shape, delay, timeline.month_ago, _always(values), CYCLE_REPEATS, MONTH_TRUST, timeline.queries)
    shape -= month[timeline.one_step]
    return month + echo(
        shape, delay, timeline.cycle_ago, find_cycle(shape, delay), CYCLE_REPEATS, CYCLE_TRUST, timeline.queries
    )


def _year(values: Floats, timeline: Timeline) -> tuple[Floats, Floats]:
    """The year-ago shape (single dates by weekday and by date, then spells of some weeks), and its slow drift."""
    queries, windows = timeline.queries, timeline.rhythm.year_windows
    if windows is None or timeline.year_ago[1, -1] < 0:
        return np.zeros(len(queries.targets)), np.zeros(len(queries.targets))
    short, long = (running_median(values, window) for window in windows)
    by_date, by_weekday, always = timeline.year_ago[:1], timeline.year_ago[1:], _always(values)
    year = echo(values - short, windows[0] // 2, by_weekday, always, YEAR_REPEATS, WEEKDAY_TRUST, queries)
    year += echo(
        values - short - year[timeline.one_step], windows[0] // 2, by_date, always, YEAR_REPEATS, DATE_TRUST, queries
    )
    year += echo(short - long, windows[1] // 2, by_date, always, YEAR_REPEATS, SPELL_TRUST, queries)
    return year, yearly_drift(long, windows[1] // 2, by_date[0], queries)


def _always(values: Floats) -> Integers:
    return np.zeros(len(values) + 1, np.int64)
