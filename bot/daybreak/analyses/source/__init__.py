"""What an analysis command works on: a configured metric's name, a file with no config, or a DataFrame."""

from typing import Literal, Unpack, get_args, get_origin, get_type_hints

from daybreak.analyses.source.base import Data, ReadOptions, Source, is_file, settings_for
from daybreak.analyses.source.configured import ConfiguredSource
from daybreak.analyses.source.tabular import TableSource
from daybreak.core.errors import InputError, suggest

__all__ = ["ConfiguredSource", "Data", "ReadOptions", "Source", "is_file", "open_source", "settings_for"]


def open_source(data: Data, **reading: Unpack[ReadOptions]) -> Source:
    _check(reading)
    return TableSource(data, reading) if is_file(data) else ConfiguredSource(str(data), reading)


def _check(reading: ReadOptions) -> None:
    """The command line has checked its options. A call from Python has not."""
    kinds = get_type_hints(ReadOptions)
    for name, value in reading.items():
        if name not in kinds:
            raise InputError(f"There is no option '{name}'. {suggest(name, kinds)}")
        if get_origin(kinds[name]) is Literal and value not in (None, *get_args(kinds[name])):
            raise InputError(f"{name} cannot be {value!r}. {suggest(str(value), get_args(kinds[name]))}")
