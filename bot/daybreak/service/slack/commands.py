"""The list of commands, and the way from a request to its answer."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from daybreak.core.errors import InputError
from daybreak.core.segment import Segment
from daybreak.project import Project, now
from daybreak.render.messages import SlackMessage
from daybreak.render.slack import context, cut, escape, fits, section, slack_text
from daybreak.service.manifest import COMMAND
from daybreak.service.slack.access import Access
from daybreak.service.slack.answers import analyses, edits, overviews
from daybreak.service.slack.answers.figures import show
from daybreak.service.slack.answers.question import Question, last_run
from daybreak.service.slack.grammar.arguments import split
from daybreak.service.slack.grammar.parser import Grammar
from daybreak.service.slack.grammar.periods import Periods
from daybreak.service.slack.grammar.reading import Ambiguous, Reading
from daybreak.service.slack.request import ASK, Answer, Request

_MOST_CHOICES = 20


@dataclass(frozen=True)
class Command:
    answer: Callable[[Question], SlackMessage]
    example: str
    purpose: str
    edits: bool = False


def answer(project: Project, request: Request) -> Answer:
    """A mistake is answered with its fix and an example, and always in private."""
    command, shared = None, False
    try:
        access, run = Access.of(project.config, request), last_run(project)
        if request.button:
            return Answer(_run(_CLICK, Question(project, request, access, Reading("click"), run)))
        words, shared = split(request.text)
        shared = shared and not request.member_of  # a direct message may have another person in it
        grammar = Grammar(
            COMMANDS, run.vocabulary(access), Periods(project.local(now()).date(), project.settings.calendar)
        )
        command = COMMANDS.get(words[0].lower()) if words else None
        try:
            reading = grammar.read(words)
        except InputError:
            _check_sees_data(access)
            raise
        q, command = Question(project, request, access, reading, run, shared), COMMANDS[reading.command]
        message = _run(command, q)
        return Answer(_with_reading(message, q) if words else message, shared)
    except Ambiguous as error:
        return Answer(_choices(error, shared))
    except InputError as error:
        example = f"For example: {COMMAND} {command.example}" if command else f"{COMMAND} help lists the commands."
        return Answer(slack_text(str(error), footer="" if request.button else example))


def warm(project: Project, report: str) -> None:
    """Draw a report's digest before anybody asks. That also loads nearly all that the other answers need."""
    nobody = Access({}, {}, is_full=False, may_edit=False)
    with suppress(InputError):
        overviews.digest_of(
            Question(project, Request("", "", "", ""), nobody, Reading("digest"), last_run(project)), report
        )


def _with_reading(message: SlackMessage, q: Question) -> SlackMessage:
    """The segment named is the one answered, which in a segment's channel need not have been typed."""
    reading = q.reading
    is_placed = reading.command in ("show", "why", "forecast")
    segment = q.segment(q.observed(q.metric)) if is_placed else Segment.of(reading.segment)
    heading = context(cut(escape(q.say.read_as(reading, segment)), 500))
    return message.model_copy(update={"blocks": (heading, *message.blocks)})


def _choices(error: Ambiguous, shared: bool) -> SlackMessage:
    offered = [(label, text + " share" * shared) for label, text in error.choices.items()][:_MOST_CHOICES]
    elements = [
        {"type": "button", "action_id": f"{ASK}{n}", "value": text, "text": {"type": "plain_text", "text": label[:75]}}
        for n, (label, text) in enumerate(offered)
    ]
    message = slack_text(str(error))
    while elements and not fits([*message.blocks, *(row := [{"type": "actions", "elements": elements}])]):
        elements.pop()
    return message.model_copy(update={"blocks": (*message.blocks, *row)}) if elements else message


def _check_sees_data(access: Access) -> None:
    if not access.reports and not access.is_full:
        raise InputError("No report goes to this conversation, so it sees no data. Ask in a channel that gets one.")


def _run(command: Command, q: Question) -> SlackMessage:
    if command.answer not in (_help, overviews.status):
        _check_sees_data(q.access)
    if command.edits and q.request.member_of:
        raise InputError("Mute, mark and note in a channel that gets the report. A direct message can only ask.")
    if command.edits and not q.access.may_edit:
        raise InputError("Only the members listed in slack.editors may mute, mark and note.")
    return command.answer(q)


def _help(q: Question) -> SlackMessage:
    lines = [f"`{COMMAND} {command.example}` {escape(command.purpose)}" for command in COMMANDS.values()]
    metrics = f"Metrics here: {', '.join(q.access.scopes)}." if q.access.scopes else "No report goes to this channel."
    ending = slack_text("Only you see the answer, unless the command ends with the word share.", footer=metrics)
    return SlackMessage(text="Daybreak's commands", blocks=(section("\n".join(lines)), *ending.blocks))


_CLICK = Command(edits.click, "", "", edits=True)
COMMANDS = {
    "digest": Command(overviews.digest, "digest", "Today's digest. The word may be left out."),
    "today": Command(overviews.today, "today", "Where today is heading, as of the last hourly run."),
    "show": Command(show, "revenue last week by country vs last year", "A metric's value and chart."),
    "forecast": Command(analyses.forecast, "forecast revenue next month", "Where a metric is heading."),
    "why": Command(analyses.why, "why dau yesterday", "What explains a gap. Add: against last-week, or target."),
    "retention": Command(analyses.retention, "retention", "The latest retention, and the map of cohorts."),
    "whatif": Command(analyses.whatif, "whatif new_users +20%", "A change in new users, retention or a driver."),
    "targets": Command(analyses.targets, "targets", "The chance of each target, and what it would take."),
    "report": Command(overviews.report, "report weekly", "The digest of a report."),
    "incidents": Command(overviews.incidents, "incidents", "What is open, and what is muted."),
    "mute": Command(edits.mute, "mute revenue 7d", "Hold back a metric's alerts.", edits=True),
    "unmute": Command(edits.unmute, "unmute revenue", "End a mute early.", edits=True),
    "note": Command(
        edits.note, 'note 2027-01-12 "TV campaign"', "Declare an event, on a day or first..last.", edits=True
    ),
    "notes": Command(edits.notes, "notes", "The notes and mutes that touch this channel."),
    "unnote": Command(edits.unnote, "unnote 12", "Remove a note, by its number.", edits=True),
    "status": Command(overviews.status, "status", "Runs, deliveries and next runs."),
    "help": Command(_help, "help", "This list."),
}
