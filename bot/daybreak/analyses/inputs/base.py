"""What every input offers, and the input that is one metric of a Dataset."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date

from daybreak.analyses.inputs.options import ReadOptions, end_of, names_in, overridden, spelling_of, with_events
from daybreak.catalog.metrics import metrics_of
from daybreak.config.settings import Settings
from daybreak.core.errors import InputError, QueryError, TooLittleHistory, suggest
from daybreak.core.metric import Metric, check_metric_name
from daybreak.core.observed import Observed
from daybreak.core.period import Grain
from daybreak.core.rollup import roll_up
from daybreak.core.tree import split_of
from daybreak.dataset.model import Dataset
from daybreak.dataset.series import MetricSeries
from daybreak.project import Project, now

_FOR_FILES = ("date", "value", "per", "drivers", "kind", "timezone", "sheet", "encoding")
log = logging.getLogger(__name__)


class Input(ABC):
    settings: Settings
    project: Project | None = None
    """Set when the data was a metric's name."""
    metric: Metric
    by: tuple[str, ...]
    count: int
    """How many series `independent` yields."""

    @property
    @abstractmethod
    def dataset(self) -> Dataset:
        """It holds `metric`, whose dimensions are `by`."""

    @abstractmethod
    def independent(self) -> Iterator[MetricSeries]:
        """Each combination of `by` as a series of its own, in batches whose series all end on one date."""


class MetricInput(Input):
    def __init__(
        self, dataset: Dataset, name: str, settings: Settings, reading: ReadOptions, project: Project | None = None
    ) -> None:
        self.settings, self.project = settings, project
        self.by = known_dimensions(name, reading.get("by"), dataset.metrics[name].metric.dimensions)
        grain = reading.get("grain") or dataset.metrics[name].metric.grain
        observed = _segmented_by(rolled_up(dataset.metrics[name], grain, settings), self.by)
        dataset = dataset.rolled_up(grain)
        calendar = with_events(dataset.calendar, reading.get("events"), spelling_of(reading))
        self._dataset = replace(dataset, metrics={**dataset.metrics, name: observed}, calendar=calendar)
        self.metric, self._panel = observed.metric, observed.leaves if self.by else observed.total
        self.count = len(self._panel.segments)

    @property
    def dataset(self) -> Dataset:
        return self._dataset

    def independent(self) -> Iterator[MetricSeries]:
        yield self._dataset.series_on(self.metric.name, self._panel)


def configured_input(name: str, reading: ReadOptions) -> MetricInput:
    project = Project.open(reading.get("config") or "config.toml")
    settings = overridden(project.settings, {"country": reading.get("country")})
    check_metric_name(name, settings.metric_names)
    if misplaced := [option for option in _FOR_FILES if reading.get(option)]:
        raise InputError(f"--{misplaced[0]} is for files. For the metric {name}, the config decides it.")
    known_dimensions(name, reading.get("by"), settings.dimensions_of(name))
    tree = [node.metric for node in split_of(name, metrics_of(settings)).walk()]
    dataset = read_dataset(project, tree, reading.get("as_of"), settings.country)
    for needed in (name, *settings.drivers.get(name, ())):
        check_readable(dataset, needed)
    return MetricInput(dataset, name, settings, reading, project)


def read_dataset(project: Project, names: Sequence[str], as_of: date | str | None, country: str | None) -> Dataset:
    """Those metrics as a report would see them now. The cache is left as it is."""
    from daybreak.dataset.project import project_dataset
    from daybreak.dataset.snapshot import read_snapshot

    present = project.local(now())
    snapshot = read_snapshot(project, min(end_of(as_of) or present, present), keep=False, metrics=names)
    dataset = project_dataset(project, snapshot)
    return replace(dataset, calendar=replace(dataset.calendar, country=country))


def check_readable(dataset: Dataset, name: str) -> None:
    """Also notes a metric that is late, since the answer is then about an earlier date than the user may think."""
    if name in dataset.failures:
        raise QueryError(dataset.failures[name])
    if late := dataset.late.get(name):
        if not late.through:
            raise TooLittleHistory(f"{name} has no complete value yet.")
        log.warning("Note: %s is late. Its newest complete value is for %s.", name, f"{late.through:%Y-%m-%d}")


def known_dimensions(name: str, by: str | Sequence[str] | None, dimensions: Sequence[str]) -> tuple[str, ...]:
    """The dimensions that were typed, in their own spelling."""
    own = {dimension.lower(): dimension for dimension in dimensions}
    if unknown := [typed for typed in names_in(by) if typed.lower() not in own]:
        raise InputError(f"{name} is not segmented by '{unknown[0]}'. {suggest(unknown[0], dimensions)}")
    return tuple(own[typed.lower()] for typed in names_in(by))


def rolled_up(observed: Observed, grain: Grain, settings: Settings) -> Observed:
    rolled = roll_up(observed, grain, settings.calendar.week_start)
    if rolled.total.dates.empty:
        raise TooLittleHistory(f"{observed.metric.name} has no complete {grain}. Change --grain.")
    return rolled


def _segmented_by(whole: Observed, by: tuple[str, ...]) -> Observed:
    chosen = set(by)
    if chosen in (set(), set(whole.metric.dimensions)):
        return whole
    if len(chosen) > 2:
        raise InputError(f"{whole.metric.name} is kept by one, two or all of its dimensions. Change --by.")
    segments = whole.segments.select([part for part in whole.segments.segments if set(part.dimensions) <= chosen])
    leaves = segments.select([part for part in segments.segments if len(part) == len(chosen)])
    return replace(whole, metric=replace(whole.metric, dimensions=by), segments=segments, leaves=leaves)
