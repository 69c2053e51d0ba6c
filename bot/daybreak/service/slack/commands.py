"""The list of commands, and the way from a request to its answer."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

from daybreak.alerting.feedback import active_mutes, list_incidents
from daybreak.anomalies.incident import Incident
from daybreak.core.errors import InputError
from daybreak.project import Project
from daybreak.render.messages import Block, SlackMessage
from daybreak.render.slack import buttons, escape, fits, section, slack_text
from daybreak.service.manifest import COMMAND
from daybreak.service.slack import answers, edits
from daybreak.service.slack.access import Access
from daybreak.service.slack.arguments import Arguments
from daybreak.service.slack.question import Question, last_run
from daybreak.service.slack.request import Answer, Request
from daybreak.service.slack.today import today
from daybreak.service.status import report_status, status_sections


@dataclass(frozen=True)
class Command:
    answer: Callable[[Question], SlackMessage]
    example: str
    purpose: str
    edits: bool = False


def answer(project: Project, request: Request) -> Answer:
    """A mistake is answered with its fix and an example, and always in private."""
    command = None
    try:
        arguments = Arguments("" if request.button else request.text)
        q = Question(project, request, Access.of(project.config, request), arguments, last_run(project))
        if request.button:
            return Answer(_run(_CLICK, q))
        command = COMMANDS[arguments.choice("command", COMMANDS) if arguments else "digest"]
        return Answer(_run(command, q), arguments.shared)
    except InputError as error:
        example = f"For example: {COMMAND} {command.example}" if command else f"{COMMAND} help lists the commands."
        return Answer(slack_text(str(error), footer="" if request.button else example))


def warm(project: Project, report: str) -> None:
    """Draw a report's digest before anybody asks. That also loads nearly all that the other answers need."""
    nobody = Access({}, {}, is_full=False, may_edit=False)
    with suppress(InputError):
        answers.digest_of(Question(project, Request("", "", "", ""), nobody, Arguments(""), last_run(project)), report)


def _run(command: Command, q: Question) -> SlackMessage:
    if not q.access.reports and not q.access.is_full and command.answer not in (_help, _status):
        raise InputError("No report goes to this conversation, so it sees no data. Ask in a channel that gets one.")
    if command.edits and not q.access.may_edit:
        raise InputError("Only the members listed in slack.editors may mute, mark and note.")
    return command.answer(q)


def _help(q: Question) -> SlackMessage:
    lines = [f"`{COMMAND} {command.example}` {escape(command.purpose)}" for command in COMMANDS.values()]
    metrics = f"Metrics here: {', '.join(q.access.scopes)}." if q.access.scopes else "No report goes to this channel."
    ending = slack_text("Only you see the answer, unless the command ends with the word share.", footer=metrics)
    return SlackMessage(text="Daybreak's commands", blocks=(section("\n".join(lines)), *ending.blocks))


def _incidents(q: Question) -> SlackMessage:
    """One entry for each cause, harmful ones first, as many as fit."""
    q.arguments.finish()
    groups: dict[str, list[Incident]] = {}
    for incident in sorted(list_incidents(q.project), key=lambda i: (not i.harmful, i.id != i.group)):
        if incident.metric in q.access.scopes and incident.scope in q.access.widest(incident.metric):
            groups.setdefault(incident.group, []).append(incident)
    mutes = [mute for mute in active_mutes(q.project) if q.access.sees(mute.metric, mute.segment)]
    count = f"{q.say.count(len(groups), 'incident')} open." if groups else "No incident is open."
    frame = q.reply(count, "\n".join(map(q.say.mute, mutes)))
    shown: list[Block] = []
    for lead, *others in groups.values():
        explanation = lead.explanation and lead.explanation.limited_to(q.access.metrics_in(lead.scope))
        text = f"{q.say.incident(replace(lead, explanation=explanation))} {q.say.companions(others)}"
        if fits([*frame.blocks, *shown, *(more := [section(escape(text.strip())), buttons(lead.id)])]):
            shown += more
    return frame.model_copy(update={"blocks": (frame.blocks[0], *shown, *frame.blocks[1:])})


def _status(q: Question) -> SlackMessage:
    """Failures quote queries and addresses, so only listed members and the owner's channel get them."""
    q.arguments.finish()
    sees_all = q.access.is_full or q.request.channel in q.project.settings.owner.slack
    if not sees_all and not q.access.reports:
        raise InputError("No report goes to this conversation.")
    if sees_all:
        parts = status_sections(q.project, runs=1, with_incidents=q.access.is_full)
    else:
        parts = report_status(q.project, q.access.reports, q.request.channel)
    return slack_text(*("\n• ".join((title, *lines)) for title, lines in parts.items()))


_CLICK = Command(edits.click, "", "", edits=True)
COMMANDS = {
    "digest": Command(answers.digest, "digest", "Today's digest. The word may be left out."),
    "today": Command(today, "today", "Where today is heading, as of the last hourly run."),
    "forecast": Command(answers.forecast, "forecast dau 30d country=US", "Where a metric is heading."),
    "why": Command(answers.why, "why dau yesterday", "What explains a gap. Add: against last-week, or target."),
    "retention": Command(answers.retention, "retention", "The latest retention, and the map of cohorts."),
    "whatif": Command(answers.whatif, "whatif new_users +20%", "A change in new users, retention or a driver."),
    "targets": Command(answers.targets, "targets", "The chance of each target, and what it would take."),
    "report": Command(answers.report, "report weekly", "The digest of a report."),
    "incidents": Command(_incidents, "incidents", "What is open, and what is muted."),
    "mute": Command(edits.mute, "mute revenue 7d", "Hold back a metric's alerts.", edits=True),
    "unmute": Command(edits.unmute, "unmute revenue", "End a mute early.", edits=True),
    "note": Command(
        edits.note, 'note 2027-01-12 "TV campaign"', "Declare an event, on a day or first..last.", edits=True
    ),
    "notes": Command(edits.notes, "notes", "The notes and mutes that touch this channel."),
    "unnote": Command(edits.unnote, "unnote 12", "Remove a note, by its number.", edits=True),
    "status": Command(_status, "status", "Runs, deliveries and next runs."),
    "help": Command(_help, "help", "This list."),
}
