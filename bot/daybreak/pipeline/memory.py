"""Gives freed memory back to the system."""

import ctypes
import gc
import sys


def release_memory() -> None:
    """glibc keeps the pages of freed arrays, and Python's own objects cannot reuse them."""
    gc.collect()
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
