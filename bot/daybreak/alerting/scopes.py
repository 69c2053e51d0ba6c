"""Which series a config watches, and how often each may raise a false alarm."""

from collections.abc import Collection
from functools import cache

from daybreak.anomalies.incident import Incident
from daybreak.catalog.metrics import metrics_of
from daybreak.config.project import Config
from daybreak.config.report import ReportSettings
from daybreak.core.segment import TOTAL, Segment


def scopes_of(config: Config, name: str) -> list[Segment]:
    """The total, and each segment to which a report on this metric is limited."""
    limited = [report for report in config.reports.values() if report.segment and _is_on(report, config, name)]
    return list(dict.fromkeys([TOTAL, *(Segment.of(report.segment) for report in limited)]))


def false_alarm_rates(config: Config, names: Collection[str], sensitivity: float | None = None) -> dict[str, float]:
    """False incidents a year for one scope of each metric: its even share of the project's.

    The log's hourly series divide a rate of their own, so that an hourly report changes nothing for the daily ones.
    """
    settings, metrics = config.settings, metrics_of(config.settings)
    spare = settings.spare_retention  # these take the place of others
    alerting = [metric for metric in metrics.values() if metric.alerts and metric.name not in spare]
    hourly, daily = sum(metric.by_hour for metric in alerting), sum(not metric.entries_of for metric in alerting)
    rivals = {name: hourly if name in metrics and metrics[name].by_hour else daily for name in names}
    rate = sensitivity or settings.alerts.sensitivity
    return {name: rate / max(count, 1) / len(scopes_of(config, name)) for name, count in rivals.items()}


def still_watched(config: Config, incidents: Collection[Incident]) -> list[Incident]:
    """Those that the config still asks about. The others lie dormant, and go on if their metric or report returns."""
    views = {is_hourly: config.by_hour(is_hourly) for is_hourly in {i.grain == "hour" for i in incidents}}
    alerting = {key: {m.name for m in metrics_of(view.settings).values() if m.alerts} for key, view in views.items()}

    @cache
    def scopes(name: str, is_hourly: bool) -> list[Segment]:
        view = views[is_hourly]
        is_unread = is_hourly and view.settings.has_hourly_form(name)
        is_unread = is_unread and not any(_is_on(report, view, name) for report in view.reports.values())
        return [] if is_unread or name not in alerting[is_hourly] else scopes_of(view, name)

    return [i for i in incidents if i.scope in scopes(i.metric, i.grain == "hour")]


def _is_on(report: ReportSettings, config: Config, name: str) -> bool:
    return name in config.settings.metrics_of(report) and config.settings.is_own_grain(name, report.period)
