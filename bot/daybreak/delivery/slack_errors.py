"""Sorts Slack's failures into those worth retrying and those that need a fix."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from http.client import HTTPException
from typing import Any
from urllib.error import URLError

from slack_sdk.errors import SlackApiError, SlackClientError

from daybreak.delivery.failure import Permanent, Temporary, Undelivered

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
    "file_uploads_ blocked_file_type storage_limit_reached": "Ask a workspace admin to allow the upload of PDFs.",
}


class BadBlocks(Permanent):
    """Slack refused the layout, and may take a plainer one."""


class ImageNotReady(BadBlocks):
    """Slack has not finished processing an image that was just uploaded."""


class MissingScope(Permanent):
    pass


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
    seconds = next((str(value) for name, value in headers.items() if name.lower() == "retry-after"), "")
    return Temporary("Slack is rate-limiting the app.", retry_after=int(seconds) if seconds.isdigit() else 0)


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
        kind = ImageNotReady if "slack file" in details or "slack_file" in details else BadBlocks
        return kind(f"Slack refused the layout ({code}: {details}). Check any templates that you override.")
    fix = next((fix for codes, fix in _FIXES.items() if code.startswith(tuple(codes.split()))), "")
    reason = f"Slack refused ({code}). {fix.format(channel=channel, needed=response.get('needed') or 'that it lacks')}"
    return (MissingScope if code == "missing_scope" else Permanent)(reason.strip())
