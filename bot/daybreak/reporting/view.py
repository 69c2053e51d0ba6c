"""What one report may see."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from daybreak.alerting.evaluate import Evaluation, ScoredMetric
from daybreak.brief.figures import Heading
from daybreak.catalog.metrics import metrics_of
from daybreak.config.report import ReportSettings
from daybreak.core.errors import TooLittleHistory
from daybreak.core.forecast import Forecast
from daybreak.core.metric import Metric
from daybreak.core.period import Period, is_shorter
from daybreak.core.segment import Segment
from daybreak.dataset.model import Dataset
from daybreak.dataset.series import MetricSeries
from daybreak.growth.outlook import Outlook
from daybreak.project import Project
from daybreak.reporting.today import heading

LONG_HORIZON, SHORT_HORIZON = 90, 14


@dataclass(frozen=True)
class View:
    """One period of the report's metrics, within the report's segment."""

    project: Project
    report: ReportSettings
    period: Period
    evaluation: Evaluation

    @property
    def dataset(self) -> Dataset:
        return self.evaluation.dataset

    @cached_property
    def segment(self) -> Segment:
        return Segment.of(self.report.segment)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """As the report lists them. A review that lists none puts first those that matter most."""
        names = self.project.settings.metrics_of(self.report, self.dataset.retention_grain)
        if self.report.metrics or not (self.is_long or self.report.event):
            return names
        metrics = metrics_of(self.project.settings)
        return tuple(sorted(names, key=lambda name: self._rank(metrics[name])))

    def _rank(self, metric: Metric) -> tuple[bool, ...]:
        """What the reviewed event is meant to move, money, what has a target, the rest, retention, and echoes."""
        settings = self.project.settings
        return (
            not any(metric.name in event.metrics for event in settings.events if event.name == self.report.event),
            not (metric.unit == "currency" and metric.good == "up" and not metric.arithmetic.has_parts),
            all(target.metric != metric.name for target in settings.targets),
            metric.is_echo,
            bool(metric.retention),
        )

    def forecast(self, name: str) -> Forecast:
        """A daily metric's days ahead, made once for all sections."""
        if name not in self._forecasts:
            self._forecasts[name] = self.series[name].forecast(LONG_HORIZON if self.is_long else SHORT_HORIZON)
        return self._forecasts[name]

    @cached_property
    def _forecasts(self) -> dict[str, Forecast]:
        return {}

    @cached_property
    def scored(self) -> dict[str, ScoredMetric]:
        """The metrics that have values, in the report's order."""
        found = self.evaluation.metrics
        return {name: found[name] for name in self.names if name in found and self.segment in found[name].scopes}

    @cached_property
    def series(self) -> dict[str, MetricSeries]:
        """Their rows for the report's segment."""
        return {name: scored.series.select([self.segment]) for name, scored in self.scored.items()}

    @cached_property
    def cohorts(self) -> Outlook | None:
        """The cohort model, for a report that shows DAU."""
        if "dau" in self.series and self.series["dau"].histories:
            with suppress(TooLittleHistory):
                return self.dataset.outlook(self.segment, LONG_HORIZON)
        return None

    @cached_property
    def headings(self) -> dict[str, Heading]:
        """For an hourly report, where the day after its hour is heading."""
        names, day = self.scored if self.period.grain == "hour" else (), self.period.end.date()
        found = (heading(self.dataset, name, self.segment, self.evaluation.incidents, day) for name in names)
        return {each.metric: each for each in found if each}

    @property
    def is_long(self) -> bool:
        return is_shorter("day", self.period.grain)
