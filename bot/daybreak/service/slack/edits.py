"""The commands and buttons that change what later runs do. Each records who made the change."""

from datetime import timedelta
from typing import cast

from daybreak.alerting import feedback
from daybreak.anomalies.incident import MarkKind
from daybreak.core.errors import InputError
from daybreak.core.segment import TOTAL
from daybreak.render.messages import MUTE, SlackMessage
from daybreak.render.slack import slack_text
from daybreak.service.slack.question import Question

_USUAL_MUTE = timedelta(days=7)


def mute(q: Question) -> SlackMessage:
    """A channel that sees only a segment mutes only that segment's reports."""
    metric, duration = q.arguments.choice("metric", q.access.scopes), q.arguments.duration(_USUAL_MUTE)
    q.arguments.finish()
    made = [feedback.mute(q.project, metric, duration, by=q.request.author, segment=s) for s in q.access.widest(metric)]
    return slack_text(*map(q.say.mute, made))


def unmute(q: Question) -> SlackMessage:
    metric = q.arguments.choice("metric", q.access.scopes)
    q.arguments.finish()
    own = [m for m in feedback.active_mutes(q.project) if m.metric == metric and q.access.sees(metric, m.segment)]
    if not own:
        raise InputError(f"{metric} has no mute that can be lifted from this channel.")
    for muted in own:
        feedback.unmute(q.project, metric, by=q.request.author, segment=muted.segment)
    return slack_text(*(f"Alerts for {q.say.series(metric, muted.segment)} are on again." for muted in own))


def note(q: Question) -> SlackMessage:
    """A note moves a metric's forecast in every report, so it covers only metrics that are seen in full."""
    first, last = q.arguments.days(q.today)
    seen = q.access.metrics_in(TOTAL)
    if not seen:
        raise InputError("A note applies to whole metrics, and this channel sees only segments.")
    metrics = [] if set(seen) == set(q.project.settings.metric_names) else seen
    event = feedback.note(q.project, q.arguments.rest(), first, last, by=q.request.author, metrics=metrics)
    return slack_text(q.say.note_answer(event, q.request.author))


def click(q: Question) -> SlackMessage:
    incident = feedback.find_incident(q.project, q.request.text)
    if not q.access.sees(incident.metric, incident.scope):
        raise InputError("That alert is about a metric which no report to this channel shows.")
    seen = q.access.metrics_in(incident.scope)
    if q.request.button == MUTE:
        group = [i for i in feedback.list_incidents(q.project) if i.group == incident.group and i.metric in seen]
        metrics = dict.fromkeys(i.metric for i in (incident, *group))
        made = [feedback.mute(q.project, m, _USUAL_MUTE, by=q.request.author, segment=incident.scope) for m in metrics]
        return slack_text(*map(q.say.mute, made))
    marked = feedback.mark(q.project, incident.id, cast(MarkKind, q.request.button), by=q.request.author, metrics=seen)
    return slack_text(*map(q.say.mark_answer, marked))
