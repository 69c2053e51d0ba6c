"""How the engine's loops are compiled."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])

# No fast-math: it lets the compiler reorder and fuse arithmetic, and it does so differently for each processor.
OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy"}
HELPER_OPTIONS: dict[str, Any] = {
    "forceinline": True,
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
    "_nrt": False,
}
_SOURCES = zlib.crc32(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))))


def kernel(function: Function) -> Function:
    """A loop that Python calls."""
    # Numba's cache watches only the kernel's own file, and would keep a stale copy of a helper from another.
    function.__qualname__ += f"_{_SOURCES:08x}"
    try:
        return cast(Function, njit(cache=True, **OPTIONS)(function))
    except RuntimeError:  # Neither the install nor the user's cache folder is writable.
        return cast(Function, njit(**OPTIONS)(function))


def helper(function: Function) -> Function:
    """A step that only kernels call. It may create no array, which spares it Numba's costly reference counting."""
    return cast(Function, njit(**OPTIONS, **HELPER_OPTIONS)(function))
