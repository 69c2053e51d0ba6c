"""Posts to an address that Slack handed out: an incoming webhook, or a command's `response_url`."""

from typing import Any

from slack_sdk import WebhookClient

from daybreak.delivery.failure import TIMEOUT_SECONDS, Permanent, Temporary
from daybreak.delivery.slack_errors import BadBlocks, ImageNotReady, rate_limited, slack_failures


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
        raise Temporary(reason, in_doubt=True)
    raise Permanent(f"{reason} Make a new webhook for a channel that is in use, and put its URL in the report.")
