"""The Slack app's manifest."""

from typing import Any

COMMAND = "/daybreak"
SCOPES = (
    *("chat:write", "files:write", "commands"),
    *("channels:history", "groups:history", "im:history", "mpim:history"),  # to see whether a post landed
    "users:read",  # on Enterprise Grid, to tell staff in another workspace from outsiders
    *("channels:read", "groups:read"),  # in a direct message, to see which channels the asker is in
)


def slack_manifest(name: str = "Daybreak", url: str | None = None) -> dict[str, Any]:
    """For Socket Mode or, given the public `url` of `/slack/events`, for signed HTTP."""
    command = {
        "command": COMMAND,
        "description": "Today's digest, forecasts and explanations",
        "usage_hint": "dau last week | why is dau down | forecast revenue next month | help",
        "should_escape": False,
    }
    return {
        "display_information": {"name": name[:35], "description": "The morning brief for a product's metrics."},
        "features": {
            # Without these, the bot cannot post in a direct message and nobody can type there.
            "app_home": {"messages_tab_enabled": True, "messages_tab_read_only_enabled": False},
            "bot_user": {"display_name": "daybreak"},
            "slash_commands": [command | ({"url": url} if url else {})],
        },
        "oauth_config": {"scopes": {"bot": list(SCOPES)}},
        "settings": {
            "socket_mode_enabled": url is None,
            "interactivity": {"is_enabled": True} | ({"request_url": url} if url else {}),
        },
    }
