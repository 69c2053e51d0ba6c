"""Which series a config watches, and how often each may raise a false alarm."""

from collections.abc import Collection

from daybreak.anomalies.incident import Incident
from daybreak.config.project import Config
from daybreak.core.segment import TOTAL, Segment
from daybreak.warehouse.metrics import metrics_of


def scopes_of(config: Config, name: str) -> list[Segment]:
    """The total, and each segment to which a report on this metric is limited."""
    reports = [report for report in config.reports.values() if name in config.settings.metrics_of(report)]
    return list(dict.fromkeys([TOTAL, *(Segment.of(report.segment) for report in reports)]))


def false_alarm_rate(config: Config, name: str, sensitivity: float | None = None) -> float:
    """False incidents a year for one scope of a metric: its even share of the project's."""
    spare = config.settings.spare_retention  # these take the place of others
    alerting = sum(metric.alerts for metric in metrics_of(config.settings).values() if metric.name not in spare)
    return (sensitivity or config.settings.alerts.sensitivity) / max(alerting, 1) / len(scopes_of(config, name))


def still_watched(config: Config, incidents: Collection[Incident]) -> list[Incident]:
    """Those that the config still asks about. The others lie dormant, and go on if their metric or report returns."""
    scopes = {name: scopes_of(config, name) for name, metric in metrics_of(config.settings).items() if metric.alerts}
    return [incident for incident in incidents if incident.scope in scopes.get(incident.metric, ())]
