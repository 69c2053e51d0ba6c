"""Runs the engine over a panel, on all cores: `forecast` for the dates ahead, and `replay` for past dates as well."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from daybreak.core.arrays import Flags, Floats
from daybreak.core.calendar import Calendar
from daybreak.core.forecast import COLUMNS, Forecast
from daybreak.core.panel import Panel
from daybreak.core.segment import Segment
from daybreak.core.threads import cores, map_on_cores
from daybreak.forecast.engine.profile import POWERS, transform
from daybreak.forecast.engine.series import run_series, series_input
from daybreak.forecast.engine.timeline import lay_out
from daybreak.forecast.engine.totals import total_deviations

DEFAULT = "default"
"""The engine's name among the models."""
_NO_CALENDAR = Calendar()
_ROWS_PER_TASK = 10
_SCRATCH_BYTES = 16 << 20


@dataclass(frozen=True, eq=False)
class Replay:
    """Arrays are (segments, dates) unless they say otherwise. No later value changes what they hold for a date."""

    panel: Panel
    calendar: Calendar
    mask: Flags
    past: Forecast
    """Each date of the panel, forecast from the dates before it."""
    ahead: Forecast
    errors: Floats
    """One-step residuals on the transformed scale, over `scales`: about standard normal, but with heavier tails."""
    scales: Floats
    """The one-step standard deviation on the transformed scale, with counting noise and special dates allowed for."""
    special: Flags
    """(dates,): holidays, the days next to them, and events."""
    unlearnt: Flags
    """(dates,): the first day of a holiday or an event that has not come before."""
    recurring: Flags
    """The other dates on which a series has shown a calendar effect, such as its peak at each month's end."""
    paths: NDArray[np.float32]
    """(segments, dates, leads): `[i, t, h]` is the expected value for date t + h, from the dates before t."""

    def cut_to(self, panel: Panel, calendar: Calendar, mask: Flags, leads: int) -> "Replay | None":
        """What `replay` would give for these, if they are this one's own up to an earlier date."""
        n, own = len(panel.dates), self.panel.before(panel.end)
        asked = (panel.segments, panel.grain, calendar, leads)
        if asked != (own.segments, own.grain, self.calendar, self.paths.shape[2]) or not own.dates.equals(panel.dates):
            return None
        mine = (own.values, own.numerators, own.denominators, self.mask[:, :n])
        theirs = (panel.values, panel.numerators, panel.denominators, mask)
        for a, b in zip(mine, theirs, strict=True):
            if a is not b and (a is None or b is None or not np.array_equal(a, b, equal_nan=True)):
                return None
        if self.past.failed or panel.drivers:  # a failure has no date, and the drivers' values may differ
            return None
        bands, sound = np.asarray(self.past.arrays)[..., :n], np.zeros((len(panel.segments), n), bool)
        past = _wrap(panel.dates, panel.segments, bands, sound)
        ahead = _wrap(panel.dates[:0], panel.segments, bands[..., :0], sound)
        by_date = (self.errors[:, :n], self.scales[:, :n], self.special[:n], self.unlearnt[:n], self.recurring[:, :n])
        return Replay(panel, calendar, mask, past, ahead, *by_date, self.paths[:, :n])

    def bands_from(self, row: int, origin: int, steps: int) -> Floats:
        """(5, steps): one row's forecast and bands from `dates[origin]` on, made from the dates before that."""
        if origin == 0:
            return np.full((len(COLUMNS), steps), np.nan)
        timeline = lay_out(self.panel, steps, self.calendar, known=origin)
        series = series_input(self.panel, row, self.mask[row, :origin])
        return run_series(series, timeline, timeline.shown[origin:]).bands

    def total_deviations(self, row: int, weights: Floats) -> Floats:
        """(5,) how far a weighted sum of one row's dates ahead, and its bands' edges, lie from their medians' sum."""
        return total_deviations(self.panel, series_input(self.panel, row, self.mask[row]), self.calendar, weights)


_longer: ContextVar[Sequence[Replay]] = ContextVar("longer", default=())


@contextmanager
def reusing(replays: Sequence[Replay]) -> Iterator[None]:
    """Meanwhile `replay` cuts its result from one of these where it can, which is the same and much quicker."""
    token = _longer.set(replays)
    try:
        yield
    finally:
        _longer.reset(token)


