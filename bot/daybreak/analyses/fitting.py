"""Spreads a model over many series."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from daybreak.analyses.source import Source
from daybreak.analyses.workers import run_tasks
from daybreak.core.errors import InputError
from daybreak.core.panel import Panel
from daybreak.core.period import Grain
from daybreak.core.progress import Progress
from daybreak.forecast.models import DEFAULT, is_chronos

Result = TypeVar("Result")

HORIZONS: dict[Grain, int] = {"hour": 24, "day": 14, "week": 8, "month": 6}
_ROWS_PER_BATCH = 500


def checked_horizon(source: Source, horizon: int | None) -> int:
    most = source.settings.limits.max_horizon
    if horizon is None:
        return min(HORIZONS[source.metric.grain], most)
    if not 1 <= horizon <= most:
        raise InputError(f"The horizon must be from 1 to limits.max_horizon = {most:,} steps, and is {horizon:,}.")
    return horizon


def takes_batches(model: str) -> bool:
    """Whether the model is fastest on many series at once, when it uses every core by itself."""
    return model == DEFAULT or is_chronos(model)


def rows_per_task(model: str, count: int) -> int:
    if model == DEFAULT:
        return _ROWS_PER_BATCH
    return 32 if is_chronos(model) else min(max(count // 200, 1), 50)


def pieces(panels: Iterable[Panel], rows: int) -> Iterator[Panel]:
    for panel in panels:
        for start in range(0, len(panel.segments), rows):
            yield panel.select(panel.segments[start : start + rows])


def fit_each(
    function: Callable[[Panel], Result],
    model: str,
    panels: Iterable[Panel],
    count: int,
    scheduler: str | None,
    progress: Progress,
) -> Iterator[tuple[Panel, Result]]:
    """Apply `function` to pieces of the panels, which hold `count` series in all."""
    rows, done = rows_per_task(model, count), 0
    in_flight: deque[Panel] = deque()

    def tasks() -> Iterator[Panel]:
        for piece in pieces(panels, rows):
            in_flight.append(piece)
            yield piece

    in_process = takes_batches(model) and not scheduler
    results = (
        map(function, tasks()) if in_process else run_tasks(function, tasks(), count=count // rows, scheduler=scheduler)
    )
    progress(done, count)
    for result in results:
        panel = in_flight.popleft()
        done += len(panel.segments)
        progress(done, count)
        yield panel, result
