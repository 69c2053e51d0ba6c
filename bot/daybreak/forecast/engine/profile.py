"""What kind of series this is, as known at each origin: its transform, its range and the dates on which it is zero."""

from typing import NamedTuple

import numpy as np

from daybreak.core.arrays import Flags, Floats, Integers
from daybreak.forecast import tuning
from daybreak.forecast.engine.compiled import helper, kernel
from daybreak.forecast.engine.robust import update_mad
from daybreak.forecast.engine.timeline import ForecastGrid, Timeline

LOG, ROOT, PLAIN, SPARSE = range(4)
POWERS = np.array([0, 0.5, 1, 1])
"""The Box-Cox power of each of those scales. A sparse series is often zero, on no schedule."""


class SeriesProfile(NamedTuple):
    """Arrays are (origins,) unless they say otherwise."""

    scale: Integers
    seen: Floats
    """The count of values so far."""
    seen_open: Floats
    """The same, without the zeros of closed dates."""
    size: Floats
    """The typical size of the values that are not zero."""
    lowest: Floats
    highest: Floats
    whole: Flags
    stopped: Floats
    """The length of the current run of zeros, if it is too long to be chance; else 0."""
    closed: Flags
    """(pairs,): the target falls on a weekday or a holiday that is closed."""
    closed_dates: Flags
    """(dates,): closed or stopped, as known just before."""


def profile_series(values: Floats, denominators: Floats, timeline: Timeline) -> SeriesProfile:
    holiday, week = timeline.special_days.holiday, tuning.GRAINS[timeline.grain].week
    closed, stopped, sparse = _find_closures(values, week, holiday, holiday.max() + 1, timeline.grid)
    closed_dates = closed[timeline.one_step] | (stopped[:-1] > 0)
    scale, seen, seen_open, size, low, high, whole = _describe(values, closed_dates, denominators)
    scale = np.where(sparse, SPARSE, scale).astype(np.int64)
    return SeriesProfile(scale, seen, seen_open, size, low, high, whole > 0, stopped * ~sparse, closed, closed_dates)


def transform(values: Floats, power: float, size: Floats) -> Floats:
    """Box and Cox (1964), without the shift and factor. A small share of `size` stands in for zero in a log."""
    if power == 0:
        with np.errstate(divide="ignore"):
            return np.log(np.where(values <= 0, tuning.LOG_FLOOR * size, values))
    return np.copysign(np.sqrt(np.abs(values)), values) if power == 0.5 else values


def back_transform(values: Floats, power: float) -> Floats:
    if power == 0:
        return np.exp(np.minimum(values, 700))  # the largest float is about e^709
    return np.maximum(values, 0) ** 2 if power == 0.5 else values


@kernel
def _describe(values: Floats, closed: Flags, denominators: Floats) -> Floats:
    """The first seven fields of a `SeriesProfile`, as rows.

    Logs suit metrics that move by percentages and roots suit small counts. Signed metrics and rates of few cases stay
    as they are.
    """
    out = np.zeros((7, len(values) + 1))
    seen, seen_open, nonzero, size, small_share, last_negative = 0, 0, 0, 0.0, 0.0, -np.inf
    whole, within_one = len(denominators) == 0, True
    for t in range(len(values) + 1):
        signed = last_negative > 0
        is_rate = within_one and not whole and not signed
        if size == 0 or seen - last_negative < tuning.PROFILE_MEMORY:
            out[0, t] = PLAIN
        else:
            out[0, t] = LOG if small_share < tuning.SMALL_SHARE else PLAIN if signed or is_rate else ROOT
        out[1, t], out[2, t], out[3, t] = seen, seen_open, size
        out[4, t], out[5, t], out[6, t] = -np.inf if signed else 0.0, 1.0 if is_rate else np.inf, whole
        if t == len(values) or np.isnan(values[t]):
            continue
        value, seen = values[t], seen + 1
        whole, within_one = whole and value == np.floor(value), within_one and value <= 1
        last_negative = seen if value < 0 else last_negative
        if value != 0:
            nonzero += 1
            size = update_mad(size, value, nonzero, tuning.SIZE_MEMORY)
        if value != 0 or not closed[t]:
            seen_open += 1
            count = value if whole else value * denominators[t] if len(denominators) and within_one else np.inf
            is_small = value == 0 or count < tuning.SMALL_COUNT
            small_share += (is_small - small_share) / min(seen_open, tuning.PROFILE_MEMORY)
    return out


