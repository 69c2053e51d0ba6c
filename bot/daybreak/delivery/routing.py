"""Decides who gets which message: reports and other people's feedback for readers, and failures for the owner."""

import hashlib
import logging
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

from sqlalchemy import Connection

from daybreak.anomalies.incident import Change, Incident, by_message
from daybreak.config.project import Config
from daybreak.config.settings import Settings
from daybreak.core.secrets import redact
from daybreak.delivery.channels import channels_by_recipient
from daybreak.delivery.channels.base import Channel
from daybreak.project import Project, now
from daybreak.state.announcements import Announcement, announced_to
from daybreak.state.outbox import Draft, Payload, enqueue, messages_of

if TYPE_CHECKING:
    from daybreak.brief.model import Brief
    from daybreak.core.observed import Silence

log = logging.getLogger(__name__)

NOTICE = "(owner)"
"""The job that notices belong to."""
_NO_PERIOD = "(feedback)"  # sorts before every period, so it is never taken for a report's latest


@dataclass
class Routing:
    drafts: list[Draft] = field(default_factory=list)
    announcements: list[Announcement] = field(default_factory=list)
    replaced: list[str] = field(default_factory=list)
    """The keys of the unsent messages whose place a forced run's drafts take."""
    holds_back: bool = False
    """Whether it is the report's quiet hours, so that a later run must be offered the same news."""

    def add(self, recipient: str, payloads: Sequence[Payload], thread: str | None = None) -> str:
        """Draft a message and the replies to it. Returns the message's key."""
        first = Draft(recipient, payloads[0], thread)
        self.drafts += [first, *(Draft(recipient, reply, first.key) for reply in payloads[1:])]
        return first.key


def route(
    project: Project,
    brief: "Brief",
    pdf: Callable[[], bytes | None],
    claim: str,
    *,
    openings: Sequence[Change],
    unread: Collection[str],
    live: bool,
    force: bool,
) -> Routing:
    """Each recipient gets the period's digest once, unless `force`, and from a live run any news that they lack.

    `pdf` is called only if somebody is to get it. `openings` are those of the incidents that are still open, which are
    news to a recipient who was added since. `unread` names the metrics whose source failed.
    """
    report = project.config.report(brief.report)
    recipients = channels_by_recipient(report)
    with project.state.connect() as connection:
        earlier = messages_of(connection, brief.report, claim)
        routing = Routing(replaced=[message.key for message in earlier if force and message.is_withdrawable])
        told = [a for a in announced_to(connection, recipients) if a.carrier not in routing.replaced]
    # A backdated run's changes come from a replay, so they show in its digest and are never announced.
    sends_digest = force or not report.alerts_only or (not live and bool(brief.changes or brief.late or unread))
    served = {message.recipient for message in earlier if not force}
    recent = {change.id for change in brief.changes}
    changes = [*(change for change in openings if change.id not in recent), *brief.changes]
    # These subjects make late data, and a failing metric, news once a day.
    problems = [
        f"{late.metric} late after {late.through}" + f", day {late.days}" * bool(late.days) for late in brief.delays
    ]
    problems += [f"{metric} failed on {brief.period.last_day}" for metric in unread]
    silences, zone = brief.silences, project.settings.timezone
    if live and not force and report.is_quiet_at(now(), zone):
        routing.holds_back, sends_digest = True, False
        changes, problems, silences = _urgent(changes, brief), [], ()

    def was_held(silence: "Silence") -> bool:
        return report.is_quiet_at(silence.last_seen.replace(tzinfo=ZoneInfo(zone)), zone)

    @cache
    def digest_for(channel: type[Channel]) -> list[Payload]:
        return channel(project.settings).format_digest(brief, pdf)

    def announce(recipient: str, channel: type[Channel], digest: str | None) -> None:
        """The message that first tells of an incident starts its thread, and later changes reply there."""
        heard = {a.subject for a in told if a.recipient == recipient}
        threads = {a.incident: a.message for a in told if a.recipient == recipient and a.incident}
        news = [change for change in changes if subject_of(change) not in heard]
        if channel.pages:
            news, heard = _worth_a_page(news, brief, threads), heard | set(problems)
        for subject in (subject for subject in problems if subject not in heard):  # only a digest tells of these
            digest = digest or routing.add(recipient, digest_for(channel))
            routing.announcements.append(Announcement(recipient, subject, None, digest, digest))
        notices = {a.subject: a.message for a in told if a.recipient == recipient}
        for silence in () if channel.pages else silences:
            began = _silence_subject(silence)
            subject = f"{began} ended" if silence.outcome else began
            if subject not in heard and (not silence.outcome or began in heard or was_held(silence)):
                thread = notices.get(began) if channel.has_threads else None
                notice = channel(project.settings).format_notice(_silence_text(project, brief, silence))
                key = digest if digest and not thread else routing.add(recipient, [notice], thread)
                routing.announcements.append(Announcement(recipient, subject, None, thread or key, key))
                notices[subject] = thread or key
            for incident in (c.incident for c in changes if c.incident and subject in notices):
                if silence.outcome == "outage" and _is_during(incident, silence):
                    threads.setdefault(incident.group, notices[subject])
        for together in by_message(news):
            group = together[0].incident.group if together[0].incident else None
            thread = threads.get(group) if group and channel.has_threads else None
            is_in_digest = digest and not thread and (not channel.has_threads or together[0].kind == "opened")
            if not is_in_digest and (alert := channel(project.settings).format_alert(brief, together)):
                key = routing.add(recipient, [alert], thread or digest)
                thread = thread or digest or key
            else:
                thread = key = digest = digest or routing.add(recipient, digest_for(channel))
            if group:
                threads[group] = thread
            routing.announcements += [Announcement(recipient, subject_of(c), group, thread, key) for c in together]

    for recipient, channel in recipients.items():
        is_due = sends_digest and recipient not in served and not channel.pages
        digest = routing.add(recipient, digest_for(channel)) if is_due else None
        if live:
            announce(recipient, channel, digest)
    return routing


