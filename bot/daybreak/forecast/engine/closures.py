"""Dates on which a series is plainly zero: a shop's closed Sundays and holidays, or a series that has stopped."""

import numpy as np

from daybreak.core.arrays import Flags, Floats, Integers
from daybreak.forecast.engine.compiled import helper, kernel
from daybreak.forecast.engine.timeline import Queries

RELIABLE = 0.8


@kernel
def find_closures(
    values: Floats, week: int, holiday: Integers, holidays: int, queries: Queries
) -> tuple[Flags, Floats, Flags]:
    """A slot of the week is closed if three of its last four values were zero, and a holiday if its last one was.

    The rule is only used while it proves reliable both ways, which it does not on small counts.
    Returns `closed`, `stopped` and `sparse`, which `Survey` describes.
    """
    closed, stopped = np.zeros(len(queries.targets), np.bool_), np.zeros(len(values) + 1)
    sparse = np.zeros(len(values) + 1, np.bool_)
    # Votes are +1 for a zero and -1 for any other value. The last row pools all holidays, for those not yet seen.
    votes = np.zeros((week + holidays + 1, 4))
    keep, shortest_stop = 1 - 1 / max(14 * week, 50), 3 * max(week // 7, 1)
    open_dates, open_zeros, shut_dates, shut_zeros = 0.0, 0.0, 0.0, 0.0
    run, chance, started = 0, 0.5, False
    for t in range(len(values) + 1):
        stopped[t] = run if not started or (run >= shortest_stop and chance**run < 1e-3) else 0
        sparse[t] = open_dates - open_zeros < RELIABLE * (open_dates + 0.3)
        if shut_zeros >= RELIABLE * shut_dates and not sparse[t]:
            for q in range(queries.starts[t], queries.starts[t + 1]):
                closed[q] = _voted_shut(votes, week, queries.targets[q], holiday)
        if t == len(values) or np.isnan(values[t]):
            continue
        zero, shut = values[t] == 0, _voted_shut(votes, week, t, holiday)
        if not zero:
            run, chance, started = 0, (open_zeros + 0.5) / (open_dates + 2), True
        elif not closed[queries.starts[t]]:
            run += 1
        if zero and (stopped[t] or not started):
            continue
        if shut:
            shut_dates, shut_zeros = keep * shut_dates + 1, keep * shut_zeros + zero
        else:
            open_dates, open_zeros = keep * open_dates + 1, keep * open_zeros + zero
        if holiday[t] >= 0 and not (zero and week and _most(votes, t % week)):
            _vote(votes, week + holiday[t], zero)
            _vote(votes, len(votes) - 1, zero)
        elif week:
            _vote(votes, t % week, zero)
    return closed, stopped, sparse


@helper
def _voted_shut(votes: Floats, week: int, d: int, holiday: Integers) -> bool:
    if week and _most(votes, d % week):
        return True
    if holiday[d] < 0:
        return False
    last = votes[week + holiday[d], 0]
    return bool(last > 0 if last else votes[-1, 1] > 0 and _most(votes, len(votes) - 1))


@helper
def _most(votes: Floats, row: int) -> bool:
    """Three of the last four votes say zero, or all of them while there are fewer."""
    total = votes[row, 0] + votes[row, 1] + votes[row, 2] + votes[row, 3]
    return bool(total >= 2 or (total == 1 and votes[row, 1] == 0))


@helper
def _vote(votes: Floats, row: int, zero: bool) -> None:
    for age in range(3, 0, -1):
        votes[row, age] = votes[row, age - 1]
    votes[row, 0] = 1 if zero else -1
