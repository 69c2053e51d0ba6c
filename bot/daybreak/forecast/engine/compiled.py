"""How loops are compiled with Numba."""

import sys
import zlib
from collections.abc import Callable
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])

# No fast-math: it lets the compiler reorder and fuse arithmetic, and it does so differently for each processor.
OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy"}
_INLINED: dict[str, Any] = {"forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}

# Before its first kernel, Numba looks for BLAS by importing SciPy's linear algebra. That takes a tenth of a short run,
# and no kernel here uses it. Finding none only makes Numba's own `convolve` and `correlate` plain loops.
if (_BLAS := "scipy.linalg.cython_blas") not in sys.modules:
    sys.modules[_BLAS] = None  # type: ignore[assignment]
    try:
        import_module("numba.np.arraymath")
    finally:
        del sys.modules[_BLAS]


def kernel(function: Function) -> Function:
    """A loop that Python calls. Its machine code is cached on disk."""
    # Numba watches only the kernel's own file, but compiles in the helpers and tuned numbers of other files. The
    # cache is keyed by name, so the name gets a checksum of the kernel's whole package and of this one.
    function.__qualname__ += f"_{_checksum(function.__module__.split('.')[1]):08x}"
    try:
        return cast(Function, njit(cache=True, **OPTIONS)(function))
    except RuntimeError:  # Neither the install nor the user's cache folder is writable.
        return cast(Function, njit(**OPTIONS)(function))


def helper(function: Function) -> Function:
    """A step that only kernels call. It may create no array, which spares it Numba's costly reference counting."""
    return cast(Function, njit(**OPTIONS, **_INLINED)(function))


@cache
def _checksum(package: str) -> int:
    root = Path(__file__).parents[2]
    sources = {path for name in (package, "forecast") for path in (root / name).rglob("*.py")}
    return zlib.crc32(b"".join(path.read_bytes() for path in sorted(sources)))
