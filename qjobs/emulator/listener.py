"""HTTP on loopback, with a thread for each connection."""

import re
import socket
import socketserver
import sys
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from typing import Any
from urllib.parse import parse_qsl, unquote

from qjobs.emulator.gateway import Gateway
from qjobs.emulator.wire import Request

_SIGNATURE = re.compile(r"Credential=([^/]*)/\d+/([^/]*)/([^/]*)/")
_LARGEST_BODY = 32 * 2**20  # Room for the largest action, escaped as JSON.


# Not http.server's own class, which looks up the host's name, perhaps over the network.
class Listener(socketserver.ThreadingTCPServer):
    """Serves from the moment that it is made until `close`."""

    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 256

    def __init__(self, port: int, gateway: Gateway) -> None:
        self.gateway = gateway
        self.closing = threading.Event()
        self._connections: set[socket.socket] = set()
        super().__init__(("127.0.0.1", port), _Handler)
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def close(self) -> None:
        self.closing.set()
        self.shutdown()
        self.server_close()
        for connection in self._connections.copy():
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def process_request(self, request: Any, client_address: Any) -> None:
        self._connections.add(request)
        super().process_request(request, client_address)

    def close_request(self, request: Any) -> None:
        self._connections.discard(request)
        super().close_request(request)

    def handle_error(self, request: Any, client_address: Any) -> None:
        # A client that hangs up or is killed is expected, and needs no traceback.
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Listener

    def _serve(self) -> None:
        length = self.headers.get("Content-Length", "0")
        is_sized = length.isdecimal() and len(length) < 12
        if not is_sized or int(length) > _LARGEST_BODY or "Transfer-Encoding" in self.headers:
            self.send_error(413, f"Give a Content-Length of at most {_LARGEST_BODY} bytes")
            return
        body = self.rfile.read(int(length))
        # Half of the latency falls on the way in, and half on the way out.
        delay, closing = self.server.gateway.faults.latency / 2, self.server.closing
        has_arrived = len(body) == int(length) and not closing.wait(delay)
        response = self.server.gateway.answer(self._request(body)) if has_arrived else None
        if response is None or closing.wait(delay):
            self.close_connection = True
            return
        self.send_response(response.status)
        for name, value in (response.headers | {"Content-Length": str(len(response.body))}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(response.body)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = _serve

    def _request(self, body: bytes) -> Request:
        path, _, query = self.path.partition("?")
        signature = _SIGNATURE.search(self.headers.get("Authorization", ""))
        access_key, region, service = signature.groups() if signature else ("", "", "")
        return Request(
            method=self.command,
            path=unquote(path),
            query=dict(parse_qsl(query, keep_blank_values=True)),
            body=body,
            user_agent=self.headers.get("User-Agent", ""),
            access_key=access_key,
            region=region,
            service=service,
            now=time.time(),
            faults=self.server.gateway.faults,
            only_if_new=self.headers.get("If-None-Match") == "*",
        )

    def log_message(self, format: str, *args: Any) -> None:
        """Keep the base class from printing each request."""
