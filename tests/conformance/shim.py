"""The suite can't send Authorization, so this relay adds it and leaves every other byte as it is."""

import socket
import socketserver
import threading
from contextlib import contextmanager, suppress

# No JSON body holds a bare line end, and a request line comes in one piece.
_END_OF_REQUEST_LINE = b" HTTP/1.1\r\n"


@contextmanager
def adding_token(port, token):
    """Yields the port of a relay to `port`."""
    with_token = _END_OF_REQUEST_LINE + f"Authorization: Bearer {token}\r\n".encode()

    def relay(caller, *_):
        with socket.create_connection(("127.0.0.1", port)) as hub:
            threading.Thread(target=_copy, args=[hub, caller, bytes], daemon=True).start()
            _copy(caller, hub, lambda data: data.replace(_END_OF_REQUEST_LINE, with_token))

    with _Listener(("127.0.0.1", 0), relay) as listener:
        threading.Thread(target=listener.serve_forever, daemon=True).start()
        try:
            yield listener.server_address[1]
        finally:
            listener.shutdown()


class _Listener(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128


def _copy(source, target, change):
    with suppress(OSError):
        while data := source.recv(65536):
            target.sendall(change(data))
    with suppress(OSError):
        target.shutdown(socket.SHUT_RDWR)
