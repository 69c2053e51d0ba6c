"""Spreads work over the cores, and keeps a numerical library from doing so where that is slower."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from contextvars import Context, ContextVar, copy_context
from functools import cache
from importlib import import_module
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_cores: ContextVar[int] = ContextVar("cores", default=0)


def cores() -> int:
    """How many this thread may keep busy."""
    return _cores.get() or os.cpu_count() or 1


def map_on_cores(function: Callable[[Item], Result], items: Sequence[Item], most: int | None = None) -> list[Result]:
    """For work that mostly releases the interpreter's lock. A call inside `function` gets its share of the cores."""
    threads = min(cores(), len(items), most or len(items))
    if threads < 2:
        return [*map(function, items)]
    context = _with_cores(cores() // threads)
    with ThreadPoolExecutor(threads) as pool:
        return [*pool.map(lambda item: context.copy().run(function, item), items)]


def on_one_core(function: Callable[[Item], Result], item: Item) -> Result:
    """For a process of a pool, which already fills the cores."""
    return _with_cores(1).run(function, item)


def _with_cores(count: int) -> Context:
    context = copy_context()
    context.run(_cores.set, count)
    return context


def one_thread(module: str) -> AbstractContextManager[object]:
    """Limits the pools that `module` uses. Their threads spin while they wait, which slows small or crowded work."""
    limit: AbstractContextManager[object] = _thread_pools(module).limit(limits=1)
    return limit


@cache
def _thread_pools(module: str) -> Any:
    from threadpoolctl import ThreadpoolController

    import_module(module)  # only the pools that are loaded can be found
    return ThreadpoolController()
