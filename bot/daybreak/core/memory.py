"""How Daybreak's own processes use memory."""

import ctypes
import gc
import os
import sys


def tune_memory() -> None:
    """Call it first, before Arrow is imported."""
    # At Python's default of 700, a tenth of a run goes on searching freshly imported modules for garbage.
    gc.set_threshold(50_000)
    # Arrow's own allocator keeps what it has freed from the rest of the process.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")


def release_memory() -> None:
    """glibc keeps the pages of freed arrays, and Python's own objects cannot reuse them."""
    gc.collect()
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
