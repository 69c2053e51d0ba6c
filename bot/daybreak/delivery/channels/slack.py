"""Posts and uploads through Slack's Web API, and sorts its failures into temporary and permanent ones."""

import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from http.client import HTTPException
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar
from urllib.error import URLError
from urllib.request import urlopen

from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError, SlackClientError

from daybreak.anomalies.incident import Change
from daybreak.config.channels import Recipients, SlackSettings
from daybreak.core.finding import Finding, try_out
from daybreak.delivery.channels.base import TIMEOUT_SECONDS, Channel, Permanent, Temporary, Undelivered, Unverifiable
from daybreak.render.messages import Picture, SlackMessage
from daybreak.state.outbox import Message, Payload

if TYPE_CHECKING:
    from daybreak.brief.model import Brief

T = TypeVar("T")
Blocks = Sequence[dict[str, Any]]
LeaveOut = Callable[[str, str], None]
"""Told of a part that a message goes without, and why."""

_EVENT_TYPE = "daybreak_message"  # Slack silently drops metadata whose type has a dot
_IMAGE_PAUSE_SECONDS = (0, 0.5, 1.5, 3, 5, 10, 15)  # before each try with a chart, which can take 30 s to be usable
_CLOCK_SKEW_SECONDS = 600  # a post is looked for from this long before it was queued, in case our clock is ahead
_NOT_POSTED = {
    "ratelimited", "rate_limited", "service_unavailable", "request_timeout", "team_added_to_org", "org_login_required",
}  # fmt: skip
_MAYBE_POSTED = {"internal_error", "fatal_error"}
_BAD_BLOCKS = {"invalid_blocks", "invalid_blocks_format", "msg_blocks_too_long"}
_FIXES = {
    "invalid_auth not_authed token_revoked token_expired account_inactive not_allowed_token_type": (
        "Copy the app's current tokens into [slack]: xoxb- for bot_token, xapp- for app_token."
    ),
    "missing_scope no_permission": "Give the app the scope {needed}, then install it again.",
    "not_in_channel": "Invite the bot to {channel} with /invite.",
    "channel_not_found invalid_channel": "Check the id {channel}, and invite the bot if the channel is private.",
    "is_archived": "Unarchive {channel}, or take it out of the report.",
    "restricted_action ekm_access_denied team_access_not_granted messages_tab_disabled": (
        "Ask a workspace admin to let the app post in {channel}."
    ),
    "file_uploads_ blocked_file_type storage_limit_reached": "Ask a workspace admin to allow the upload of files.",
}


class SlackFormats(Channel):
    """Block Kit, for the bot and for webhooks. Without threads, a post has no buttons, chart or PDF either."""

    post_kind: ClassVar[str]

    def format_digest(self, brief: "Brief", pdf: Callable[[], bytes | None]) -> list[Payload]:
        from daybreak.render.slack import slack_digest

        posts = slack_digest(brief, self.settings.style, webhook=not self.has_threads)
        files = [Payload("file", data)] if self.has_threads and (data := pdf()) else []
        return [*(Payload.of(self.post_kind, post) for post in posts), *files]

    def format_alert(self, brief: "Brief", changes: Sequence[Change]) -> Payload:
        from daybreak.render.slack import slack_change

        post = slack_change(brief, changes, self.settings.style, webhook=not self.has_threads)
        return Payload.of(self.post_kind, post)

    def format_notice(self, paragraphs: Sequence[str]) -> Payload:
        from daybreak.render.slack import slack_text

        return Payload.of(self.post_kind, slack_text(*paragraphs))