def _worth_a_page(changes: Sequence[Change], brief: "Brief", paged: Collection[str]) -> list[Change]:
    """The news of a story that has a harmful incident open, and the end of the last of those."""
    ongoing = {i.group for story in brief.stories for i in story.incidents if i.harmful and i.state == "open"}

    def is_worth(change: Change) -> bool:
        if not (incident := change.incident) or not incident.harmful:
            return False
        if incident.state == "open":
            return incident.group in ongoing and change.kind in ("opened", "escalated")
        return incident.group not in ongoing and incident.group in paged

    return list(filter(is_worth, changes))


def tell_owner(connection: Connection, settings: Settings, headline: str, cause: str, advice: str = "") -> None:
    """Queue a notice. The same headline and cause are told once a day, however many runs or replicas meet them."""
    paragraphs, drafts = notice_text(settings, headline, cause, advice), []
    log.error("%s. %s", *paragraphs[:2])
    for recipient, channel in channels_by_recipient(settings.owner).items():
        key = notice_key(recipient, *paragraphs[:2])
        drafts.append(Draft(recipient, channel(settings).format_notice(paragraphs), key=key))
    enqueue(connection, NOTICE, datetime.now(UTC).date().isoformat(), drafts, settings.service.message_lifetime)


def notice_text(settings: Settings, headline: str, cause: str, advice: str) -> list[str]:
    sender = "Daybreak" if settings.name == "Daybreak" else f"Daybreak for {settings.name}"
    return [f"{sender}: {headline}", redact(cause), *filter(None, [advice])]


def notice_key(recipient: str, *subject: str) -> str:
    """The same all day."""
    today = datetime.now(UTC).date().isoformat()
    return hashlib.sha256(repr((today, recipient, *subject)).encode()).hexdigest()[:32]


def tell_readers(
    connection: Connection, config: Config, reports: Sequence[str], sentence: Callable[[str, Sequence[str]], str]
) -> None:
    """Queue one sentence for each recipient of these reports. `sentence` is given a recipient and its reports.

    A digest by mail shows mutes and notes itself, so only those who get alerts alone are sent a mail about them.
    """
    found: dict[tuple[str, type[Channel]], list[str]] = {}
    for name in reports:
        report = config.reports[name]
        for recipient, channel in channels_by_recipient(report).items():
            if not channel.pages and (report.alerts_only or recipient not in report.email):
                found.setdefault((recipient, channel), []).append(name)
    for (recipient, channel), own in found.items():
        draft = Draft(recipient, channel(config.settings).format_notice([sentence(recipient, own)]))
        enqueue(connection, own[0], _NO_PERIOD, [draft], config.settings.service.message_lifetime)


def _urgent(changes: Sequence[Change], brief: "Brief") -> list[Change]:
    """The news of each story that has an open incident which is severe, as any is that passed a threshold."""
    incidents = (incident for story in brief.stories for incident in story.incidents if incident.state == "open")
    groups = {incident.group for incident in incidents if incident.is_severe}
    return [change for change in changes if change.incident and change.incident.group in groups]


def _silence_subject(silence: "Silence") -> str:
    return f"silent since {silence.since}"


def _silence_text(project: Project, brief: "Brief", silence: "Silence") -> list[str]:
    from daybreak.render.templating import Words

    say = Words(project.settings.style, brief.metrics)
    return [say.silence(silence), say.heading(brief)]


def _is_during(incident: Incident, silence: "Silence") -> bool:
    return incident.harmful and silence.since - timedelta(hours=1) < incident.onset <= silence.last_seen


def subject_of(change: Change) -> str:
    return f"change {change.id}"
