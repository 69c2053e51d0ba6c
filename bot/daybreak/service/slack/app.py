"""The connection to Slack. It acknowledges and queues requests, and a worker process answers them."""

import logging
import os
import re
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from slack_bolt import Ack, App, BoltRequest
from slack_bolt.adapter.socket_mode.builtin import SocketModeHandler
from slack_sdk import WebClient

from daybreak.config.channels import SlackSettings
from daybreak.delivery.channels.base import Undelivered
from daybreak.delivery.channels.slack import slack_failures, web_client
from daybreak.project import Project
from daybreak.render.messages import EXPECTED, MUTE, REAL, SAMPLE_INCIDENT
from daybreak.service.http import Endpoint
from daybreak.service.slack.request import ASK, Request
from daybreak.service.slack.responder import Responder

log = logging.getLogger(__name__)

_ANY_COMMAND = re.compile("")  # a second app in one workspace needs a command of another name
_CHOICE = re.compile(rf"{ASK}\d+")


@dataclass
class Home:
    """The app's workspace and, on Enterprise Grid, the organisation whose other workspaces are staff too."""

    client: WebClient
    team: str | None
    enterprise: str | None
    _is_own: dict[str, bool] = field(default_factory=dict)
    """By workspace, for those that have been looked up."""

    def is_named(self, *ids: str | None) -> bool:
        return any(each and each in (self.team, self.enterprise) for each in ids)

    def has_member(self, user: str, team: str) -> bool:
        """A click names the person's workspace but not its organisation, which only their profile gives."""
        if self.is_named(team) or not self.enterprise:
            return self.is_named(team)
        if team not in self._is_own:
            with slack_failures(""):
                profile = self.client.users_info(user=user)["user"]
            organisation = (profile.get("enterprise_user") or {}).get("enterprise_id") or profile.get("enterprise_id")
            self._is_own[team] = organisation == self.enterprise
        return self._is_own[team]


class SlackApp:
    def __init__(self, current: Callable[[], Project]) -> None:
        self._current = current
        self._responder = Responder(current)
        self._limiter = RateLimiter()
        self._connection = ExitStack()
        self._changing = threading.Lock()
        self._connected = self._closed = False

    def keep_ready(self) -> None:
        """Called at intervals, so that a Slack outage at the start delays no report. Later the SDK reconnects."""
        with self._changing:
            if not self._connected and not self._closed:
                self._connect()
        self._responder.warm()

    def close(self) -> None:
        with self._changing:
            self._closed = True
            self._connection.close()
        self._responder.close()

    @property
    def _settings(self) -> SlackSettings:
        settings = self._current().settings.slack
        assert settings, "a reload cannot remove [slack]"
        return settings

    def _connect(self) -> None:
        settings, client = self._settings, web_client(self._settings)
        secret = settings.signing_secret.get_secret_value() if settings.signing_secret else ""
        with slack_failures(""), ExitStack() as connection:
            identity = client.auth_test()
            home = Home(client, identity.get("team_id"), identity.get("enterprise_id"))
            # The listeners return at once, so they run on the connection's thread and not in Bolt's pool of five.
            with _hidden("SLACK_CLIENT_ID"):  # with it, Bolt would ignore the token and expect OAuth installations
                app = App(
                    client=client,
                    signing_secret=secret,
                    request_verification_enabled=bool(secret),
                    process_before_response=True,
                )
            app.command(_ANY_COMMAND)(lambda ack, body: self._on_command(ack, body, home))
            for button in (EXPECTED, REAL, MUTE, _CHOICE):
                app.action(button)(lambda ack, body: self._on_click(ack, body, home))
            if settings.app_token:
                handler = SocketModeHandler(app, settings.app_token.get_secret_value())
                connection.callback(handler.close)
                handler.connect()  # type: ignore[no-untyped-call]
            else:
                host, route = self._current().settings.service.host, partial(_dispatch, app)
                connection.callback(Endpoint(host, settings.port, "POST", "/slack/events", route).close)
            self._connection, self._connected = connection.pop_all(), True
        log.info("Taking Slack commands")

    def _on_command(self, ack: Ack, body: dict[str, Any], home: Home) -> None:
        request = Request(body["user_id"], body.get("user_name", ""), body["channel_id"], body.get("text", ""))
        ack(self._admit(request, body["response_url"], home.is_named(body.get("team_id"), body.get("enterprise_id"))))

    def _on_click(self, ack: Ack, body: dict[str, Any], home: Home) -> None:
        user, action = body["user"], body["actions"][0]
        # A choice is its question typed by whoever clicks, so it has their access and no more.
        button = None if _CHOICE.fullmatch(action["action_id"]) else action["action_id"]
        request = Request(user["id"], user.get("username", ""), body["channel"]["id"], action["value"], button)
        # In a channel shared with another company, the person who clicks has a team of their own.
        team = user.get("team_id") or (body.get("team") or body.get("enterprise") or {}).get("id", "")

        def admit() -> str:
            try:
                return self._admit(request, body["response_url"], home.has_member(user["id"], team))
            except Undelivered as error:
                log.error("Could not look up a member of another workspace. %s", error, extra={"user": user["id"]})
                return f"Daybreak could not check that your workspace is in its organisation. {error}"

        ack()  # the acknowledgement of a click cannot carry text
        self._responder.reply(admit, body["response_url"])

    def _admit(self, request: Request, response_url: str, is_ours: bool) -> str:
        """Queue the request, or return why not."""
        if not is_ours:
            log.warning("Refused a request from another workspace", extra={"user": request.user})
            return "Daybreak serves only the workspace that it was installed in, or its Enterprise Grid organisation."
        if not self._limiter.allows(request.user, self._settings.commands_per_minute):
            return f"That is more than {self._settings.commands_per_minute} requests in a minute. Try again shortly."
        if request.button and request.text == SAMPLE_INCIDENT:
            return "The buttons work. That message was a test, so nothing has changed."
        self._responder.submit(request, response_url)
        return ""


class RateLimiter:
    def __init__(self) -> None:
        self._times: defaultdict[str, deque[float]] = defaultdict(deque)
        self._lock = threading.Lock()

    def allows(self, user: str, per_minute: int) -> bool:
        with self._lock:
            times, now = self._times[user], time.monotonic()
            while times and times[0] < now - 60:
                times.popleft()
            if len(times) >= per_minute:
                return False
            times.append(now)
            return True


@contextmanager
def _hidden(variable: str) -> Iterator[None]:
    value = os.environ.pop(variable, None)
    try:
        yield
    finally:
        if value is not None:
            os.environ[variable] = value


def _dispatch(app: App, headers: Mapping[str, str], body: str) -> tuple[int, str, str]:
    try:
        reply = app.dispatch(BoltRequest(body=body, headers=dict(headers)))
    except (ValueError, TypeError, AttributeError, KeyError):  # Bolt parses the body before it checks the signature
        return 400, "text/plain", "This is not a request from Slack."
    return reply.status, reply.first_headers().get("content-type", "text/plain"), reply.body
