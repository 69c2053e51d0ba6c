"""The commands and buttons that change what later runs do. Each records who made the change."""

from datetime import timedelta
from typing import cast

from daybreak.alerting import feedback
from daybreak.anomalies.incident import MarkKind
from daybreak.core.errors import InputError
from daybreak.core.segment import TOTAL
from daybreak.project import now
from daybreak.render.messages import MUTE, SlackMessage
from daybreak.render.slack import slack_text
from daybreak.service.manifest import COMMAND
from daybreak.service.slack.answers.question import Question
from daybreak.state.marks import Note

_USUAL_MUTE = timedelta(days=7)


def mute(q: Question) -> SlackMessage:
    """A channel that sees only a segment mutes only that segment's reports."""
    if q.reading.days and q.reading.days.first > q.today:
        raise InputError(f"A mute begins at once. Say when it ends, as in: until {q.reading.days.last}.")
    metric, duration = q.metric, q.length(_USUAL_MUTE, q.project.local(now()))
    made = [feedback.mute(q.project, metric, duration, by=q.request.author, segment=s) for s in q.access.widest(metric)]
    return slack_text(*map(q.say.mute, made))


def unmute(q: Question) -> SlackMessage:
    metric = q.metric
    own = [m for m in feedback.active_mutes(q.project) if m.metric == metric and q.access.sees(metric, m.segment)]
    if not own:
        raise InputError(f"{metric} has no mute that can be lifted from this channel.")
    for muted in own:
        feedback.unmute(q.project, metric, by=q.request.author, segment=muted.segment)
    return slack_text(*(f"Alerts for {q.say.series(metric, muted.segment)} are on again." for muted in own))


def note(q: Question) -> SlackMessage:
    """A note moves a metric's forecast in every report, so it covers only metrics that are seen in full."""
    if not q.reading.days:
        raise InputError("Begin with the day, such as 2027-01-12, yesterday or feb 14.")
    first, last = q.reading.days.first, q.reading.days.last
    seen = q.access.metrics_in(TOTAL)
    if not seen:
        raise InputError("A note applies to whole metrics, and this channel sees only segments.")
    metrics = [] if set(seen) == set(q.project.settings.metric_names) else seen
    text, author = q.arguments.rest(), q.request.author
    made = feedback.note(q.project, text, first, last, by=author, metrics=metrics, channel=q.request.channel)
    return slack_text(q.say.note_answer(made.event, author), footer=f"{COMMAND} unnote {made.id} removes it.")


def notes(q: Question) -> SlackMessage:
    """Those that touch what the channel sees, the newest first, after the mutes that do."""
    scopes = q.access.scopes
    mutes = [m for m in feedback.active_mutes(q.project) if any(map(m.segment.overlaps, scopes.get(m.metric, ())))]
    found = [n for n in feedback.list_notes(q.project) if set(n.event.metrics or scopes) & set(scopes)]
    lines = [*map(q.say.mute_notice, mutes), *(_described(q, each) for each in reversed(found))]
    footer = f"{COMMAND} unnote NUMBER removes a note, and {COMMAND} unmute METRIC ends a mute."
    return slack_text("\n".join(lines), footer=footer) if lines else slack_text("There is no note or mute.")


def unnote(q: Question) -> SlackMessage:
    """A channel may remove what it could have made."""
    typed = q.arguments.word("note's number").lstrip("#")
    q.arguments.finish()
    seen, everything = set(q.access.metrics_in(TOTAL)), set(q.project.settings.metric_names)
    for found in feedback.list_notes(q.project):
        moved = everything.intersection(found.event.metrics or everything)
        if str(found.id) == typed and (found.channel == q.request.channel or moved <= seen):
            feedback.remove_note(q.project, found.id, by=q.request.author)
            return slack_text(q.say.note_notice(_described(q, found), q.request.author))
    raise InputError(f"No note '{typed[:60]}' can be removed here. That takes a channel which sees all that it moves.")


def _described(q: Question, found: Note) -> str:
    return feedback.describe_note(q.say, found, q.audience, q.access.scopes)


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
