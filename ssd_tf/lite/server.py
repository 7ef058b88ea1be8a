"""The live page: an annotated MJPEG stream, with the frame rate and counts beside it."""

import ipaddress
import json
import os
import secrets
import socket
import socketserver
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, quote, urlsplit

from ssd_tf.errors import UserError
from ssd_tf.lite.handoff import Worker
from ssd_tf.lite.preview import VIEWER_FPS, Preview

PAGE = Path(__file__).parent / "page"
FILES = {
    "/": ("index.html", "text/html"),
    "/page.css": ("page.css", "text/css"),
    "/page.js": ("page.js", "text/javascript"),
}
PUBLIC = ("/page.css", "/page.js")  # The same for everyone, and asked for without the page's token.
HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
MOST_VIEWERS = 8
RESEND_AFTER = 2.0  # Seconds. Only a write shows that a viewer has left.
SEND_BUFFER = 1 << 16  # Small, so that a slow viewer skips pictures instead of falling behind.


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class PageServer(socketserver.ThreadingTCPServer):
    """Needs a token if one is given, and makes one unless it listens on loopback."""

    daemon_threads = True
    allow_reuse_address = os.name != "nt"  # There it would let two programs share the port.

    def __init__(self, preview: Preview, host: str, port: int, token: str | None = None):
        self.preview = preview
        self.host = host
        self.token = token or (None if is_loopback(host) else secrets.token_urlsafe(16))
        self.closing = threading.Event()
        self.seats = threading.BoundedSemaphore(MOST_VIEWERS)
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            super().__init__((host, port), PageHandler)
        except (OSError, OverflowError) as error:
            cause = getattr(error, "strerror", "no such port")
            raise UserError(
                f"cannot listen on {host} port {port} ({cause}); choose another --port or --host."
            ) from None

    @property
    def url(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        if self.host in ("", "0.0.0.0", "::"):
            host = f"{socket.gethostname().partition('.')[0]}.local"
        query = f"?token={quote(self.token, safe='')}" if self.token else ""
        return f"http://{host}:{self.server_address[1]}/{query}"


@contextmanager
def serving(preview: Preview, host: str, port: int, token: str | None = None) -> Iterator[str]:
    """Serves the page while the block runs, and gives its URL."""
    with PageServer(preview, host, port, token) as server:
        Worker(lambda: server.serve_forever(poll_interval=0.2), "page")
        try:
            yield server.url
        finally:
            server.closing.set()
            server.shutdown()
            for _ in range(MOST_VIEWERS):  # Python aborts if it exits while one of them is inside OpenCV.
                server.seats.acquire(timeout=0.2)


class PageHandler(BaseHTTPRequestHandler):
    server: PageServer
    timeout = 10  # A viewer that takes nothing for this long is dropped.

    def handle(self) -> None:
        with suppress(OSError, ValueError, UserError):  # A viewer left or sent nonsense, or a photo vanished.
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        """Says nothing: request lines hold the token."""

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        if url.path not in PUBLIC and not self._allowed(url.query):
            self.send_error(HTTPStatus.FORBIDDEN, explain="Open the address that the runner printed")
        elif url.path in FILES:
            name, content_type = FILES[url.path]
            self._start(f"{content_type}; charset=utf-8")
            self.wfile.write((PAGE / name).read_bytes())
        elif url.path == "/status.json":
            self._start("application/json")
            self.wfile.write(json.dumps(self.server.preview.status()).encode("ascii"))
        elif url.path != "/stream.mjpg":
            self.send_error(HTTPStatus.NOT_FOUND)
        elif self.server.seats.acquire(blocking=False):
            try:
                self._stream()
            finally:
                self.server.seats.release()
        else:
            self.send_error(HTTPStatus.SERVICE_UNAVAILABLE, explain="Too many are watching")

    def _allowed(self, query: str) -> bool:
        if self.server.token:
            given = parse_qs(query).get("token", [""])[0]
            return secrets.compare_digest(given.encode(), self.server.token.encode())
        # A web site could otherwise point its own name at loopback, and read the camera through the browser.
        return is_loopback(urlsplit(f"//{self.headers.get('Host', 'localhost')}").hostname or "")

    def _start(self, content_type: str) -> None:
        self.send_response(HTTPStatus.OK)
        for name, value in {"Content-Type": content_type, **HEADERS}.items():
            self.send_header(name, value)
        self.end_headers()

    def _stream(self) -> None:
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, SEND_BUFFER)
        self._start("multipart/x-mixed-replace; boundary=frame")
        self.wfile.write(b"--frame\r\n")
        result = None
        while not self.server.closing.wait(1 / VIEWER_FPS):
            result = self.server.preview.wait(result, RESEND_AFTER)
            if result and not self.server.closing.is_set():
                jpeg = self.server.preview.jpeg(result)
                head = b"Content-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(jpeg)
                # The boundary goes last, because a browser shows a picture only once it has come.
                self.wfile.write(head + jpeg + b"\r\n--frame\r\n")
