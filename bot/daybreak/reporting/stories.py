"""The period's incidents, grouped by cause."""

from collections.abc import Sequence

from daybreak.anomalies.incident import Change, Incident
from daybreak.brief.figures import Point
from daybreak.brief.model import Story
from daybreak.growth.attribution import split_residual
from daybreak.growth.findings import ResidualSplit
from daybreak.reporting.readings import band_of, judged_points
from daybreak.reporting.view import View


def stories(view: View, changes: Sequence[Change]) -> tuple[Story, ...]:
    """Those of the period, and those that came and went since the last report, such as over a weekend."""
    wanted = {i.id for i in view.watch.incidents_in(view.period.start, view.period.end, view.names, view.segment)}
    wanted |= {change.incident.id for change in changes if change.incident}
    groups: dict[str, list[Incident]] = {}
    for incident in sorted(view.watch.incidents, key=lambda incident: incident.id != incident.group):
        if incident.id in wanted and incident.metric in view.watched:
            groups.setdefault(incident.group, []).append(view.limited(incident))
    return tuple(sorted((_story(view, tuple(group)) for group in groups.values()), key=_urgency))


def _story(view: View, incidents: tuple[Incident, ...]) -> Story:
    lead = incidents[0]
    watched = view.watched[lead.metric]
    before = judged_points(watched, lead.segment, lead.start) if lead.segment in watched.panel.row_of else ()
    during = tuple(
        Point(at=r.date, value=r.value, band=band_of(r), mark="alert" if r.date <= lead.last_abnormal else None)
        for r in lead.readings
    )
    muted = all(map(view.watch.is_muted, incidents))
    return Story(incidents=incidents, points=before + during, muted=muted, split=_split(view, lead))


def _split(view: View, incident: Incident) -> ResidualSplit | None:
    expected = incident.headline.expected
    if incident.metric != "dau" or incident.segment != view.segment or expected is None or not view.cohorts:
        return None
    return split_residual(view.cohorts, incident.headline.date.date(), expected)


def _urgency(story: Story) -> tuple[bool, bool, bool, float]:
    is_open = any(incident.state == "open" for incident in story.incidents)
    is_harmful = any(incident.harmful for incident in story.incidents)
    return not is_open, story.muted, not is_harmful, -abs(story.incidents[0].headline.change or 0)
