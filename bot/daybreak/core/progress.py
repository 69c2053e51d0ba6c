"""How long work tells its caller how far it has come."""

from collections.abc import Callable

Progress = Callable[[int, int], None]
"""Called with the number of items done and their total."""


def no_progress(done: int, total: int) -> None:
    pass
