"""Errors whose message is written for the user and is shown without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class DaybreakError(Exception):
    """A run or a delivery failed."""

    exit_code = 1


class QueryError(DaybreakError):
    """The warehouse refused a query, timed out or could not be reached."""


class StateError(DaybreakError):
    """The state database is gone, damaged, locked, read-only or full."""


class InputError(DaybreakError):
    """Bad usage or data. The message names the cause and the fix."""

    exit_code = 2


class ConfigError(InputError):
    """Bad settings. The message names the file, the key and the fix."""


class TooLittleHistory(InputError):
    """There is not enough data for an honest answer. The message says how much is needed."""


def describe(error: BaseException) -> str:
    """One of our own errors in its own words, and any other with its type."""
    return str(error) if isinstance(error, DaybreakError) else f"{type(error).__name__}: {error}"


def install_extra(name: str) -> str:
    """Daybreak is installed from its source. Its name on PyPI may be somebody else's."""
    return f"In Daybreak's source folder, run: pip install '.[{name}]'"


def suggest(typed: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or else lists some."""
    names = sorted(known)
    by_lower_case = {name.lower(): name for name in names}
    if close := get_close_matches(typed.lower(), by_lower_case, n=1):
        return f"Did you mean '{by_lower_case[close[0]]}'?"
    return f"Choose from: {', '.join(names[:20])}{', …' * (len(names) > 20)}." if names else "There are none."
