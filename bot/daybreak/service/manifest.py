"""The Slack app's manifest."""

from typing import Any

COMMAND = "/daybreak"
# The history scopes serve one purpose: to see whether a post landed before trying it again.
SCOPES = ("chat:write", "files:write", "commands", "channels:history", "groups:history")


def slack_manifest(name: str = "Daybreak", url: str | None = None) -> dict[str, Any]:
    """For Socket Mode or, given the public `url` of `/slack/events`, for signed HTTP."""
    command = {
        "command": COMMAND,
        "description": "Today's digest, forecasts and explanations",
        "usage_hint": "forecast dau 30d | why dau yesterday | help",
        "should_escape": False,
    }
    return {
        "display_information": {"name": name[:35], "description": "The morning brief for a product's metrics."},
        "features": {
            "bot_user": {"display_name": "daybreak"},
            "slash_commands": [command | ({"url": url} if url else {})],
        },
        "oauth_config": {"scopes": {"bot": list(SCOPES)}},
        "settings": {
            "socket_mode_enabled": url is None,
            "interactivity": {"is_enabled": True} | ({"request_url": url} if url else {}),
        },
    }
