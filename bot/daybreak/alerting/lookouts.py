"""Sets a configured metric up for judging: its series, replay, scopes and share of the false-alarm budget."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from daybreak.anomalies.incident import Incident
from daybreak.anomalies.monitor import Monitor
from daybreak.anomalies.scores import LEADS, Scores
from daybreak.anomalies.shortfall import Shortfall
from daybreak.core.arrays import Flags
from daybreak.core.calendar import Calendar
from daybreak.core.errors import InputError
from daybreak.core.metric import Metric
from daybreak.core.observed import Observed
from daybreak.core.panel import Panel
from daybreak.core.rollup import narrow
from daybreak.core.segment import TOTAL, Segment
from daybreak.forecast.engine import replay
from daybreak.project import Project
from daybreak.warehouse.metrics import metrics_of

OUTLOOK_DAYS = 90


def scopes_of(project: Project, name: str) -> list[Segment]:
    """The total, and each segment to which a report on this metric is limited."""
    reports = [report for report in project.config.reports.values() if name in project.settings.metrics_of(report)]
    return list(dict.fromkeys([TOTAL, *(Segment.of(report.segment) for report in reports)]))


def budget_of(project: Project, name: str, sensitivity: float | None = None) -> float:
    """False incidents a year for one scope of a metric."""
    alerting = sum(metric.alerts for metric in metrics_of(project.settings).values())
    return (sensitivity or project.settings.alerts.sensitivity) / max(alerting, 1) / len(scopes_of(project, name))


def watched_panel(observed: Observed, scopes: Iterable[Segment] = ()) -> Panel:
    """The total, the watched segments, and any scope that is deeper than those."""
    panels = [observed.total, observed.segments]
    for scope in scopes:
        if scope != TOTAL and scope not in observed.segments.row_of:
            try:
                panels.append(replace(narrow(observed, scope).total, segments=(scope,)))
            except InputError:  # The report that asks for it says so.
                continue
    panels = [panel for panel in panels if panel.segments]

    parts = ("values",) if observed.total.denominators is None else ("values", "numerators", "denominators")
    stacked: dict[str, Any] = {name: np.vstack([getattr(panel, name) for panel in panels]) for name in parts}
    return replace(observed.total, segments=tuple(s for panel in panels for s in panel.segments), **stacked)


def without_clock_changes(panel: Panel, zone: str) -> Panel:
    """The hour that the clocks skip and the one that they repeat are no ordinary hours, so they count as missing."""
    if panel.grain != "hour":
        return panel
    is_odd = panel.dates.tz_localize(zone, ambiguous="NaT", nonexistent="NaT").isna()
    return replace(panel, values=np.where(is_odd, np.nan, panel.values))


def score(panel: Panel, calendar: Calendar, incidents: Sequence[Incident], shortfall: Shortfall) -> Scores:
    horizon = OUTLOOK_DAYS * (24 if panel.grain == "hour" else 1)
    return Scores(replay(shortfall.lift(panel), calendar, horizon, _mask(panel, incidents), leads=LEADS), shortfall)


def lookout_for(metric: Metric, scores: Scores, scope: Segment, budget: float) -> Monitor:
    segments = scores.panel.segments
    inside = [row for row, segment in enumerate(segments) if segment != scope and segment.is_within(scope)]
    own = metric if scope == TOTAL else replace(metric, alert_below=None, alert_above=None)
    return Monitor(own, scores, [scores.panel.row_of[scope], *inside], budget)


def _mask(panel: Panel, incidents: Sequence[Incident]) -> Flags:
    """The dates of marked incidents. One that expired or was accepted is the new level, and is learnt."""
    mask = np.zeros(panel.values.shape, bool)
    for incident in incidents:
        if incident.mark and incident.state in ("open", "recovered"):
            last = incident.last_abnormal if incident.closed else panel.dates[-1]
            rows = [segment.overlaps(incident.focus) for segment in panel.segments]
            mask |= np.outer(rows, (panel.dates >= incident.start) & (panel.dates <= last))
    return mask
