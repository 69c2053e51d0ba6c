"""Spreads a model over many series: in this process, on all cores, or on a Dask cluster."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor
from itertools import islice
from typing import TypeVar

from daybreak.analyses.inputs import Input
from daybreak.core.errors import ConfigError, DaybreakError, InputError, install_extra
from daybreak.core.period import Grain
from daybreak.core.progress import Progress
from daybreak.core.secrets import redact
from daybreak.dataset.series import MetricSeries
from daybreak.forecast.models import DEFAULT, is_chronos

Task = TypeVar("Task")
Result = TypeVar("Result")

HORIZONS: dict[Grain, int] = {"hour": 24, "day": 14, "week": 8, "month": 6, "quarter": 4}
_ROWS_PER_BATCH = 500  # series in one task for the default engine
_ROWS_PER_CHRONOS_BATCH = 32  # series in one task for Chronos
_TASKS_PER_MODEL, _MOST_ROWS = 200, 50  # other models' series make about this many tasks, of at most this many series
_FITS_FOR_POOL = 10  # fewer fits than this run in one process, since starting a pool takes a few seconds
_TASKS_PER_WORKER = 16  # tasks held in memory at once, for each core or cluster thread
_CONNECT_SECONDS, _WORKER_WAIT_SECONDS = 10, 60  # the wait for Dask's scheduler, and then for its first worker


def checked_horizon(source: Input, horizon: int | None) -> int:
    most = source.settings.limits.max_horizon
    if horizon is None:
        return min(HORIZONS[source.metric.grain], most)
    if not 1 <= horizon <= most:
        raise InputError(f"The horizon must be from 1 to limits.max_horizon = {most:,} steps, and is {horizon:,}.")
    return horizon


def needs_pool(models: Iterable[str], series: int, folds: int = 1) -> bool:
    """The default engine and Chronos use every core by themselves, so only the other models' fits count."""
    single_core = [model for model in models if model != DEFAULT and not is_chronos(model)]
    # On one series only ARIMA's search for its orders takes longer than a pool does to start.
    slow = [model for model in single_core if series > 1 or model in ("arma", "sarima")]
    return len(slow) * series * folds >= _FITS_FOR_POOL


def rows_per_task(model: str, count: int) -> int:
    if model == DEFAULT:
        return _ROWS_PER_BATCH
    return _ROWS_PER_CHRONOS_BATCH if is_chronos(model) else min(max(count // _TASKS_PER_MODEL, 1), _MOST_ROWS)


def pieces(batches: Iterable[MetricSeries], rows: int) -> Iterator[MetricSeries]:
    for series in batches:
        for start in range(0, len(series.segments), rows):
            yield series.select(series.segments[start : start + rows])


def fit_each(
    function: Callable[[MetricSeries], Result],
    model: str,
    batches: Iterable[MetricSeries],
    count: int,
    scheduler: str | None,
    progress: Progress,
) -> Iterator[tuple[MetricSeries, Result]]:
    """Apply `function` to pieces of the batches, which hold `count` series in all."""
    rows, done = rows_per_task(model, count), 0
    in_flight: deque[MetricSeries] = deque()

    def tasks() -> Iterator[MetricSeries]:
        for piece in pieces(batches, rows):
            in_flight.append(piece)
            yield piece

    progress(done, count)
    for result in run_tasks(function, tasks(), pool=needs_pool([model], count), scheduler=scheduler):
        series = in_flight.popleft()
        done += len(series.segments)
        progress(done, count)
        yield series, result


def run_tasks(
    function: Callable[[Task], Result], tasks: Iterator[Task], *, pool: bool, scheduler: str | None
) -> Iterator[Result]:
    """Yields the results in order, and takes only a bounded number of tasks ahead of them."""
    if scheduler:
        return _on_cluster(function, tasks, scheduler)
    return _on_all_cores(function, tasks) if pool else map(function, tasks)


def _on_all_cores(function: Callable[[Task], Result], tasks: Iterator[Task]) -> Iterator[Result]:
    from joblib import Parallel, cpu_count, delayed

    try:
        # Given all the tasks, joblib would run ahead of a slow reader and keep every result in memory.
        with Parallel(n_jobs=-1, return_as="generator", max_nbytes=None) as parallel:
            while batch := list(islice(tasks, _TASKS_PER_WORKER * cpu_count())):
                yield from parallel(map(delayed(function), batch))
    except BrokenExecutor:
        raise DaybreakError("A worker process died, most likely for lack of memory. Try fewer series.") from None


def _on_cluster(function: Callable[[Task], Result], tasks: Iterator[Task], scheduler: str) -> Iterator[Result]:
    """The scheduler gives a lost worker's tasks to the others."""
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise ConfigError(f"dask_scheduler needs an extra. {install_extra('dask')}") from None
    try:
        client = Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise DaybreakError(f"dask_scheduler: the cluster cannot be reached. {redact(str(error))}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_WORKER_WAIT_SECONDS)
            threads = sum(client.nthreads().values())
            while batch := list(islice(tasks, _TASKS_PER_WORKER * threads)):
                yield from (future.result() for future in client.map(function, batch, pure=False))
        except (KilledWorker, TimeoutError) as error:
            raise DaybreakError(f"dask_scheduler: the cluster has no worker that can do the work. {error}") from None
