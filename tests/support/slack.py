"""A Slack on the loopback interface, for the real SDK to talk to. It keeps Slack's limits and can be made to fail."""

import itertools
import json
import threading
import time
from collections import defaultdict, deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from tests.support.slack_limits import check_message

CHANNEL, OTHER_CHANNEL, TEAM = "C0000000001", "C0000000002", "T0000000001"
BOT_TOKEN, APP_TOKEN = "xoxb-fake-bot-token", "xapp-fake-app-token"
SCOPES = (
    *("chat:write", "files:write", "commands", "channels:history", "groups:history", "im:history", "mpim:history"),
    *("users:read", "channels:read", "groups:read"),
)


class Refusal(Exception):
    def __init__(self, error, **details):
        self.body = {"ok": False, "error": error, **details}


class FakeSlack:
    """A fault is `429`, `500`, `drop` or an error's name. With `stored_` in front, the call takes effect first."""

    def __init__(self):
        self.members = {CHANNEL, OTHER_CHANNEL}
        self.channels_of = defaultdict(list)
        """By user."""
        self.scopes = set(SCOPES)
        self.messages, self.files, self.webhook_posts, self.heartbeats, self.calls = [], [], [], [], []
        self.responses = defaultdict(list)
        self.uploads = {}
        self.image_race = 0
        """How many more posts that name an uploaded image are refused."""
        self.enterprise, self.enterprise_of = None, {}
        """On Enterprise Grid, the app's organisation, and each user's."""
        self.retry_after = 1
        self.page_size = 100
        """Slack may send fewer messages than were asked for."""
        self.chaos = lambda method: None
        self.socket_url = None
        self._faults = defaultdict(deque)
        self._ids = itertools.count(1)
        self._lock = threading.Lock()

    def __enter__(self):
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.slack = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.webhook_url = f"{self.url}/webhook/secret-path"
        self.config = f'[slack]\nbot_token = "{BOT_TOKEN}"\napi_url = "{self.url}/api/"\n'
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def fail(self, method, *faults):
        """Give the next calls of an API method, or of `upload`, `webhook` or `response`, one fault each."""
        self._faults[method].extend(faults)

    def posts(self, channel=CHANNEL):
        return [m for m in self.messages if m["channel"] == channel and not m.get("thread_ts")]

    def replies(self, post):
        return [m for m in self.messages if m.get("thread_ts") == post["ts"]]

    def answer(self, path, headers, body):
        """The status and body of the reply, or None to hang up."""
        _, route, name = f"{path}/".split("/")[:3]
        method = name if route == "api" else route
        with self._lock:
            fault = (self._faults[method].popleft() if self._faults[method] else self.chaos(method)) or ""
            self.calls.append((method, fault))
            self._stamp = {"fault": fault, "received": time.monotonic()}
            if not fault or fault.startswith("stored_"):
                reply = self._api(name, headers, body) if route == "api" else getattr(self, f"_{route}")(name, body)
        match fault.removeprefix("stored_"):
            case "":
                return reply
            case "drop":
                return None
            case "429":
                return 429, {"ok": False, "error": "ratelimited"} if route == "api" else "rate_limited"
            case "500":
                return 500, "<html>Server error</html>"
            case error:
                return (200, {"ok": False, "error": error}) if route == "api" else (404, error)

    def _api(self, method, headers, body):
        is_json = "json" in headers.get("Content-Type", "")
        arguments = json.loads(body) if is_json else dict(parse_qsl(body.decode()))
        try:
            if headers.get("Authorization") != f"Bearer {APP_TOKEN if method.startswith('apps.') else BOT_TOKEN}":
                raise Refusal("invalid_auth")
            return 200, {"ok": True, **getattr(self, "_" + method.replace(".", "_").lower())(arguments)}
        except Refusal as refusal:
            return 200, refusal.body

    def _require(self, scope, channel=None):
        if scope not in self.scopes:
            raise Refusal("missing_scope", needed=scope)
        if channel and channel not in self.members:
            raise Refusal("not_in_channel" if channel.startswith("C") else "channel_not_found")

    def _check_blocks(self, message):
        if broken := check_message(message):
            raise Refusal("msg_blocks_too_long" if "blocks too long" in broken else "invalid_blocks", errors=broken)
        for block in message.get("blocks") or []:
            if "slack_file" in block:
                self.image_race -= 1
                if self.image_race >= 0 or not self.uploads.get(block["slack_file"].get("id"), {}).get("complete"):
                    raise Refusal("invalid_blocks", errors=["invalid slack file [json-pointer:/blocks/1/slack_file]"])

    def _auth_test(self, _):
        bot = {"user_id": "U0000000BOT", "bot_id": "B0000000001", "team_id": TEAM, "team": "Acme", "user": "daybreak"}
        return bot | ({"enterprise_id": self.enterprise} if self.enterprise else {})

    def _users_info(self, query):
        self._require("users:read")
        enterprise = self.enterprise_of.get(query["user"])
        return {
            "user": {"id": query["user"]} | ({"enterprise_user": {"enterprise_id": enterprise}} if enterprise else {})
        }

    def _users_conversations(self, query):
        self._require("channels:read")
        self._require("groups:read")
        start, joined = int(query.get("cursor", 0)), self.channels_of[query["user"]]
        end = start + self.page_size
        cursor = str(end) if end < len(joined) else ""
        return {"channels": [{"id": id} for id in joined[start:end]], "response_metadata": {"next_cursor": cursor}}

    def _apps_connections_open(self, _):
        return {"url": self.socket_url}

    def _chat_postmessage(self, message):
        self._require("chat:write", message["channel"])
        self._check_blocks(message)
        if "." in message.get("metadata", {}).get("event_type", ""):
            del message["metadata"]
        message["ts"] = f"{int(time.time())}.{next(self._ids):06}"
        self.messages.append(message)
        return {"channel": message["channel"], "ts": message["ts"], "message": message}

    def _conversations_history(self, query):
        return self._page(query, self.posts(query["channel"])[::-1])

    def _conversations_replies(self, query):
        return self._page(query, [m for m in self.messages if query["ts"] in (m["ts"], m.get("thread_ts"))])

    def _page(self, query, messages):
        self._require("im:history" if query["channel"].startswith("D") else "channels:history", query["channel"])
        messages = [m for m in messages if float(m["ts"]) > float(query.get("oldest", 0))]
        if query.get("include_all_metadata") != "1":
            messages = [{**m, "metadata": {}} for m in messages]
        start = int(query.get("cursor", 0))
        end = start + min(self.page_size, int(query.get("limit", 100)))
        cursor = str(end) if end < len(messages) else ""
        return {"messages": messages[start:end], "response_metadata": {"next_cursor": cursor}}

    def _files_getuploadurlexternal(self, file):
        self._require("files:write")
        if not int(file["length"]) or len(file.get("alt_txt", "")) > 1000:
            raise Refusal("invalid_arguments")
        file_id = f"F{next(self._ids):010}"
        self.uploads[file_id] = {"name": file["filename"], "data": None, "complete": False}
        return {"file_id": file_id, "upload_url": f"{self.url}/upload/{file_id}"}

    def _upload(self, file_id, body):
        self.uploads[file_id]["data"] = body
        return 200, "OK"

    def _files_completeuploadexternal(self, request):
        self._require("files:write", request.get("channel_id"))
        files = json.loads(request["files"])
        for file in files:
            upload = self.uploads[file["id"]]
            if upload["complete"] or upload["data"] is None:
                raise Refusal("file_not_found")
            upload["complete"] = True
            if "channel_id" in request:
                place = {"channel": request["channel_id"], "thread_ts": request.get("thread_ts")}
                self.files.append(upload | place | self._stamp)
        return {"files": files}

    def _webhook(self, _, body):
        return self._accept(self.webhook_posts, body)

    def _response(self, name, body):
        return (404, "used_url") if len(self.responses[name]) >= 5 else self._accept(self.responses[name], body)

    def _accept(self, posts, body):
        message = json.loads(body)
        try:
            self._check_blocks(message)
        except Refusal:
            return 400, "invalid_blocks"
        posts.append(message | self._stamp)
        return 200, "ok"

    def _heartbeat(self, name, _):
        self.heartbeats.append(name)
        return 200, "ok"


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, request, client_address):
        """A client that is killed in mid-request is no fault of the server's."""


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        slack, length = self.server.slack, int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(length)
        reply = slack.answer(urlsplit(self.path).path, self.headers, body) if len(body) == length else None
        if reply is None:
            return
        status, content = reply
        data = (content if isinstance(content, str) else json.dumps(content)).encode()
        self.send_response(status)
        self.send_header("Content-Type", "text/html" if isinstance(content, str) else "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.send_header("X-OAuth-Scopes", ",".join(sorted(slack.scopes)))
        if status == 429:
            self.send_header("Retry-After", str(slack.retry_after))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST

    def log_message(self, *_):
        pass
