"""Hands one stored message to its provider."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property

from slack_sdk import WebClient

from daybreak.config.project import Config
from daybreak.delivery import slack
from daybreak.delivery.failure import Permanent, Temporary, Unverifiable
from daybreak.delivery.mail import Mailer
from daybreak.delivery.notices import NOTICE
from daybreak.delivery.recipients import named_recipients, webhook_name
from daybreak.delivery.slack_errors import MissingScope
from daybreak.delivery.webhook import post_to_url
from daybreak.render.messages import Email, SlackMessage
from daybreak.state.outbox import Message

_ROLLOUT = timedelta(minutes=15)


@dataclass(frozen=True)
class Channels:
    config: Config

    def send(self, message: Message, content: bytes, attachment: bytes | None, thread: str | None) -> str:
        """Returns Slack's timestamp for a post, and otherwise nothing. Raises `Undelivered`."""
        settings = self.config.settings
        recipients = settings.owner if message.job == NOTICE else self.config.reports.get(message.job)
        if not recipients or message.recipient not in named_recipients(recipients):
            # A process with newer settings may have queued it, and can still send it.
            failure = Temporary if datetime.now(UTC) - message.created_at < _ROLLOUT else Permanent
            raise failure(f"{message.recipient} no longer receives {message.job}.")
        match message.kind:
            case "slack":
                return self._post(message, SlackMessage.model_validate_json(content), thread)
            case "file":
                slack.share_file(self._slack, message.recipient, message.pdf_name, content, thread)
            case "webhook":
                url = next(url for url in recipients.webhooks if webhook_name(url) == message.recipient)
                post = SlackMessage.model_validate_json(content)
                post_to_url(url.get_secret_value(), {"text": post.text, "blocks": post.blocks}, message.recipient)
            case "email":
                self._mailer.send(message, Email.model_validate_json(content), attachment)
        return ""

    def _post(self, message: Message, post: SlackMessage, thread: str | None) -> str:
        earlier = self._find(message, thread) if message.in_doubt else None
        return earlier or slack.post(self._slack, message.recipient, post, message.key, thread)

    def _find(self, message: Message, thread: str | None) -> str | None:
        try:
            return slack.find_post(self._slack, message.recipient, message.key, thread, message.created_at)
        except MissingScope as error:
            advice = "Look in the channel: `daybreak resend` posts it without checking."
            raise Unverifiable(f"A post to {message.recipient} may or may not have landed. {error} {advice}") from None

    @cached_property
    def _slack(self) -> WebClient:
        assert self.config.settings.slack, "the config was checked to have [slack] for its channels"
        return slack.web_client(self.config.settings.slack)

    @cached_property
    def _mailer(self) -> Mailer:
        assert self.config.settings.email, "the config was checked to have [email] for its addresses"
        return Mailer(self.config.settings.email)
