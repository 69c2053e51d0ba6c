"""`/daybreak today`."""

from dataclasses import replace

from daybreak.alerting.feedback import list_incidents
from daybreak.core.errors import InputError
from daybreak.core.segment import Segment
from daybreak.dataset.project import project_dataset
from daybreak.dataset.snapshot import stored_snapshot
from daybreak.render.messages import SlackMessage
from daybreak.render.slack import slack_text
from daybreak.render.templating import Words
from daybreak.reporting.today import heading, silences
from daybreak.service.slack.question import Question
from daybreak.warehouse.metrics import metrics_of


def today(q: Question) -> SlackMessage:
    """From the last hourly run, for each metric and segment that one watches and this conversation sees."""
    project = q.project.for_period("hour")
    settings, reports = project.settings, [r for r in project.config.reports.values() if r.period == "hour"]
    watched = dict.fromkeys((name, Segment.of(r.segment)) for r in reports for name in settings.metrics_of(r))
    seen = [
        (name, scope) for name, scope in watched if q.access.sees(name, scope) and settings.grain_of(name) == "hour"
    ]
    names = list(dict.fromkeys(name for name, _ in seen))
    if not (snapshot := stored_snapshot(project, names)):
        raise InputError(
            'Today\'s figures come from a report with period = "hour", and none has run for these metrics.'
        )
    dataset, say = project_dataset(project, snapshot, q.audience), Words(settings.style, metrics_of(settings))
    incidents = [i for i in list_incidents(project) if i.grain == "hour" and (i.metric, i.scope) in seen]
    lines = [f"⏳ {say.silence(each)}" for each in silences(dataset, settings, names) if not each.outcome]
    for lead in {i.group: i for i in reversed(incidents) if i.harmful}.values():
        explanation = lead.explanation and lead.explanation.limited_to(q.access.metrics_in(lead.scope))
        lines.append(f"🔴 {say.incident(replace(lead, explanation=explanation))}")
    ahead = [heading(dataset, name, scope, incidents, q.today) for name, scope in seen if name in dataset.metrics]
    lines += [say.day_so_far(each) for each in ahead if each] or [say.no_heading()]
    return slack_text("\n".join(lines), footer=q.freshness(snapshot=snapshot))
