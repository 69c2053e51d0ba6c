"""Teams, Google Chat, Discord, Feishu, DingTalk, PagerDuty and plain JSON, through the Apprise library."""

import logging
import re
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from daybreak.anomalies.incident import Change
from daybreak.config.channels import PAGERDUTY, Recipients, apprise_name
from daybreak.core.errors import install_extra
from daybreak.core.finding import Finding
from daybreak.delivery.channels.base import TIMEOUT_SECONDS, Channel, Permanent, Temporary, Undelivered
from daybreak.render.messages import Plain, Tone
from daybreak.state.outbox import Message, Payload

if TYPE_CHECKING:
    from daybreak.brief.model import Brief


@dataclass(frozen=True)
class _Service:
    label: str
    room: int
    """Characters, a little under the service's own limit."""
    line_break: str = "\n"
    reads_markup: bool = True


_SERVICES = {
    "NotifyWorkflows": _Service("Teams", 4000, line_break="\n\n"),
    "NotifyGoogleChat": _Service("Google Chat", 3900),
    "NotifyDiscord": _Service("Discord", 1900),
    "NotifyFeishu": _Service("Feishu", 4000),
    "NotifyDingTalk": _Service("DingTalk", 4000),
    "NotifyPagerDuty": _Service("PagerDuty", 1000),
    "NotifyJSON": _Service("JSON", 30_000, reads_markup=False),
}
"""By Apprise's class. Its other services are refused, because nothing here knows their markup."""
_LOOKALIKES = str.maketrans("*_~`<>[]|\\#", "∗ˍ∼ˋ‹›［］∣⧵＃")
_LINK_OR_PING = re.compile(r"@|:(?=/)|\.(?=[^\W\d]{2})|&(?=\w+;)")
_NEVER_SENT = re.compile("NewConnectionError|NameResolutionError|ConnectTimeoutError|ProxyError|CERTIFICATE_VERIFY")


class AppriseChannel(Channel):
    kinds: ClassVar[Mapping[str, str]] = {"apprise": ""}

    @classmethod
    def addresses(cls, recipients: Recipients) -> dict[str, str]:
        urls = {apprise_name(url): url.get_secret_value() for url in recipients.apprise}
        return {name: url for name, url in urls.items() if url.lower().startswith(PAGERDUTY) == cls.pages}

    def format_digest(self, brief: "Brief", pdf: Callable[[], bytes | None]) -> list[Payload]:
        from daybreak.render.digest import digest_text

        lines = [line.strip() for line in digest_text(brief, self.settings.style).splitlines()]
        return [self._payload(Plain(lines=lines, tone="info" if brief.verdict == "calm" else "warning"))]

    def format_alert(self, brief: "Brief", changes: Sequence[Change]) -> Payload | None:
        from daybreak.render.report import Report

        say, incident = Report(brief, self.settings.style).say, changes[0].incident
        lines = [*map(say.change, changes), say.heading(brief)]
        if not incident:
            return self._payload(Plain(lines=lines))
        tone: Tone = "success" if incident.state != "open" else "failure" if incident.harmful else "info"
        return self._payload(Plain(lines=lines, tone=tone, subject=incident.group))

    def format_notice(self, paragraphs: Sequence[str]) -> Payload:
        return self._payload(Plain(lines=paragraphs, tone="warning"))

    def send(self, message: Message, address: str, payload: Payload, thread: str | None) -> str:
        post = Plain.model_validate_json(payload.content)
        sender, plugin, service = _open(address, message.recipient)
        if self.pages:  # PagerDuty keeps one alert for each key, so a repeat or an escalation pages nobody twice.
            plugin.dedup = f"daybreak-{post.subject or message.key}"
            plugin.action = "resolve" if post.tone == "success" else "trigger"
        with sender.notify(_text(post, service), notify_type=post.tone, log_level=logging.DEBUG) as result:
            if not result:
                raise _failure(result.logs(), f"{service.label} ({message.recipient})")
        return ""

    def check(self, recipients: Mapping[str, str]) -> Iterator[Finding]:
        for name, address in recipients.items():
            try:
                label = _open(address, name)[2].label
            except Permanent as error:
                yield Finding("failed", name, str(error))
            else:
                yield Finding("ok", name, f"{label} can be tested only by posting, which `check --send-test` does.")

    def _payload(self, post: Plain) -> Payload:
        return Payload.of(next(iter(self.kinds)), post)


