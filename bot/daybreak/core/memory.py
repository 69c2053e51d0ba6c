"""How Daybreak's own processes use memory."""

import atexit
import ctypes
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_M_MMAP_THRESHOLD, _M_ARENA_MAX = -3, -8


def tune_memory() -> None:
    """Call it first, before Arrow is imported."""
    # At Python's default of 700, a tenth of a run goes on searching freshly imported modules for garbage.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)  # or Python would search them all once more on its way out
    # Arrow's own allocator keeps what it has freed from the rest of the process.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # glibc reserves 64 MB of addresses for each thread, and keeps those of freed blocks that lie between live ones.
    # They cost nothing, unless `ulimit -v` counts them.
    if sys.platform == "linux":
        import resource

        if resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY:
            _call_libc("mallopt", _M_ARENA_MAX, 1)
            _call_libc("mallopt", _M_MMAP_THRESHOLD, 128 * 1024)


@contextmanager
def importing() -> Iterator[None]:
    """What is made meanwhile is taken to live as long as the process, and is never searched for garbage."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def release_memory() -> None:
    """glibc keeps the pages of freed arrays, and Python's own objects cannot reuse them."""
    gc.collect()
    _call_libc("malloc_trim", 0)


def _call_libc(name: str, *arguments: int) -> None:
    if sys.platform == "linux" and (function := getattr(ctypes.CDLL(None), name, None)):
        function(*arguments)