@kernel
def _find_closures(
    values: Floats, week: int, holiday: Integers, holidays: int, grid: ForecastGrid
) -> tuple[Flags, Floats, Flags]:
    """Returns `closed` and `stopped`, which `SeriesProfile` describes, and the origins at which the series is sparse.

    A slot of the week is closed if three of its last four values were zero, and a holiday if its last one was.
    The rule is only used while it proves reliable both ways, which it does not on small counts.
    """
    closed, stopped = np.zeros(len(grid.targets), np.bool_), np.zeros(len(values) + 1)
    sparse = np.zeros(len(values) + 1, np.bool_)
    # Votes are +1 for a zero and -1 for any other value. The last row pools all holidays, for those not yet seen.
    votes = np.zeros((week + holidays + 1, 4))
    keep = 1 - 1 / max(tuning.CLOSURE_WEEKS * week, tuning.CLOSURE_DATES)
    shortest_stop = tuning.STOP_DAYS * max(week // 7, 1)
    open_dates, open_zeros, closed_dates, closed_zeros = 0.0, 0.0, 0.0, 0.0
    run, zero_chance, started = 0, 0.5, False
    for t in range(len(values) + 1):
        stopped[t] = run if not started or (run >= shortest_stop and zero_chance**run < tuning.STOP_CHANCE) else 0
        sparse[t] = open_dates - open_zeros < tuning.CLOSURE_RELIABILITY * (open_dates + tuning.SPARSE_PRIOR)
        if closed_zeros >= tuning.CLOSURE_RELIABILITY * closed_dates and not sparse[t]:
            for p in range(grid.starts[t], grid.starts[t + 1]):
                closed[p] = _voted_closed(votes, week, grid.targets[p], holiday)
        if t == len(values) or np.isnan(values[t]):
            continue
        zero = values[t] == 0
        if not zero:
            run, zero_chance, started = 0, (open_zeros + 0.5) / (open_dates + 2), True
        elif not closed[grid.starts[t]]:
            run += 1
        if zero and (stopped[t] or not started):
            continue
        if _voted_closed(votes, week, t, holiday):
            closed_dates, closed_zeros = keep * closed_dates + 1, keep * closed_zeros + zero
        elif not (zero and week > 7 and votes[t % week, 0] == 0):  # A first week's empty hours may be closed ones.
            open_dates, open_zeros = keep * open_dates + 1, keep * open_zeros + zero
        if holiday[t] >= 0 and not (zero and week and _mostly_zero(votes, t % week)):
            _vote(votes, week + holiday[t], zero)
            _vote(votes, len(votes) - 1, zero)
        elif week:
            _vote(votes, t % week, zero)
    return closed, stopped, sparse


@helper
def _voted_closed(votes: Floats, week: int, d: int, holiday: Integers) -> bool:
    if week and _mostly_zero(votes, d % week):
        return True
    if holiday[d] < 0:
        return False
    last = votes[week + holiday[d], 0]
    return bool(last > 0 if last else votes[-1, 1] > 0 and _mostly_zero(votes, len(votes) - 1))


@helper
def _mostly_zero(votes: Floats, row: int) -> bool:
    """Three of the last four votes say zero, or all of them while there are fewer."""
    total = votes[row, 0] + votes[row, 1] + votes[row, 2] + votes[row, 3]
    return bool(total >= 2 or (total == 1 and votes[row, 1] == 0))


@helper
def _vote(votes: Floats, row: int, zero: bool) -> None:
    for age in range(3, 0, -1):
        votes[row, age] = votes[row, age - 1]
    votes[row, 0] = 1 if zero else -1
