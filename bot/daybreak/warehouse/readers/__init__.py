"""A reader for each source in a config."""

from collections.abc import Sequence

from daybreak.config.settings import Settings
from daybreak.core.segment import Segment
from daybreak.warehouse.readers.base import Reader, ReadOrder
from daybreak.warehouse.readers.cohorts import CohortsReader
from daybreak.warehouse.readers.hourly import HourlyReader
from daybreak.warehouse.readers.logs import ActivityReader, DistinctReader
from daybreak.warehouse.readers.rows import RowsReader

__all__ = ["ReadOrder", "Reader", "readers_of"]


def readers_of(settings: Settings, segments: Sequence[Segment]) -> list[Reader]:
    """`segments` are those that need cohorts of their own."""
    readers: list[Reader] = []
    if settings.activity:
        readers.append((HourlyReader if settings.is_by_hour else ActivityReader)(settings.activity, settings, segments))
    if settings.cohorts:
        readers.append(CohortsReader(settings.cohorts, settings))
    for name, metric in settings.metrics.items():
        if metric.has_own_rows:
            readers.append(DistinctReader(name, settings) if metric.distinct else RowsReader(name, settings))
    return readers
