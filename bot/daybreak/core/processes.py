"""Runs one of Daybreak's functions in a new interpreter."""

import sys
from collections.abc import Callable


def python_command(function: Callable[[], None]) -> list[str]:
    """Unlike `multiprocessing`, it does not import the caller's main script again, so that needs no guard."""
    path, name = [str(folder) for folder in sys.path], function.__name__
    return [
        sys.executable,
        "-c",
        f"import sys; sys.path[:] = {path!a}; from {function.__module__} import {name}; {name}()",
    ]
