"""Posts and uploads through Slack's Web API."""

import logging
import re
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any, TypeVar

from slack_sdk import WebClient

from daybreak.config.channels import SlackSettings
from daybreak.delivery.failure import TIMEOUT_SECONDS, Permanent, Undelivered
from daybreak.delivery.slack_errors import BadBlocks, ImageNotReady, slack_failures
from daybreak.render.messages import Picture, SlackMessage

log = logging.getLogger(__name__)

T = TypeVar("T")
Blocks = Sequence[dict[str, Any]]

_EVENT_TYPE = "daybreak_message"  # Slack silently drops metadata whose type has a dot
_IMAGE_PAUSES = (0.5, 1.5, 0)  # with two plainer tries, that is the five posts which a response_url takes
_CLOCK_SLACK_SECONDS = 600


def web_client(settings: SlackSettings) -> WebClient:
    """Without the SDK's own retries, which post a second time when a connection drops."""
    token = settings.bot_token.get_secret_value()
    return WebClient(token, base_url=settings.api_url, timeout=TIMEOUT_SECONDS, retry_handlers=[])


def post(client: WebClient, channel: str, message: SlackMessage, key: str, thread: str | None) -> str:
    """Post, marked with `key` so that `find_post` knows it. Returns Slack's timestamp."""

    def send(blocks: Blocks) -> str:
        with slack_failures(channel):
            reply = client.chat_postMessage(
                channel=channel,
                text=message.text,
                blocks=list(blocks),
                thread_ts=thread,
                metadata={"event_type": _EVENT_TYPE, "event_payload": {"key": key}},
                unfurl_links=False,
                unfurl_media=False,
            )
        return str(reply["ts"])

    return send_with_chart(client, message, send)


def send_with_chart(client: WebClient, message: SlackMessage, send: Callable[[Blocks], T]) -> T:
    """Call `send` with the richest blocks that Slack takes: with the chart, without it, then plain sections."""
    if message.chart and (file_id := _upload_chart(client, message.chart)):
        for pause in _IMAGE_PAUSES:
            try:
                return send(message.blocks_with_chart(file_id))
            except ImageNotReady:
                time.sleep(pause)
            except BadBlocks:
                break
    with suppress(BadBlocks):
        return send(message.blocks)
    return send([block for block in message.blocks if block["type"] == "section"])


def _upload_chart(client: WebClient, chart: Picture) -> str | None:
    """The file is shared with no channel, so an upload that is repeated or abandoned shows nowhere."""
    try:
        with slack_failures(""):
            reply = client.files_upload_v2(content=chart.png, filename=chart.name, alt_txt=chart.description)
    except Undelivered as error:
        log.warning("Sending without the chart. %s", error)
        return None
    return str(reply["files"][0]["id"])


def share_file(client: WebClient, channel: str, name: str, data: bytes, thread: str | None) -> None:
    with slack_failures(channel):
        client.files_upload_v2(content=data, filename=name, title=name, channel=channel, thread_ts=thread)


def find_post(client: WebClient, channel: str, key: str, thread: str | None, since: datetime) -> str | None:
    """The timestamp of the message that was posted with `key`, if it landed."""
    query: dict[str, Any] = {"channel": channel, "include_all_metadata": True, "limit": 200}
    query["oldest"] = str(int(since.timestamp()) - _CLOCK_SLACK_SECONDS)
    with slack_failures(channel):
        while True:
            page = client.conversations_replies(ts=thread, **query) if thread else client.conversations_history(**query)
            for message in page["messages"]:
                if message.get("metadata", {}).get("event_payload", {}).get("key") == key:
                    return str(message["ts"])
            query["cursor"] = (page.get("response_metadata") or {}).get("next_cursor")
            if not query["cursor"]:
                return None


def check_token(client: WebClient) -> str:
    with slack_failures(""):
        reply = client.auth_test()
    granted = {name.lower(): value for name, value in reply.headers.items()}.get("x-oauth-scopes")
    if granted and (missing := [s for s in ("chat:write", "files:write") if s not in re.split(r",\s*", granted)]):
        raise Permanent(f"Give the app the scope {' and '.join(missing)}, then install it again.")
    return f"Signed in to {reply['team']} as {reply['user']}."


def check_channel(client: WebClient, channel: str) -> str:
    """Reading needs membership, as posting does, and proves that a doubtful post can be looked for."""
    with slack_failures(channel):
        client.conversations_history(channel=channel, limit=1)
    return "The bot is a member."


def check_socket_mode(client: WebClient, app_token: str) -> str:
    try:
        with slack_failures(""):
            client.apps_connections_open(app_token=app_token)
    except Permanent:
        raise Permanent("Slack refused slack.app_token. Make an xapp- token with connections:write.") from None
    return "The app token opens Socket Mode."