class PagerChannel(AppriseChannel):
    kinds: ClassVar[Mapping[str, str]] = {"page": "the page's resolution"}
    parts = ("a page",)
    pages = True

    def format_digest(self, brief: "Brief", pdf: Callable[[], bytes | None]) -> list[Payload]:
        """Only `check --send-test` asks for one. It is a page that is resolved at once."""
        lines, subject = [brief.project], uuid.uuid4().hex
        tones: tuple[Tone, ...] = ("info", "success")
        return [self._payload(Plain(lines=lines, tone=tone, subject=subject)) for tone in tones]


def _open(address: str, name: str) -> tuple[Any, Any, _Service]:
    """Apprise's sender for one URL, and its plugin."""
    try:
        import apprise
    except ImportError:
        raise Permanent(f"{name} needs the Apprise library. {install_extra('apprise')}") from None
    log = logging.getLogger("apprise")
    log.setLevel(logging.DEBUG)  # for `_failure`
    log.propagate = False  # its lines quote URLs
    sender = apprise.Apprise(asset=apprise.AppriseAsset(app_id="Daybreak", app_desc="Daybreak", async_mode=False))
    plugin: Any = sender[0] if sender.add(address) and len(sender) == 1 else None
    if not (service := _SERVICES.get(type(plugin).__name__)):
        labels = ", ".join(each.label for each in _SERVICES.values())
        raise Permanent(f"{name} is not a whole URL of one of these: {labels}. See docs/channels.md for their forms.")
    plugin.socket_connect_timeout = plugin.socket_read_timeout = TIMEOUT_SECONDS
    plugin.include_image = plugin.avatar = False  # Apprise's logo
    plugin.redirects = False  # a redirected post loses its body, and would still count as sent
    plugin.parse = False  # Discord is told to allow no mention
    return sender, plugin, service


def _text(post: Plain, service: _Service) -> str:
    """No escape works in every service, so look-alikes stand in for markup and a zero-width space breaks links."""
    text = service.line_break.join(post.lines)
    if service.reads_markup:
        text = _LINK_OR_PING.sub("\\g<0>\u200b", text.translate(_LOOKALIKES))
    return text if len(text) <= service.room else text[: service.room - 1] + "…"


def _failure(entries: Iterable[Any], name: str) -> Undelivered:
    """Apprise gives the cause only in its log. None of that is quoted, since it may hold the URL."""
    logged = [(entry.level, entry.message) for entry in entries]
    if lost := next((text for _, text in logged if text.startswith("Socket Exception")), None):
        if _NEVER_SENT.search(lost):
            return Temporary(f"{name} could not be reached.")
        return Temporary(f"{name} gave no proper answer.", in_doubt=True)
    found = (re.match(r"Failed to send.*error=(\d{3})\.", text) for level, text in logged if level == "WARNING")
    if not (status := next((int(match[1]) for match in found if match), None)):
        # Feishu and DingTalk answer 200 and put a code in the body, for a rate limit too.
        return Temporary(f"{name} did not take the message. Check the bot's keyword, signature and rate limit.")
    reason = f"{name} refused the message (HTTP {status})."
    if status in (408, 429) or status >= 500:
        return Temporary(reason, in_doubt=status not in (408, 429, 503))
    return Permanent(f"{reason} Make a new webhook or key, and put its URL under `apprise`.")
