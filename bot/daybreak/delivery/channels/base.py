"""What every channel provides, and how it reports a failed send."""

import logging
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, ClassVar, Protocol

from daybreak.anomalies.incident import Change
from daybreak.config.channels import Recipients
from daybreak.config.settings import Settings
from daybreak.core.errors import DaybreakError
from daybreak.core.finding import Finding
from daybreak.state.outbox import Message, Payload

if TYPE_CHECKING:
    from daybreak.brief.model import Brief

log = logging.getLogger(__name__)

TIMEOUT_SECONDS = 30  # for every call to a provider; neither smtplib nor urllib has a limit by default


class Channel(Protocol):
    """The `format_` methods import their renderers when called, so a process that only sends loads no pandas."""

    kinds: ClassVar[Mapping[str, str]]
    """The kinds of message that it sends, as the outbox stores them, each with a label for errors if it needs one."""
    findable: ClassVar[Collection[str]] = ()
    """The kinds for which `send` looks whether an earlier attempt arrived. Any other may arrive twice."""
    parts: ClassVar[Sequence[str]] = ("the digest",)
    """What the first payload of a digest holds."""
    has_threads: ClassVar[bool] = False
    pages: ClassVar[bool] = False
    """Whether it wakes somebody. Of a report, it then gets only the beginning and end of harmful incidents."""
    settings: Settings
    left_out: dict[str, str]
    """Each of `parts` that this instance sent a message without, and why."""

    def __init__(self, settings: Settings) -> None:
        self.settings, self.left_out = settings, {}

    def leave_out(self, part: str, reason: str) -> None:
        log.warning("Sending without %s. %s", part, reason)
        self.left_out[part] = reason

    @staticmethod
    def addresses(recipients: Recipients) -> dict[str, str]:
        """By recipient's name. The state and the logs hold only the name, so an address may be a secret."""

    def format_digest(self, brief: "Brief", pdf: Callable[[], bytes | None]) -> list[Payload]:
        """The digest, and then any replies to it."""

    def format_alert(self, brief: "Brief", changes: Sequence[Change]) -> Payload | None:
        """Changes that share a cause, as a message of their own. With None, the digest is sent in its place."""

    def format_notice(self, paragraphs: Sequence[str]) -> Payload:
        """Plain text for the owner. The first paragraph is the headline."""

    def send(self, message: Message, address: str, payload: Payload, thread: str | None) -> str:
        """Raises `Undelivered`, or returns any receipt. A reply gets the receipt of its parent as `thread`."""

    def check(self, recipients: Mapping[str, str]) -> Iterable[Finding]:
        """Test the settings, and the way to each recipient's address, without sending anything."""


class Undelivered(DaybreakError):
    def __init__(self, reason: str, *, in_doubt: bool = False, retry_after: float = 0) -> None:
        super().__init__(reason)
        self.in_doubt = in_doubt
        """The provider may have taken the message all the same."""
        self.retry_after = retry_after


class Temporary(Undelivered):
    """Worth trying again."""


class Permanent(Undelivered):
    """Somebody has to change something. The message says what."""


class Unverifiable(Permanent):
    """The provider cannot say whether an earlier attempt arrived. A person must look, and `resend` does not check."""
