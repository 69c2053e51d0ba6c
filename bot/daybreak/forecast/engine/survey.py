"""What kind of series this is, as known at each origin."""

from typing import NamedTuple

import numpy as np

from daybreak.core.arrays import Flags, Floats, Integers
from daybreak.forecast.engine.closures import find_closures
from daybreak.forecast.engine.compiled import kernel
from daybreak.forecast.engine.robust import track_size
from daybreak.forecast.engine.scale import LOG, PLAIN, ROOT, SPARSE
from daybreak.forecast.engine.timeline import Timeline

SMALL_COUNT = 5
SMALL_SHARE = 0.06
MEMORY = 100


class Survey(NamedTuple):
    """Arrays are (origins,) unless they say otherwise."""

    scale: Integers
    seen: Floats
    opened: Floats
    """The values seen, apart from the zeros of closed dates."""
    size: Floats
    """The typical size of the values that are not zero."""
    lowest: Floats
    highest: Floats
    whole: Flags
    sparse: Flags
    """Zeros come often, and on no schedule."""
    stopped: Floats
    """The length of the current run of zeros, if it is too long to be chance; else 0."""
    closed: Flags
    """(queries,): the target falls on a weekday or a holiday that is closed."""
    closed_dates: Flags
    """(dates,): closed or stopped, as known just before."""

    @property
    def floor(self) -> Floats:
        """What stands in for zero on the log scale."""
        return self.size / 100

    @property
    def stops(self) -> Flags:
        """(dates,): the zero that shows that the series has stopped."""
        stopped = self.stopped > 0
        return stopped[1:] & ~stopped[:-1]


def survey(values: Floats, denominators: Floats, timeline: Timeline) -> Survey:
    holiday = timeline.occasions.holiday
    closed, stopped, sparse = find_closures(values, timeline.rhythm.week, holiday, holiday.max() + 1, timeline.queries)
    closed_dates = closed[timeline.one_step] | (stopped[:-1] > 0)
    scale, seen, opened, size, lowest, highest, whole = _describe(values, closed_dates, denominators)
    scale = np.where(sparse, SPARSE, scale).astype(np.int64)
    return Survey(
        scale, seen, opened, size, lowest, highest, whole > 0, sparse, stopped * ~sparse, closed, closed_dates
    )


@kernel
def _describe(values: Floats, closed: Flags, denominators: Floats) -> Floats:
    """The first seven fields of a `Survey`, as rows.

    Logs suit metrics that move by percentages and roots suit small counts. Signed metrics and rates of few cases stay
    as they are.
    """
    out = np.empty((7, len(values) + 1))
    seen, opened, nonzero, size, small_share, last_negative = 0, 0, 0, 0.0, 0.0, -np.inf
    whole, within_one = len(denominators) == 0, True
    for t in range(len(values) + 1):
        signed = last_negative > 0
        is_rate = within_one and not whole and not signed
        if size == 0 or seen - last_negative < MEMORY:
            out[0, t] = PLAIN
        else:
            out[0, t] = LOG if small_share < SMALL_SHARE else PLAIN if signed or is_rate else ROOT
        out[1, t], out[2, t], out[3, t] = seen, opened, size
        out[4, t], out[5, t], out[6, t] = -np.inf if signed else 0.0, 1.0 if is_rate else np.inf, whole
        if t == len(values) or np.isnan(values[t]):
            continue
        value, seen = values[t], seen + 1
        whole, within_one = whole and value == np.floor(value), within_one and value <= 1
        last_negative = seen if value < 0 else last_negative
        if value != 0:
            nonzero += 1
            size = track_size(size, value, nonzero, 28)
        if value != 0 or not closed[t]:
            opened += 1
            count = value if whole else value * denominators[t] if len(denominators) and within_one else np.inf
            small_share += ((value == 0 or count < SMALL_COUNT) - small_share) / min(opened, MEMORY)
    return out