def forecast(panel: Panel, horizon: int, calendar: Calendar = _NO_CALENDAR, mask: Flags | None = None) -> Forecast:
    """Forecast the `horizon` dates after the panel. A row with fewer than `MIN_HISTORY` values is NaN.

    Nothing is learnt from dates where `mask`, shaped (dates,) or (segments, dates), is true.
    """
    timeline, masks, (rows, known) = lay_out(panel, horizon, calendar), _full_mask(panel, mask), panel.values.shape
    bands, failed = np.empty((len(COLUMNS), rows, horizon)), np.empty((rows, horizon), bool)

    def fill(row: int) -> None:
        output = run_series(series_input(panel, row, masks[row]), timeline, timeline.shown[known:])
        bands[:, row], failed[row] = output.bands, output.failed

    _for_each_row(fill, rows)
    return _wrap(timeline.dates[known : known + horizon], panel.segments, bands, failed)


def replay(
    panel: Panel, calendar: Calendar = _NO_CALENDAR, horizon: int = 0, mask: Flags | None = None, *, leads: int = 0
) -> Replay:
    """Forecast each date of the panel from earlier dates only, and then the `horizon` dates after it.

    `leads` is the length of the path to keep from each date. The rest is as in `forecast`.
    """
    for longer in () if horizon else _longer.get():
        if cut := longer.cut_to(panel, calendar, _full_mask(panel, mask), leads):
            return cut
    timeline, masks, (rows, n) = lay_out(panel, horizon, calendar, leads), _full_mask(panel, mask), panel.values.shape
    bands, failed = np.empty((len(COLUMNS), rows, n + horizon)), np.empty((rows, n + horizon), bool)
    (errors, scales), paths = np.empty((2, rows, n)), np.empty((rows, n, leads), np.float32)
    recurring = np.empty((rows, n), bool)

    def fill(row: int) -> None:
        series = series_input(panel, row, masks[row])
        output = run_series(series, timeline, timeline.shown)
        bands[:, row], failed[row], paths[row], scales[row], recurring[row], profile = output
        both = np.array([series.actuals, bands[0, row, :n]])
        for scale in set(profile.scale[:n].tolist()):
            dates = np.flatnonzero(profile.scale[:n] == scale)
            actual, expected = transform(both[:, dates], POWERS[scale], profile.size[dates])
            errors[row, dates] = (actual - expected) / scales[row, dates]

    _for_each_row(fill, rows)
    past = _wrap(panel.dates, panel.segments, bands[..., :n], failed[:, :n])
    ahead = _wrap(timeline.dates[n : n + horizon], panel.segments, bands[..., n:], failed[:, n:])
    special, unlearnt = timeline.special_days.special[:n], timeline.special_days.unseen[:n]
    return Replay(panel, calendar, masks, past, ahead, errors, scales, special, unlearnt, recurring, paths)


def _wrap(dates: pd.DatetimeIndex, segments: tuple[Segment, ...], bands: Floats, failed: Flags) -> Forecast:
    """`bands` is (columns, segments, dates), and `failed` is (segments, dates)."""
    expected, lo_80, hi_80, lo_95, hi_95 = bands
    broken = frozenset(segments[row] for row in np.flatnonzero(failed.any(axis=1)))
    return Forecast(dates, segments, expected, lo_80, hi_80, lo_95, hi_95, (DEFAULT,) * len(segments), broken)


def _full_mask(panel: Panel, mask: Flags | None) -> Flags:
    return np.broadcast_to(False if mask is None else mask, panel.values.shape)


def _for_each_row(fill: Callable[[int], None], rows: int) -> None:
    """Threads are enough to use every core, because the kernels release the interpreter's lock."""
    step = min(_ROWS_PER_TASK, rows // (2 * cores()) + 1)
    # Once glibc has freed a block this large, it keeps each series' scratch arrays instead of handing their pages
    # back to the system and faulting them in again, which would double the time.
    np.empty(_SCRATCH_BYTES, np.uint8)
    map_on_cores(lambda start: [*map(fill, range(rows)[start : start + step])], range(0, rows, step))
