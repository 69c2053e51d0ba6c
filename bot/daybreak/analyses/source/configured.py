"""A metric that the config names, read from the warehouse."""

from collections.abc import Iterator
from dataclasses import replace

from daybreak.analyses.source.base import ReadOptions, Source, overridden
from daybreak.core.errors import InputError, QueryError, suggest
from daybreak.core.metric import check_metric_name
from daybreak.core.observed import Observed, Snapshot
from daybreak.core.panel import Panel
from daybreak.project import Project, now

_FOR_FILES = ("date", "value", "per", "kind", "timezone", "sheet")


class ConfiguredSource(Source):
    project: Project
    snapshot: Snapshot

    def __init__(self, name: str, reading: ReadOptions) -> None:
        from daybreak.dataset.snapshot import read_snapshot

        self.project = Project.open(reading.get("config") or "config.toml")
        settings = self.project.settings
        super().__init__(reading, overridden(settings, {"country": reading.get("country")}))
        check_metric_name(name, settings.metric_names)
        if misplaced := [option for option in _FOR_FILES if reading.get(option)]:
            raise InputError(f"--{misplaced[0]} is for files. For the metric {name}, the config decides it.")
        dimensions = {dimension.lower(): dimension for dimension in settings.dimensions_of(name)}
        if unknown := [typed for typed in self.by if typed.lower() not in dimensions]:
            raise InputError(f"{name} is not segmented by '{unknown[0]}'. {suggest(unknown[0], dimensions.values())}")
        self.by = tuple(dimensions[typed.lower()] for typed in self.by)
        factors = settings.metrics[name].factors if name in settings.metrics else ()
        present = self.project.local(now())
        end = min(self.end or present, present)
        self.snapshot = read_snapshot(self.project, end, keep=False, metrics=[name, *factors])
        if name in self.snapshot.failures:
            raise QueryError(self.snapshot.failures[name])
        self._observed = self.rolled_up(self.snapshot.metrics[name])
        self.metric = self._observed.metric
        self.count = len(next(self.independent()).segments)

    def observed(self) -> Observed:
        whole, chosen = self._observed, set(self.by)
        if chosen in (set(), set(self.metric.dimensions)):
            return whole
        if len(chosen) > 2:
            raise InputError(f"{self.metric.name} is kept by one, two or all of its dimensions. Change --by.")
        segments = whole.segments.select([part for part in whole.segments.segments if set(part.dimensions) <= chosen])
        leaves = segments.select([part for part in segments.segments if len(part) == len(chosen)])
        return replace(whole, metric=replace(self.metric, dimensions=self.by), segments=segments, leaves=leaves)

    def independent(self) -> Iterator[Panel]:
        yield self.observed().leaves if self.by else self._observed.total
