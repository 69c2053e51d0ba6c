"""Spreads a model over many series: in this process, on all cores, or on a Dask cluster."""

from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future
from itertools import islice
from typing import TypeVar

from daybreak.analyses.inputs import Input
from daybreak.core.errors import ConfigError, DaybreakError, InputError, install_extra
from daybreak.core.period import Grain
from daybreak.core.progress import Progress
from daybreak.core.secrets import redact
from daybreak.core.threads import on_one_core
from daybreak.dataset.series import MetricSeries
from daybreak.forecast.models import DEFAULT, is_chronos

Task = TypeVar("Task")
Result = TypeVar("Result")

HORIZONS: dict[Grain, int] = {"hour": 24, "day": 14, "week": 8, "month": 6, "quarter": 4}
_ROWS_PER_BATCH = 200  # series in one task for the default engine
_ROWS_PER_CHRONOS_BATCH = 32  # series in one task for Chronos
_TASKS_PER_MODEL, _MOST_ROWS = 200, 50  # other models' series make about this many tasks, of at most this many series
_FITS_FOR_POOL = 10  # fewer fits than this run in one process, since starting a pool takes a few seconds
_DEFAULT_FITS_PER_PROCESS = 1500  # the default engine's fits that repay the start of one more process
_TASKS_PER_WORKER = 16  # tasks held in memory at once, for each core or cluster thread
_IDLE_SECONDS = 60  # how long the pool waits for another call
_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
_CONNECT_SECONDS, _WORKER_WAIT_SECONDS = 10, 60  # the wait for Dask's scheduler, and then for its first worker


def checked_horizon(source: Input, horizon: int | None) -> int:
    most = source.settings.limits.max_horizon
    if horizon is None:
        return min(HORIZONS[source.metric.grain], most)
    if not 1 <= horizon <= most:
        raise InputError(f"The horizon must be from 1 to limits.max_horizon = {most:,} steps, and is {horizon:,}.")
    return horizon


def pool_size(models: Collection[str], series: int, folds: int = 1) -> int:
    """How many further processes are worth starting. Where that is fewer than the cores, this one works too."""
    single_core = [model for model in models if model != DEFAULT and not is_chronos(model)]
    # On one series only ARIMA's search for its orders takes longer than a pool does to start.
    slow = [model for model in single_core if series > 1 or model in ("arma", "sarima")]
    if len(slow) * series * folds >= _FITS_FOR_POOL:
        return _usable_cores() if _usable_cores() > 1 else 0
    # The default engine's threads wait for the interpreter's lock, which processes do not share.
    processes = series * folds // _DEFAULT_FITS_PER_PROCESS if set(models) == {DEFAULT} else 0
    return min(processes, _usable_cores()) - 1 if processes > 1 else 0


def _usable_cores() -> int:
    """Within a container's limit."""
    from joblib import cpu_count

    return int(cpu_count())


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
    for result in run_tasks(function, tasks(), pool=pool_size([model], count), scheduler=scheduler):
        series = in_flight.popleft()
        done += len(series.segments)
        progress(done, count)
        yield series, result


def run_tasks(
    function: Callable[[Task], Result], tasks: Iterator[Task], *, pool: int, scheduler: str | None
) -> Iterator[Result]:
    """Yields the results in order, and takes only a bounded number of tasks ahead of them."""
    if scheduler:
        return _on_cluster(function, tasks, scheduler)
    return _on_all_cores(function, tasks, pool) if pool else map(function, tasks)


def _on_all_cores(function: Callable[[Task], Result], tasks: Iterator[Task], workers: int) -> Iterator[Result]:
    from joblib.externals.loky import get_reusable_executor

    pool = get_reusable_executor(workers, timeout=_IDLE_SECONDS, env=dict.fromkeys(_THREAD_LIMITS, "1"))
    pending: deque[Future[Result]] = deque()
    is_working = workers < _usable_cores()
    try:
        for task in tasks:
            if is_working and sum(not future.done() for future in pending) >= 2 * workers:
                pending.append(Future())
                pending[-1].set_result(on_one_core(function, task))
            else:
                pending.append(pool.submit(on_one_core, function, task))
            while pending and (pending[0].done() or len(pending) >= _TASKS_PER_WORKER * (workers + is_working)):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    except BrokenExecutor:
        raise DaybreakError("A worker process died, most likely for lack of memory. Try fewer series.") from None
    finally:
        if pending:  # after an error or an interruption
            pool.shutdown(kill_workers=True)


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
