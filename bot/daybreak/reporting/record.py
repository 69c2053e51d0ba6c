"""Keeps each live run's forecasts, so that reports can say how they turned out."""

from daybreak.alerting.watch import Watch
from daybreak.core.segment import TOTAL, Segment
from daybreak.project import Project
from daybreak.state.forecasts import add_forecast

_STEPS_KEPT = 14


def issue_forecasts(project: Project, watch: Watch) -> None:
    """Store the forecast of each metric's total, and of each segment that has a report."""
    segments = {TOTAL, *(Segment.of(report.segment) for report in project.config.reports.values())}
    with project.state.begin() as connection:
        for watched in watch.metrics.values():
            for segment in segments & watched.panel.row_of.keys():
                ahead = watched.replay.ahead.table(segment).head(_STEPS_KEPT)
                add_forecast(connection, watched.metric, segment, ahead)
