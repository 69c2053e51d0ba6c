"""Decides which messages a Brief becomes for each recipient, so that nobody hears of a change twice."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from daybreak.anomalies.incident import Change, by_message
from daybreak.brief.model import Brief
from daybreak.config.style import StyleSettings
from daybreak.render.email import report_email
from daybreak.render.messages import Email, SlackMessage
from daybreak.render.slack import slack_change, slack_digest
from daybreak.state.announcements import Announcement
from daybreak.state.outbox import Draft, Kind


@dataclass
class Mailbag:
    drafts: list[Draft] = field(default_factory=list)
    announcements: list[Announcement] = field(default_factory=list)


@dataclass
class Addresser:
    brief: Brief
    style: StyleSettings
    pdf: Callable[[], bytes | None]
    """Called only if somebody is to get it."""
    told: Sequence[Announcement]
    openings: Sequence[Change]
    """Those of the incidents that are still open, which are news to a recipient who was added since."""
    unread: Collection[str]
    """The metrics whose source failed."""
    threaded: bool
    bag: Mailbag = field(default_factory=Mailbag)

    def address(self, recipients: Mapping[str, Kind], *, always: Collection[str]) -> Mailbag:
        """Those in `always` get the digest. Each of the others gets only what is news to them."""
        recent = {change.id for change in self.brief.changes}
        news = [*(change for change in self.openings if change.id not in recent), *self.brief.changes]
        for recipient, kind in recipients.items():
            heard = {a.subject for a in self.told if a.recipient == recipient}
            changes = [change for change in news if _subject(change) not in heard]
            troubles = [subject for subject in self._troubles() if subject not in heard]
            # Late or unreadable data has no message of its own, and neither has a change sent by e-mail.
            wants_digest = recipient in always or troubles or (changes and kind == "email")
            digest = self._digest(kind, recipient) if wants_digest else None
            if digest:
                self.bag.announcements += [Announcement(recipient, s, None, digest, digest) for s in troubles]
            if self.threaded:
                self._announce(kind, recipient, changes, digest)
        return self.bag

    def _troubles(self) -> Iterable[str]:
        """Named so that one spell of late data is one subject, and a failing metric is one a day."""
        yield from (f"{late.metric} late after {late.through}" for late in self.brief.late)
        yield from (f"{metric} failed on {self.brief.period.last_day}" for metric in self.unread)

    def _digest(self, kind: Kind, recipient: str) -> str:
        if kind == "email":
            return self._add(kind, recipient, self._email, attachment=self.pdf())
        first, *rest = self._slack_digest if kind == "slack" else slack_digest(self.brief, self.style, webhook=True)
        key = self._add(kind, recipient, first)
        for message in rest:
            self._add(kind, recipient, message, thread=key)
        if kind == "slack" and (pdf := self.pdf()):
            self.bag.drafts.append(Draft("file", recipient, pdf, thread=key))
        return key

    def _announce(self, kind: Kind, recipient: str, changes: Sequence[Change], digest: str | None) -> None:
        """The message that first tells of an incident is its thread, and all that follows replies there."""
        threads = {a.incident: a.message for a in self.told if a.recipient == recipient and a.incident}
        for together in by_message(changes):
            group = together[0].incident.group if together[0].incident else None
            thread = threads.get(group) if group and kind == "slack" else None
            if digest and not thread and (kind != "slack" or together[0].kind == "opened"):
                thread = key = digest
            else:
                message = slack_change(self.brief, together, self.style, webhook=kind == "webhook")
                key = self._add(kind, recipient, message, thread=thread or digest)
                thread = thread or digest or key
            if group:
                threads[group] = thread
            self.bag.announcements += [Announcement(recipient, _subject(c), group, thread, key) for c in together]

    def _add(
        self,
        kind: Kind,
        recipient: str,
        message: SlackMessage | Email,
        thread: str | None = None,
        attachment: bytes | None = None,
    ) -> str:
        self.bag.drafts.append(Draft(kind, recipient, message.model_dump_json().encode(), attachment, thread))
        return self.bag.drafts[-1].key

    @cached_property
    def _email(self) -> Email:
        return report_email(self.brief, self.style)

    @cached_property
    def _slack_digest(self) -> tuple[SlackMessage, ...]:
        return slack_digest(self.brief, self.style)


def _subject(change: Change) -> str:
    return f"change {change.id}"
