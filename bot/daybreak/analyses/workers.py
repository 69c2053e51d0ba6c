"""Runs many independent tasks: in this process if they are quick, else on all cores, or on a Dask cluster."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor
from typing import Any, TypeVar

from daybreak.core.errors import ConfigError, DaybreakError
from daybreak.core.secrets import redact

Task = TypeVar("Task")
Result = TypeVar("Result")

POOL_START_SECONDS = 3.0
"""About what it costs to start processes and import the libraries in them."""
_IN_FLIGHT_PER_WORKER = 4
_CONNECT_SECONDS = 10
_ONE_THREAD_EACH = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def run_tasks(
    function: Callable[[Task], Result], tasks: Iterable[Task], *, count: int, scheduler: str | None
) -> Iterator[Result]:
    """Yield the results in order. Only a few of the `count` tasks are taken from `tasks` at a time."""
    waiting = iter(tasks)
    if scheduler:
        yield from _on_cluster(function, waiting, scheduler)
        return
    # One slow task may only be paying for an import, so it takes two in a row to start the pool.
    durations = deque([0.0], maxlen=2)
    for done, task in enumerate(waiting, 1):
        started = time.perf_counter()
        result = function(task)
        durations.append(time.perf_counter() - started)
        yield result
        left = count - done
        if left > 1 and min(durations) * left > 2 * POOL_START_SECONDS:
            yield from _on_all_cores(function, waiting)


def _on_all_cores(function: Callable[[Task], Result], tasks: Iterator[Task]) -> Iterator[Result]:
    # Unlike multiprocessing, loky does not run the caller's script again, so it works from notebooks too.
    from joblib import cpu_count
    from joblib.externals.loky import ProcessPoolExecutor

    try:
        with ProcessPoolExecutor(cpu_count(), env=_ONE_THREAD_EACH) as pool:
            yield from _in_order(lambda task: pool.submit(function, task), tasks, cpu_count())
    except BrokenExecutor:
        raise DaybreakError("A worker process died, most likely for lack of memory. Try fewer series.") from None


def _on_cluster(function: Callable[[Task], Result], tasks: Iterator[Task], scheduler: str) -> Iterator[Result]:
    """The scheduler gives a lost worker's tasks to the others."""
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise ConfigError("dask_scheduler needs an extra. Install it with: pip install 'daybreak[dask]'") from None
    try:
        client = Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise DaybreakError(f"dask_scheduler: the cluster cannot be reached. {redact(str(error))}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=6 * _CONNECT_SECONDS)
            threads = sum(client.nthreads().values())
            yield from _in_order(lambda task: client.submit(function, task, pure=False), tasks, threads)
        except (KilledWorker, TimeoutError) as error:
            raise DaybreakError(f"dask_scheduler: the cluster has no worker that can do the work. {error}") from None


def _in_order(submit: Callable[[Task], Any], tasks: Iterator[Task], workers: int) -> Iterator[Any]:
    running: deque[Any] = deque()
    for task in tasks:
        running.append(submit(task))
        if len(running) >= _IN_FLIGHT_PER_WORKER * workers:
            yield running.popleft().result()
    while running:
        yield running.popleft().result()
