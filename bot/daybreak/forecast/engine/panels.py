"""Runs the engine over a panel, on all cores."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from daybreak.core.arrays import Flags
from daybreak.core.calendar import Calendar
from daybreak.core.forecast import COLUMNS, Forecast
from daybreak.core.panel import Panel
from daybreak.forecast.engine.replays import Replay, as_forecast
from daybreak.forecast.engine.scale import transform
from daybreak.forecast.engine.series import History, run_series
from daybreak.forecast.engine.timeline import lay_out

Progress = Callable[[int], object]

NO_CALENDAR = Calendar()
ROWS_PER_TASK = 25
ROWS_PER_BATCH = 500
SCRATCH_BYTES = 16 << 20


def forecast(
    panel: Panel,
    horizon: int,
    calendar: Calendar = NO_CALENDAR,
    mask: Flags | None = None,
    *,
    progress: Progress | None = None,
) -> Forecast:
    """Forecast the `horizon` dates after the panel. A row with fewer than `MIN_HISTORY` values is NaN.

    Nothing is learnt from dates where `mask`, shaped (dates,) or (segments, dates), is true.
    `progress` is called with the number of series just finished.
    """
    timeline, ignored = lay_out(panel, horizon, calendar), _full_mask(panel, mask)
    ahead, known = np.empty((len(COLUMNS), len(panel.segments), horizon)), len(panel.dates)
    failed = np.empty(ahead.shape[1:], bool)

    def fill(row: int) -> None:
        run = run_series(History.of(panel, ignored, row), timeline, timeline.shown[known:])
        ahead[:, row], failed[row] = run.bands, run.failed

    _for_each_row(fill, len(panel.segments), progress)
    return as_forecast(timeline.dates[known : known + horizon], panel.segments, ahead, failed)


def replay(
    panel: Panel,
    calendar: Calendar = NO_CALENDAR,
    horizon: int = 0,
    mask: Flags | None = None,
    *,
    leads: int = 0,
    progress: Progress | None = None,
) -> Replay:
    """Forecast each date of the panel from earlier dates only, and then the `horizon` dates after it.

    `leads` is the length of the path to keep from each date. The rest is as in `forecast`.
    """
    timeline, ignored = lay_out(panel, horizon, calendar, leads), _full_mask(panel, mask)
    rows, dates = panel.values.shape
    bands = np.empty((len(COLUMNS), rows, dates + horizon))
    errors, scales, weights = np.empty((3, rows, dates))
    shifts, failed = np.empty((rows, dates), bool), np.empty(bands.shape[1:], bool)
    paths = np.empty((rows, dates, leads), np.float32)

    def fill(row: int) -> None:
        history = History.of(panel, ignored, row)
        run = run_series(history, timeline, timeline.shown)
        bands[:, row], paths[row], scales[row], weights[row], shifts[row], *_, failed[row] = run
        actual, expected = transform(np.array([history.values, run.bands[0, :dates]]), run.powers, run.floors)
        errors[row] = (actual - expected) / run.scales

    _for_each_row(fill, rows, progress)
    return Replay(
        panel=panel,
        calendar=calendar,
        mask=ignored,
        past=as_forecast(panel.dates, panel.segments, bands[..., :dates], failed[:, :dates]),
        ahead=as_forecast(
            timeline.dates[dates : dates + horizon], panel.segments, bands[..., dates:], failed[:, dates:]
        ),
        errors=errors,
        scales=scales,
        weights=weights,
        shifts=shifts,
        special=timeline.occasions.special[:dates],
        unlearnt=timeline.occasions.unseen[:dates],
        paths=paths,
    )


def replay_batches(
    panel: Panel,
    calendar: Calendar = NO_CALENDAR,
    horizon: int = 0,
    mask: Flags | None = None,
    *,
    leads: int = 0,
    progress: Progress | None = None,
) -> Iterator[Replay]:
    """`replay`, some segments at a time and in order, so that memory does not grow with their number."""
    ignored = _full_mask(panel, mask)
    for start in range(0, len(panel.segments), ROWS_PER_BATCH):
        rows = slice(start, start + ROWS_PER_BATCH)
        yield replay(
            panel.select(panel.segments[rows]), calendar, horizon, ignored[rows], leads=leads, progress=progress
        )


def _full_mask(panel: Panel, mask: Flags | None) -> Flags:
    return np.broadcast_to(False if mask is None else mask, panel.values.shape)


def _for_each_row(fill: Callable[[int], None], rows: int, progress: Progress | None) -> None:
    """Threads are enough to use every core, because the kernels release the interpreter's lock."""

    cores = os.cpu_count() or 1
    rows_per_task = min(ROWS_PER_TASK, rows // (2 * cores) + 1)

    def task(start: int) -> int:
        share = range(start, min(start + rows_per_task, rows))
        for row in share:
            fill(row)
        return len(share)

    # Once glibc has freed a block this large, it keeps each series' scratch arrays instead of handing their pages
    # back to the system and faulting them in again, which would double the time.
    np.empty(SCRATCH_BYTES, np.uint8)
    with ThreadPoolExecutor(cores) as pool:
        for finished in pool.map(task, range(0, rows, rows_per_task)):
            if progress:
                progress(finished)
