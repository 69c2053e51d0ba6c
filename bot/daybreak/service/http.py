"""The small web server behind `/health` and `/slack/events`."""

import threading
from collections.abc import Callable, Mapping
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from daybreak.core.errors import ConfigError

Route = Callable[[Mapping[str, str], str], tuple[int, str, str]]
"""From a request's headers and body to the reply's status, content type and body."""

_MAX_BODY_BYTES = 1_000_000  # a larger request is refused unread


class Endpoint(ThreadingHTTPServer):
    """Serves one method and path from its own threads until it is closed."""

    request_queue_size = 256  # the default of 5 makes a burst of commands wait a second to connect

    def __init__(self, host: str, port: int, method: str, path: str, route: Route) -> None:
        try:
            super().__init__((host, port), _Handler)
        except OSError as error:
            raise ConfigError(f"{path} cannot be served on {host}:{port}: {error.strerror}. Change the port.") from None
        self.target, self.route = (method, path), route
        threading.Thread(target=self.serve_forever, args=(0.1,), daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    server: Endpoint
    timeout = 10  # seconds that a silent client may hold a thread

    def do_GET(self) -> None:
        length = self.headers.get("Content-Length", "0")
        if (self.command, self.path.partition("?")[0]) != self.server.target:
            return self.send_error(404)
        if not length.isdecimal() or int(length) > _MAX_BODY_BYTES:
            return self.send_error(413)
        request = self.rfile.read(int(length)).decode(errors="replace")
        status, content_type, body = self.server.route(dict(self.headers), request)
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body.encode())))
        self.end_headers()
        self.wfile.write(body.encode())
        return None

    do_POST = do_GET

    def log_message(self, format: str, *args: Any) -> None:
        """A probe every few seconds would drown the log."""
