"""A small HTTP server on loopback, for standing in for the outside world."""

import json
import socket
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def eventually(probe, seconds=20):
    """Returns the probe's first true result. The limit only keeps a broken test from hanging."""
    began = time.monotonic()
    while not (result := probe()):
        waited = time.monotonic() - began
        assert waited < seconds, "it never happened"
        # Most probes are requests, which take CPU from the work that they wait for.
        time.sleep(min(0.03 + waited / 5, 0.25))
    return result


class Visit(BaseHTTPRequestHandler):
    """One request, and the ways to answer it."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length") or 0))
        self.server.owner.record(self)
        self.server.owner.handle(self)

    do_GET = do_HEAD = do_POST = do_DELETE = serve  # noqa: N815

    def answer(self, status, body=b"", headers=None):
        if not isinstance(body, bytes):
            body, headers = json.dumps(body).encode(), {"Content-Type": "application/json"} | (headers or {})
        self.begin(status, {"Content-Length": str(len(body))} | (headers or {}))
        if self.command != "HEAD":
            self.wfile.write(body)

    def begin(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def begin_stream(self, content_type="text/event-stream", headers=None):
        self.begin(200, {"Content-Type": content_type, "Transfer-Encoding": "chunked"} | (headers or {}))

    def chunk(self, data):
        """An empty one ends the stream."""
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def event(self, message):
        self.chunk(b"event: message\ndata: %s\n\n" % json.dumps(message).encode())

    def hang_up(self):
        self.close_connection = True
        self.connection.shutdown(socket.SHUT_RDWR)

    def wait_until_the_caller_leaves(self):
        self.close_connection = True
        self.connection.settimeout(30)
        self.rfile.read(1)

    def log_message(self, *_):
        pass


class _Listener(ThreadingHTTPServer):
    request_queue_size = 256

    def handle_error(self, request, client_address):
        # Callers hang up on purpose in many tests.
        if not isinstance(sys.exception(), OSError):
            super().handle_error(request, client_address)


class Seen:
    """A request as it arrived. A Visit is reused for the next request on its connection."""

    def __init__(self, visit):
        self.method, self.path, self.headers, self.body = visit.command, visit.path, visit.headers, visit.body
        self.peer = visit.client_address


class LoopbackServer:
    """Give it a function of a Visit, or subclass it with `handle`. Close it, or use it in a `with`."""

    def __init__(self, handle=None, tls=None, host="127.0.0.1", port=0, poll_seconds=0.01):
        if handle:
            self.handle = handle
        self.seen = []
        self._listener = _Listener((host, port), Visit)
        self._listener.owner = self
        if tls:
            self._listener.socket = tls.wrap_socket(
                self._listener.socket, server_side=True, do_handshake_on_connect=False
            )
        self.port = self._listener.server_port
        self.origin = f"{'https' if tls else 'http'}://{host}:{self.port}"
        threading.Thread(target=self._listener.serve_forever, args=[poll_seconds], daemon=True).start()

    def record(self, visit):
        self.seen.append(Seen(visit))

    def saw(self, text):
        return any(text in f"{seen.path}{seen.headers}{seen.body}" for seen in self.seen)

    def close(self):
        self._listener.shutdown()
        self._listener.server_close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()
