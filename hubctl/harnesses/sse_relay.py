"""Relays between stdio and a legacy SSE server of the Gateway, for Codex, which lacks that transport.

Codex starts it as a local server, with the server's URL as its argument, and then any `Name:value` headers.
"""

from __future__ import annotations

import json
import os
import sys
import threading
from contextlib import suppress
from typing import Any
from urllib.parse import urljoin, urlsplit

import requests

from formats.client_configs import TOKEN_VARIABLE
from formats.server_sent_events import EventSplitter, fields_of, is_endpoint
from hubctl.client.transport import open_response

_INTERNAL_ERROR = -32603
_writing = threading.Lock()


def main(url: str, *header_lines: str) -> None:
    headers = dict(line.split(":", 1) for line in header_lines) | {"Content-Type": "application/json"}
    token, splitter = os.environ[TOKEN_VARIABLE], EventSplitter()
    try:
        with open_response("GET", url, token, seconds=None, headers={"Accept": "text/event-stream"}) as stream:
            if stream.status_code >= 300:
                # Codex shows the answer to its `initialize`, and not what a server says as it exits.
                _answer_with_error(sys.stdin.buffer.readline(), _error_message(stream))
                return
            for chunk in stream.iter_content(None):
                for data, other_lines in map(fields_of, splitter.feed(chunk)):
                    if is_endpoint(other_lines):
                        messages_url = _on_same_origin(url, data.decode())
                        threading.Thread(target=_post_stdin, args=(messages_url, token, headers), daemon=True).start()
                    elif data and _is_message(other_lines):
                        _write(data)
    except requests.RequestException as error:
        sys.exit(f"The Gateway did not answer: {error}")


def _is_message(lines: bytes) -> bool:
    return all(line[6:].strip() in (b"", b"message") for line in lines.splitlines() if line.startswith(b"event:"))


def _on_same_origin(url: str, reference: str) -> str:
    """Takes only the path and query of `reference`, so that the token goes to no other origin."""
    target = urlsplit(urljoin(url, reference))
    return urlsplit(url)._replace(path=target.path, query=target.query).geturl()


def _post_stdin(url: str, token: str, headers: dict[str, str]) -> None:
    # Python aborts at exit if a thread is waiting on sys.stdin, so this reads a copy of it.
    for line in os.fdopen(os.dup(0), "rb"):
        try:
            response = open_response("POST", url, token, seconds=None, data=line, headers=headers)
            if response.status_code >= 300:
                _answer_with_error(line, _error_message(response))
            elif "jsonrpc" in _json_object(response.content):
                _write(response.content)
        except requests.RequestException as error:
            _answer_with_error(line, f"The Gateway did not answer, and the request may have taken effect: {error}")
    # Codex has gone, and the main thread is still waiting on the stream.
    os._exit(0)


def _error_message(response: requests.Response) -> str:
    error = _json_object(response.content).get("error")
    message = error.get("message") if isinstance(error, dict) else None
    return str(message or f"The Gateway answered HTTP {response.status_code}.")


def _answer_with_error(line: bytes, message: str) -> None:
    if (request := _json_object(line)).keys() >= {"id", "method"}:
        error = {"code": _INTERNAL_ERROR, "message": message}
        _write(json.dumps({"jsonrpc": "2.0", "id": request["id"], "error": error}).encode())


def _json_object(content: bytes) -> dict[str, Any]:
    with suppress(ValueError):
        if isinstance(value := json.loads(content), dict):
            return value
    return {}


def _write(message: bytes) -> None:
    with _writing:
        # A line break in JSON is only ever white space.
        sys.stdout.buffer.write(message.replace(b"\r", b" ").replace(b"\n", b" ") + b"\n")
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    main(*sys.argv[1:])
