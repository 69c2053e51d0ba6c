"""People in the fake Slack. Their commands and clicks reach the app over Socket Mode or as signed HTTP."""

import hashlib
import hmac
import json
import threading
import time
import uuid
from contextlib import suppress
from http.client import HTTPConnection
from queue import SimpleQueue
from urllib.parse import urlencode

from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from tests.support.network import eventually, free_port
from tests.support.slack import APP_TOKEN, CHANNEL, TEAM

SIGNING_SECRET, USER = "fake-signing-secret", "U0000000001"


class Transport:
    """`command` and `click` return once acknowledged, with the acknowledgement's text and a list that answers fill."""

    def __init__(self, slack):
        self.slack = slack

    def command(self, text, user=USER, channel=CHANNEL, team=TEAM, **more):
        body = {"command": "/daybreak", "text": text, "user_id": user, "channel_id": channel, "team_id": team}
        return self._request("slash_commands", body | more)

    def click(self, button, user=USER, channel=CHANNEL, user_team=TEAM, **more):
        body = {
            "type": "block_actions",
            "user": {"id": user, "team_id": user_team},
            "team": {"id": TEAM},
            "channel": {"id": channel},
            "actions": [{"type": "button", "action_id": button["action_id"], "value": button["value"]}],
        }
        return self._request("interactive", body | more)

    def ask(self, text, **who):
        refusal, answers = self.command(text, **who)
        assert not refusal
        return eventually(lambda: answers)[0]

    def _request(self, kind, body):
        name = uuid.uuid4().hex
        answers = self.slack.responses[name]
        return self._send(kind, body | {"response_url": f"{self.slack.url}/response/{name}"}), answers


class SocketMode(Transport):
    config = f'app_token = "{APP_TOKEN}"\n'

    def __enter__(self):
        self.connections, self._acks = [], {}
        self._server = serve(self._converse, "127.0.0.1", 0, ping_interval=None, close_timeout=0.1)
        self.slack.socket_url = f"ws://127.0.0.1:{self._server.socket.getsockname()[1]}/link"
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()

    def is_ready(self):
        return bool(self.connections)

    def ask_to_reconnect(self):
        self.connections[-1].send(json.dumps({"type": "disconnect", "reason": "refresh_requested"}))

    def _converse(self, connection):
        connection.send(json.dumps({"type": "hello"}))
        self.connections.append(connection)
        with suppress(ConnectionClosed):
            for frame in connection:
                ack = json.loads(frame)
                self._acks[ack["envelope_id"]].put(ack.get("payload", {}).get("text", ""))

    def _send(self, kind, payload):
        envelope = {"envelope_id": uuid.uuid4().hex, "type": kind, "payload": payload, "accepts_response_payload": True}
        ack = self._acks[envelope["envelope_id"]] = SimpleQueue()
        self.connections[-1].send(json.dumps(envelope))
        return ack.get(timeout=60)


class SignedHttp(Transport):
    def __enter__(self):
        self.port = free_port()
        self.config = f'signing_secret = "{SIGNING_SECRET}"\nport = {self.port}\n'
        return self

    def __exit__(self, *_):
        pass

    def is_ready(self):
        with suppress(ConnectionError):
            return self.post("ssl_check=1")[0] == 200
        return False

    def post(self, body, secret=SIGNING_SECRET, age=0):
        stamp = str(int(time.time() - age))
        digest = hmac.new(secret.encode(), f"v0:{stamp}:{body}".encode(), hashlib.sha256).hexdigest()
        headers = {"X-Slack-Signature": f"v0={digest}", "X-Slack-Request-Timestamp": stamp}
        connection = HTTPConnection("127.0.0.1", self.port, timeout=60)
        connection.request(
            "POST", "/slack/events", body, headers | {"Content-Type": "application/x-www-form-urlencoded"}
        )
        with connection.getresponse() as reply:
            return reply.status, reply.read().decode()

    def _send(self, kind, body):
        status, text = self.post(urlencode({"payload": json.dumps(body)} if kind == "interactive" else body))
        assert status == 200
        return text
