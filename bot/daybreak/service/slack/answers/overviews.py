"""The commands that tell how things stand: a report's digest, today so far, the incidents and the runs."""

from daybreak.alerting.feedback import active_mutes, list_incidents
from daybreak.alerting.ledger import preview
from daybreak.anomalies.incident import Incident
from daybreak.catalog.metrics import metrics_of
from daybreak.core.errors import InputError
from daybreak.core.segment import Segment
from daybreak.dataset.audience import Audience
from daybreak.dataset.project import project_dataset
from daybreak.dataset.snapshot import stored_snapshot
from daybreak.render.messages import Block, SlackMessage
from daybreak.render.slack import buttons, context, escape, fits, section, slack_digest, slack_text
from daybreak.render.templating import Words
from daybreak.reporting.compose import compose
from daybreak.reporting.today import heading, silences
from daybreak.service.slack.answers.figures import Span
from daybreak.service.slack.answers.question import Question
from daybreak.service.status import report_status, status_sections


def digest(q: Question) -> SlackMessage:
    """The report that comes closest to a daily brief of everything, with this channel's own first."""
    ranks = {
        name: (q.request.channel not in r.slack, bool(r.event), r.period != "day", r.alerts_only, len(r.segment))
        for name, r in q.access.reports.items()
    }
    if not ranks:
        raise InputError("This project has no reports yet.")
    return digest_of(q, min(ranks, key=ranks.__getitem__))


def report(q: Question) -> SlackMessage:
    name = q.arguments.choice("report", q.access.reports)
    q.arguments.finish()
    return digest_of(q, name)


def digest_of(q: Question, name: str) -> SlackMessage:
    digests = q.last_run.digests()
    if name not in digests:
        digests[name] = _draw_digest(q, name)
    return digests[name]


def _draw_digest(q: Question, name: str) -> SlackMessage:
    report = q.project.config.reports[name]
    project = q.project.for_period(report.period)
    metrics, style = project.settings.metrics_of(report), project.settings.style
    dataset = project_dataset(
        project, q.last_run.stored(metrics, report.period), Audience.of_report(project.config, name)
    )
    metrics = project.settings.metrics_of(report, dataset.retention_grain)
    period = dataset.calendar.last_complete(dataset.end, report.period)
    brief = compose(project, name, period, preview(project, dataset, metrics), changes=())
    message, *rest = slack_digest(brief, style)
    # An answer has no thread, so a long one points to the full report as a webhook's digest does.
    *body, small_print = (slack_digest(brief, style, webhook=True)[0] if rest else message).blocks
    footer = small_print | {
        "elements": [*small_print["elements"], *context(escape(q.freshness(snapshot=dataset)))["elements"]]
    }
    return message.model_copy(update={"blocks": (*body, footer)})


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
        lines.append(f"🔴 {say.incident(q.access.limited(lead))}")
    ahead = [heading(dataset, name, scope, incidents, q.today) for name, scope in seen if name in dataset.metrics]
    lines += [say.day_so_far(each) for each in ahead if each] or [say.no_heading()]
    return slack_text("\n".join(lines), footer=q.freshness(snapshot=snapshot))


def incidents(q: Question) -> SlackMessage:
    """One entry for each cause, harmful ones first, as many as fit."""
    groups: dict[str, list[Incident]] = {}
    span = q.reading.days and Span.of(q.reading.days)
    found = list_incidents(q.project, since=span.start if span else None)
    asked = [i for i in found if q.reading.is_about(i.metric, i.segment) and (not span or i.start < span.end)]
    for incident in sorted(asked, key=lambda i: (not i.harmful, i.id != i.group)):
        if incident.metric in q.access.scopes and incident.scope in q.access.widest(incident.metric):
            groups.setdefault(incident.group, []).append(incident)
    mutes = [mute for mute in active_mutes(q.project) if q.access.sees(mute.metric, mute.segment)]
    count = f"{q.say.count(len(groups), 'incident')} open." if groups else "No incident is open."
    count = f"{q.say.count(len(groups), 'incident')} in that time." if span else count
    frame = q.reply(count, "\n".join(map(q.say.mute, mutes)))
    shown: list[Block] = []
    for lead, *others in groups.values():
        text = f"{q.say.incident(q.access.limited(lead))} {q.say.companions(others)}"
        more = [section(escape(text.strip())), *([buttons(lead.id)] if lead.state == "open" else [])]
        if fits([*frame.blocks, *shown, *more]):
            shown += more
    return frame.model_copy(update={"blocks": (frame.blocks[0], *shown, *frame.blocks[1:])})


def status(q: Question) -> SlackMessage:
    """Failures quote queries and addresses, so only listed members and the owner's channel get them."""
    sees_all = q.access.is_full or q.request.channel in q.project.settings.owner.slack
    if not sees_all and not q.access.reports:
        raise InputError("No report goes to this conversation.")
    if sees_all:
        parts = status_sections(q.project, runs=1, with_incidents=q.access.is_full)
    else:
        parts = report_status(q.project, q.access.reports, q.request.channel)
    return slack_text(*("\n• ".join((title, *lines)) for title, lines in parts.items()))
