"""What one report may see."""

from dataclasses import dataclass, replace
from functools import cached_property

from daybreak.alerting.feedback import project_calendar
from daybreak.alerting.watch import Watch, Watched
from daybreak.anomalies.incident import Incident
from daybreak.brief.spans import Spans, basis_of
from daybreak.config.report import ReportSettings
from daybreak.core.calendar import Calendar
from daybreak.core.observed import Snapshot
from daybreak.core.period import Period
from daybreak.core.segment import Segment
from daybreak.dataset.outlook import dau_outlook
from daybreak.growth.outlook import Outlook
from daybreak.project import Project

LONG_HORIZON, SHORT_HORIZON = 90, 14


@dataclass(frozen=True)
class View:
    """One period of the report's metrics, within the report's segment."""

    project: Project
    report: ReportSettings
    period: Period
    snapshot: Snapshot
    watch: Watch

    @cached_property
    def segment(self) -> Segment:
        return Segment.of(self.report.segment)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return self.project.settings.metrics_of(self.report)

    @cached_property
    def watched(self) -> dict[str, Watched]:
        """The metrics that have values, in the report's order."""
        found = {name: self.watch.metrics[name] for name in self.names if name in self.watch.metrics}
        return {name: watched for name, watched in found.items() if self.segment in watched.panel.row_of}

    @cached_property
    def calendar(self) -> Calendar:
        return project_calendar(self.project)

    @cached_property
    def cohorts(self) -> Outlook | None:
        """The cohort model, for a report that shows DAU."""
        if "dau" not in self.watched:
            return None
        return dau_outlook(self.snapshot, self.calendar, self.segment, LONG_HORIZON)

    @property
    def is_long(self) -> bool:
        return self.period.grain in ("week", "month")

    def limited(self, incident: Incident) -> Incident:
        """The incident, with no word of the metrics that this report does not show."""
        return replace(incident, explanation=incident.explanation and incident.explanation.limited_to(self.names))

    def spans(self, name: str) -> Spans:
        watched = self.watched[name]
        mask = watched.replay.mask[watched.panel.row_of[self.segment]]
        panel = watched.panel.select([self.segment])
        return Spans(panel, basis_of(watched.metric), self.calendar.for_metric(name), mask)
