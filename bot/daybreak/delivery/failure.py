"""Why a send failed, and whether another attempt could help."""

from daybreak.core.errors import DaybreakError

TIMEOUT_SECONDS = 30
"""For every call to a provider. Neither smtplib nor urllib has a limit by default."""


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
    """Slack will not say whether a post landed. A person has to look, and a resend means that they have."""
