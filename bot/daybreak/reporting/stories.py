"""The period's incidents, grouped by cause."""

from collections.abc import Mapping, Sequence
from datetime import timedelta

from daybreak.anomalies.causes import top_first
from daybreak.anomalies.incident import Change, Incident
from daybreak.brief.figures import Point
from daybreak.brief.model import Story
from daybreak.core.metric import Metric
from daybreak.core.period import Period
from daybreak.growth.attribution import split_residual
from daybreak.growth.findings import ResidualSplit
from daybreak.reporting.readings import band_of, judged_points
from daybreak.reporting.view import View
from daybreak.warehouse.metrics import metrics_of


def stories(view: View, changes: Sequence[Change]) -> tuple[Story, ...]:
    """Those of the period, and those that came and went since the last report, such as over a weekend."""
    wanted = {incident.id for incident in view.evaluation.incidents if _was_open_in_period(view, incident)}
    wanted |= {change.incident.id for change in changes if change.incident}
    groups: dict[str, list[Incident]] = {}
    for incident in sorted(view.evaluation.incidents, key=lambda incident: incident.id != incident.group):
        if incident.id in wanted and incident.metric in view.scored:
            groups.setdefault(incident.group, []).append(view.limited(incident))
    metrics = metrics_of(view.project.settings)
    found = (_story(view, _in_order(group, metrics)) for group in groups.values())
    return tuple(sorted(found, key=lambda story: _urgency(story, metrics)))


def _in_order(group: Sequence[Incident], metrics: Mapping[str, Metric]) -> tuple[Incident, ...]:
    """The top of the tree leads while it is open, even if a metric below it alerted first."""
    return tuple(sorted(top_first(group, metrics), key=lambda incident: incident.state != "open"))


def _was_open_in_period(view: View, incident: Incident) -> bool:
    if incident.scope != view.segment or incident.metric not in view.scored or incident.state == "corrected":
        return False
    lag = timedelta(days=view.scored[incident.metric].metric.lag_days)
    return incident.start + lag < view.period.end and (
        not incident.closed or incident.closed + lag >= view.period.start
    )


def _story(view: View, incidents: tuple[Incident, ...]) -> Story:
    lead = incidents[0]
    scored = view.scored[lead.metric]
    before = judged_points(scored, lead.segment, lead.start) if lead.segment in scored.series.panel.row_of else ()
    during = tuple(
        Point(at=r.date, value=r.value, band=band_of(r), mark="alert" if r.date <= lead.last_abnormal else None)
        for r in lead.readings
    )
    muted = all(map(view.evaluation.is_muted, incidents))
    return Story(
        incidents=incidents,
        points=before + during,
        muted=muted,
        is_news=any(_is_news(view, i) for i in incidents),
        split=_split(view, lead),
    )


def _is_news(view: View, incident: Incident) -> bool:
    """Whether the report's own period has a value that is abnormal, or still outside its band on the same side."""
    seen, edge = incident.latest, incident.latest.hi_95 if incident.sign > 0 else incident.latest.lo_95
    is_outside = seen.value is not None and edge is not None and incident.sign * (seen.value - edge) > 0
    latest = Period.starting(seen.date if is_outside else max(incident.last_abnormal, incident.opened), incident.grain)
    return bool(latest.end + view.scored[incident.metric].metric.lag > view.period.start)


def _split(view: View, incident: Incident) -> ResidualSplit | None:
    expected = incident.headline.expected
    if (
        incident.metric != "dau"
        or incident.segment != view.segment
        or incident.headline.gap is None
        or expected is None
        or not view.cohorts
    ):
        return None
    return split_residual(view.cohorts, incident.headline.date.date(), expected)


def _urgency(story: Story, metrics: Mapping[str, Metric]) -> tuple[bool, bool, bool, float, float]:
    """Among stories of one kind, the costliest comes first. Costs in other units than money cannot be compared."""
    is_open = any(incident.state == "open" for incident in story.incidents)
    is_harmful = any(incident.harmful for incident in story.incidents)
    costs = filter(None, (incident.cost for incident in story.incidents))
    money = max((abs(cost.amount) for cost in costs if metrics[cost.metric].unit == "currency"), default=0)
    return (
        not is_open,
        story.muted or not story.is_news,
        not is_harmful,
        -money,
        -abs(story.incidents[0].headline.change or 0),
    )
