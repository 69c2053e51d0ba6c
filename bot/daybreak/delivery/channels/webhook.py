"""Posts to a URL that Slack handed out: an incoming webhook, or a command's `response_url`."""

from collections.abc import Mapping
from typing import Any, ClassVar

from slack_sdk import WebhookClient

from daybreak.config.channels import Recipients, webhook_name
from daybreak.core.finding import Finding
from daybreak.delivery.channels.base import TIMEOUT_SECONDS, Permanent, Temporary
from daybreak.delivery.channels.slack import BadBlocks, ImageNotReady, SlackFormats, rate_limited, slack_failures
from daybreak.render.messages import SlackMessage
from daybreak.state.outbox import Message, Payload


class WebhookChannel(SlackFormats):
    kinds: ClassVar[Mapping[str, str]] = {"webhook": ""}
    post_kind = "webhook"

    @staticmethod
    def addresses(recipients: Recipients) -> dict[str, str]:
        return {webhook_name(url): url.get_secret_value() for url in recipients.webhooks}

    def send(self, message: Message, address: str, payload: Payload, thread: str | None) -> str:
        post = SlackMessage.model_validate_json(payload.content)
        post_to_url(address, {"text": post.text, "blocks": post.blocks}, message.recipient)
        return ""

    def check(self, recipients: Mapping[str, str]) -> list[Finding]:
        detail = "A webhook can be tested only by posting, which `check --send-test` does."
        return [Finding("ok", f"Slack {name}", detail) for name in recipients]


def post_to_url(url: str, body: dict[str, Any], name: str) -> None:
    """`name` stands for the URL in errors, because the URL is a secret."""
    with slack_failures(name):
        client = WebhookClient(url, timeout=TIMEOUT_SECONDS, retry_handlers=[])
        reply = client.send_dict({**body, "unfurl_links": False, "unfurl_media": False})
    if reply.status_code == 429:
        raise rate_limited(reply.headers)
    if reply.status_code == 200:
        return
    reason = f"Slack refused {name} (HTTP {reply.status_code}: {reply.body[:80]})."
    if "invalid_blocks" in reply.body:
        # These replies give no details, so a new image is the first suspect.
        raise (ImageNotReady if any("slack_file" in block for block in body["blocks"]) else BadBlocks)(reason)
    if reply.status_code >= 500:
        raise Temporary(reason, in_doubt=reply.status_code != 503)  # 503 is an outage, which takes nothing
    raise Permanent(f"{reason} Make a new webhook for a channel that is in use, and put its URL in the report.")
