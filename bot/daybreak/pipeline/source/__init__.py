"""What an analysis command works on: a configured metric's name, a file with no config, or a DataFrame."""

from typing import Unpack

from daybreak.pipeline.source.base import Data, Reading, Source, is_file, settings_for
from daybreak.pipeline.source.configured import ConfiguredSource
from daybreak.pipeline.source.tabular import TableSource

__all__ = ["ConfiguredSource", "Data", "Reading", "Source", "is_file", "open_source", "settings_for"]


def open_source(data: Data, **reading: Unpack[Reading]) -> Source:
    if unknown := sorted(reading.keys() - Reading.__annotations__.keys()):
        raise TypeError(f"unexpected keyword argument '{unknown[0]}'")
    return TableSource(data, reading) if is_file(data) else ConfiguredSource(str(data), reading)
