"""Keeps a numerical library to one thread."""

from contextlib import AbstractContextManager
from functools import cache
from importlib import import_module
from typing import Any


def one_thread(module: str) -> AbstractContextManager[object]:
    """Limits the pools that `module` uses. Their threads spin while they wait, which slows small or crowded work."""
    limit: AbstractContextManager[object] = _thread_pools(module).limit(limits=1)
    return limit


@cache
def _thread_pools(module: str) -> Any:
    from threadpoolctl import ThreadpoolController

    import_module(module)  # only the pools that are loaded can be found
    return ThreadpoolController()
