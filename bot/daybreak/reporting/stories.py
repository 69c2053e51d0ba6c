"""The period's incidents, grouped by cause."""

from collections.abc import Collection, Mapping, Sequence
from datetime import timedelta

from daybreak.anomalies.causes import top_first
from daybreak.anomalies.incident import Change, Incident
from daybreak.brief.figures import Point
from daybreak.brief.model import Story
from daybreak.catalog.metrics import metrics_of
from daybreak.core.metric import Metric
from daybreak.core.period import Period
from daybreak.growth.attribution import split_residual
from daybreak.growth.findings import ResidualSplit
from daybreak.reporting.readings import band_of, judged_points
from daybreak.reporting.today import counted_in
from daybreak.reporting.view import View


def stories(view: View, changes: Sequence[Change]) -> tuple[Story, ...]:
    """Those of the period, and those that came and went since the last report, such as over a weekend."""
    wanted = {incident.id for incident in view.evaluation.incidents if _was_open_in_period(view, incident)}
    wanted |= {change.incident.id for change in changes if change.incident}
    groups: dict[str, list[Incident]] = {}
    for incident in sorted(view.evaluation.incidents, key=lambda incident: incident.id != incident.group):
        if incident.id in wanted and incident.metric in view.scored:
            groups.setdefault(incident.group, []).append(incident.limited_to(view.names))
    metrics = metrics_of(view.project.settings)
    groups |= _told_only_by_the_hour(view, groups)
    found = (_story(view, _in_order(group, metrics), changes) for group in groups.values())
    return tuple(sorted(found, key=lambda story: _urgency(story, metrics)))


def _told_only_by_the_hour(view: View, groups: Collection[str]) -> dict[str, list[Incident]]:
    """A day is not calm if some of its hours were in an incident, even though its total shows none."""
    found: dict[str, list[Incident]] = {}
    for incident in view.evaluation.other_grain if view.period.grain == "day" else ():
        if incident.harmful and incident.group not in groups and _was_open_in_period(view, incident):
            found.setdefault(incident.group, []).append(incident.limited_to(view.names))
    return found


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


def _story(view: View, incidents: tuple[Incident, ...], changes: Sequence[Change]) -> Story:
    lead = incidents[0]
    scored = view.scored[lead.metric]
    is_scored = lead.grain == scored.metric.grain and lead.segment in scored.series.panel.row_of
    before = judged_points(scored, lead.segment, lead.start) if is_scored else ()
    by_hour = [
        i.onset for i in view.evaluation.other_grain if i.group == lead.group and i.grain == "hour" != lead.grain
    ]
    moved = (name for incident in incidents if incident.state == "open" for name in counted_in(incident))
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
        split=_split(view, lead) if is_scored else None,
        heading=next((view.headings[name] for name in moved if name in view.headings), None),
        seen_by_hour=min(by_hour, default=None),
        mentions=_mentions(view, incidents, changes),
    )


def _mentions(view: View, incidents: Sequence[Incident], changes: Sequence[Change]) -> tuple[str, ...]:
    """An owner is mentioned when a story first harms one of their metrics, and again only when it gets worse."""
    metrics = metrics_of(view.project.settings)
    opened, escalated = (
        {c.incident.id for c in changes if c.incident and c.kind == k} for k in ("opened", "escalated")
    )
    group = (i for i in (*view.evaluation.incidents, *view.evaluation.other_grain) if i.group == incidents[0].group)
    told = {metrics[i.metric].owner for i in group if i.harmful and not i.held and i.id not in opened}
    harmed = [(i.id, metrics[i.metric].owner) for i in incidents if i.harmful and i.state == "open"]
    owners = (owner for key, owner in harmed if key in escalated or (key in opened and owner not in told))
    return tuple(dict.fromkeys(filter(None, owners)))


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