class SlackChannel(SlackFormats):
    kinds: ClassVar[Mapping[str, str]] = {"slack": "", "file": "the PDF"}
    post_kind, has_threads = "slack", True
    findable, parts = ("slack",), ("the digest", "the chart", "the buttons")

    @staticmethod
    def addresses(recipients: Recipients) -> dict[str, str]:
        return {channel: channel for channel in recipients.slack}

    def send(self, message: Message, address: str, payload: Payload, thread: str | None) -> str:
        if payload.kind == "file":
            file_id = _upload(self._client, message.pdf_name, payload.content)
            with slack_failures(address):
                self._client.files_completeUploadExternal(
                    files=[{"id": file_id, "title": message.pdf_name}], channel_id=address, thread_ts=thread
                )
            return ""
        post = SlackMessage.model_validate_json(payload.content)
        earlier = self._find(message, thread) if message.in_doubt else None
        return earlier or self._send_richest(post, partial(self._post, message, post.text, thread))

    def check(self, recipients: Mapping[str, str]) -> Iterator[Finding]:
        if not self.settings.slack:
            return
        token = try_out("Slack", self._check_token)
        yield token
        for channel in recipients if token.ok else ():
            yield try_out(f"Slack {channel}", partial(self._check_membership, channel))
        if app_token := self.settings.slack.app_token:
            yield try_out("Slack commands", partial(self._check_socket_mode, app_token.get_secret_value()))

    @cached_property
    def _client(self) -> WebClient:
        assert self.settings.slack, "the config was checked to have [slack] for its channels"
        return web_client(self.settings.slack)

    def _send_richest(self, post: SlackMessage, send: Callable[[Blocks], str]) -> str:
        """With the chart once Slack has processed it, or else without."""
        if post.chart and (file_id := upload_chart(self._client, post.chart, self.leave_out)):
            try:
                return send_when_ready(partial(send, post.blocks_with_chart(file_id)), _IMAGE_PAUSE_SECONDS)
            except BadBlocks as error:
                self.leave_out("the chart", str(error))
        return send_without_chart(post, send, self.leave_out)

    def _post(self, message: Message, text: str, thread: str | None, blocks: Blocks) -> str:
        """The post carries the message's key, which `_find` looks for. Returns Slack's timestamp."""
        with slack_failures(message.recipient):
            reply = self._client.chat_postMessage(
                channel=message.recipient,
                text=text,
                blocks=list(blocks),
                thread_ts=thread,
                metadata={"event_type": _EVENT_TYPE, "event_payload": {"key": message.key}},
                unfurl_links=False,
                unfurl_media=False,
            )
        return str(reply["ts"])

    def _find(self, message: Message, thread: str | None) -> str | None:
        """The timestamp of the post, if an earlier attempt arrived."""
        client, channel = self._client, message.recipient
        read: Any = partial(client.conversations_replies, ts=thread) if thread else client.conversations_history
        # The newest page is read whatever its age, since our clock may have been far ahead when the post was queued.
        oldest = message.created_at.timestamp() - _CLOCK_SKEW_SECONDS
        query: dict[str, Any] = {"channel": channel, "include_all_metadata": True, "limit": 200}
        try:
            with slack_failures(channel):
                while True:
                    page = read(**query)
                    for post in page["messages"]:
                        if post.get("metadata", {}).get("event_payload", {}).get("key") == message.key:
                            return str(post["ts"])
                    query["cursor"] = (page.get("response_metadata") or {}).get("next_cursor")
                    is_past = not thread and any(float(post["ts"]) < oldest for post in page["messages"])
                    if is_past or not query["cursor"]:
                        return None
        except MissingScope as error:
            advice = "Look in the channel: `daybreak resend` posts it without checking."
            raise Unverifiable(f"A post to {channel} may or may not have landed. {error} {advice}") from None

    def _check_token(self) -> str:
        with slack_failures(""):
            reply = self._client.auth_test()
        granted = _header(reply.headers, "x-oauth-scopes")
        if granted and (missing := [s for s in ("chat:write", "files:write") if s not in re.split(r",\s*", granted)]):
            raise Permanent(f"Give the app the scope {' and '.join(missing)}, then install it again.")
        return f"Signed in to {reply['team']} as {reply['user']}."

    def _check_membership(self, channel: str) -> str:
        """Reading needs membership, as posting does. It also shows that `_find` has the scope that it needs."""
        with slack_failures(channel):
            self._client.conversations_history(channel=channel, limit=1)
        return "The bot is a member."

    def _check_socket_mode(self, app_token: str) -> str:
        try:
            with slack_failures(""):
                self._client.apps_connections_open(app_token=app_token)
        except Permanent:
            raise Permanent("Slack refused slack.app_token. Make an xapp- token with connections:write.") from None
        return "The app token opens Socket Mode."


