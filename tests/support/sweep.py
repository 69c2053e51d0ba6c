"""Thousands of seeded series of the kinds that rounding error is hardest on. As a script, saves their forecasts."""

import sys
from datetime import date

import numpy as np

from daybreak.core.calendar import Calendar, Event
from daybreak.core.panel import Panel
from daybreak.forecast.engine import replay
from tests.support.series import dates, panel, segments

CALENDAR = Calendar("US", (Event("sale", date(2021, 2, 5), date(2021, 2, 9)),))
# (grain, dates, series of each kind). The longest of each grain but hours is 20 years.
SHAPES = [("day", 45, 150), ("day", 800, 6), ("day", 7305, 1), ("hour", 400, 6), ("hour", 9000, 1)]
SHAPES += [("week", 30, 30), ("week", 1044, 3), ("month", 14, 30), ("month", 240, 6)]


def kinds(random, rows, length):
    shape, steps = (rows, length), np.arange(length)

    def each(*choices):
        return random.choice(choices, (rows, 1))

    def repeating(period):
        return random.integers(1, 4, (rows, period))[:, steps % period] * 1000.0

    counts, change = random.poisson(random.uniform(2, 20, (rows, 1)), shape), random.integers(length, size=(rows, 1))
    return [
        counts,
        random.poisson(each(0.02, 0.3, 1), shape),
        each(0, 1, 0.1, -3.3, 1e15) + np.zeros(shape),
        np.where(random.random(shape) < each(0.02, 0.5), 20, 10),
        repeating(7),
        repeating(12) - each(0, 1000, 2500),
        each(0.1, 1, -7) * steps + each(0, 100),
        100 * 1.001**steps + np.zeros(shape),
        np.where(steps < change, counts, each(0, 7)),
        np.where(steps < change, each(0, 7, np.nan), counts),
        np.where(random.random(shape) < 0.4, np.nan, counts),
        np.where(random.random(shape) < 0.02, 1e12, counts),
        (counts - each(0, 5)) * each(1e-9, 1e-30, 1e-200),
        (counts - each(0, 5)) * each(1e9, 1e30, 1e200),
    ]


def sweep():
    """Yield each panel's name and replay."""
    random = np.random.default_rng(0)
    for grain, length, rows in SHAPES:
        cases = random.poisson(random.choice([3, 50, 1e6], (3 * rows, 1)), (3 * rows, length))
        hits = random.binomial(cases, random.choice([0, 0.01, 0.5, 1], (3 * rows, 1)))
        rates = Panel.ratio(dates(length, grain), hits * 1.0, cases * 1.0, segments(3 * rows), grain=grain)
        for name, values in (("values", panel(np.vstack(kinds(random, rows, length)), grain)), ("rates", rates)):
            yield f"{name} of {length} {grain}s", replay(values, CALENDAR, 70)


def ordered_bands(result):
    """(5, series, dates and horizon), from the lowest edge to the highest."""
    return np.concatenate([result.past.arrays, result.ahead.arrays], axis=2)[[3, 1, 0, 2, 4]]


if __name__ == "__main__":
    np.savez(sys.argv[1], **{name: ordered_bands(result) for name, result in sweep()})
