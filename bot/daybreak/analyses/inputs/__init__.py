"""Turns what a user names into a Dataset: a configured metric, a file with no config, or a DataFrame."""

from typing import Literal, Unpack, get_args, get_origin, get_type_hints

from daybreak.analyses.inputs.base import Input, configured_input
from daybreak.analyses.inputs.options import Data, ReadOptions, is_file, settings_for
from daybreak.analyses.inputs.table import TableInput
from daybreak.core.errors import InputError, suggest

__all__ = ["Data", "Input", "ReadOptions", "open_input", "settings_for"]


def open_input(data: Data, **reading: Unpack[ReadOptions]) -> Input:
    _check(reading)
    return TableInput(data, reading) if is_file(data) else configured_input(str(data), reading)


def _check(reading: ReadOptions) -> None:
    """The command line has checked its options. A call from Python has not."""
    kinds = get_type_hints(ReadOptions)
    for name, value in reading.items():
        if name not in kinds:
            raise InputError(f"There is no option '{name}'. {suggest(name, kinds)}")
        if get_origin(kinds[name]) is Literal and value not in (None, *get_args(kinds[name])):
            raise InputError(f"{name} cannot be {value!r}. {suggest(str(value), get_args(kinds[name]))}")