def web_client(settings: SlackSettings) -> WebClient:
    """Without the SDK's own retries, which post a second time when a connection drops."""
    token = settings.bot_token.get_secret_value()
    return WebClient(token, base_url=settings.api_url, timeout=TIMEOUT_SECONDS, retry_handlers=[])


def send_when_ready(send: Callable[[], T], pauses: Sequence[float]) -> T:
    """Try after each pause, for as long as Slack is still processing the post's image."""
    for pause in pauses[:-1]:
        time.sleep(pause)
        with suppress(ImageNotReady):
            return send()
    time.sleep(pauses[-1])
    return send()


def send_without_chart(post: SlackMessage, send: Callable[[Blocks], T], leave_out: LeaveOut) -> T:
    """If Slack refuses the layout, its plain sections go."""
    try:
        return send(post.blocks)
    except BadBlocks as error:
        leave_out("the buttons", str(error))
    return send([block for block in post.blocks if block["type"] == "section"])


def upload_chart(client: WebClient, chart: Picture, leave_out: LeaveOut) -> str | None:
    """The file is shared with no channel, so an upload that is repeated or abandoned shows nowhere."""
    try:
        file_id = _upload(client, chart.name, chart.png, chart.description)
        with slack_failures(""):
            client.files_completeUploadExternal(files=[{"id": file_id, "title": chart.name}])
    except Undelivered as error:
        leave_out("the chart", str(error))
        return None
    return file_id


def _upload(client: WebClient, name: str, data: bytes, description: str | None = None) -> str:
    """Returns the file's id. Nobody sees the file until it is completed, so a failure here leaves no doubt."""
    try:
        with slack_failures(""):
            reply = client.files_getUploadURLExternal(filename=name, length=len(data), alt_txt=description)
            urlopen(reply["upload_url"], data, TIMEOUT_SECONDS).close()
    except Undelivered as error:
        error.in_doubt = False
        raise
    return str(reply["file_id"])


class BadBlocks(Permanent):
    """Slack refused the layout, and may take a plainer one."""


class ImageNotReady(BadBlocks):
    """Slack has not finished processing an image that was just uploaded."""


class MissingScope(Permanent):
    """The app was installed without a scope that the call needs."""


@contextmanager
def slack_failures(channel: str) -> Iterator[None]:
    """Raises `Undelivered` in place of what the SDK and the network raise."""
    try:
        yield
    except SlackApiError as error:
        raise _refusal(error.response, channel) from None
    except URLError as error:  # urllib wraps only what goes wrong before the whole request is out
        raise Temporary(f"Slack could not be reached: {error.reason}.") from None
    except (OSError, HTTPException, SlackClientError) as error:
        raise Temporary(f"Slack gave no proper answer: {error}.", in_doubt=True) from None


def rate_limited(headers: Mapping[str, Any]) -> Temporary:
    seconds = _header(headers, "retry-after")
    return Temporary("Slack is rate-limiting the app.", retry_after=int(seconds) if seconds.isdigit() else 0)


def _header(headers: Mapping[str, Any], name: str) -> str:
    return next((str(value) for key, value in headers.items() if key.lower() == name), "")


def _refusal(response: Any, channel: str) -> Undelivered:
    if response.status_code == 429:
        return rate_limited(response.headers)
    code = response.get("error") or ""
    if code in _NOT_POSTED:
        return Temporary(f"Slack is not taking messages ({code}).")
    if code in _MAYBE_POSTED or response.status_code >= 500 or not code.isidentifier():
        return Temporary(f"Slack failed (HTTP {response.status_code}: {code[:80]}).", in_doubt=True)
    if code in _BAD_BLOCKS:
        details = "; ".join(map(str, response.get("errors") or ()))
        if "slack file" in details or "slack_file" in details:
            return ImageNotReady(f"Slack has not finished processing the image ({details}).")
        return BadBlocks(f"Slack refused the layout ({code}: {details}). Check any templates that you override.")
    fix = next((fix for codes, fix in _FIXES.items() if code.startswith(tuple(codes.split()))), "")
    reason = f"Slack refused ({code}). {fix.format(channel=channel, needed=response.get('needed') or 'that it lacks')}"
    return (MissingScope if code == "missing_scope" else Permanent)(reason.strip())
