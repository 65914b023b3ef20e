"""An sse server of the Gateway's, as a local one, for Codex, which has no such transport. Its argument is the URL."""

from __future__ import annotations

import json
import os
import ssl
import sys
import threading
from contextlib import suppress
from typing import Any

import httpx2

from formats.client_configs import TOKEN_VARIABLE
from hubctl.client.urls import is_loopback

CONNECT_SECONDS = 10
_INTERNAL_ERROR = -32603
_writing = threading.Lock()


def main(url: str) -> None:
    roots = ssl.create_default_context()
    if bundle := os.environ.get("HUB_CA_BUNDLE"):
        roots.load_verify_locations(bundle)
    client = httpx2.Client(
        headers={"Authorization": f"Bearer {os.environ[TOKEN_VARIABLE]}"},
        verify=roots,
        trust_env=not is_loopback(url),
        timeout=httpx2.Timeout(None, connect=CONNECT_SECONDS),
    )
    try:
        with client.sse(url, max_event_size=None) as events:
            if not events.response.is_success:
                events.response.read()
                # Codex shows the answer to its `initialize`, and not what a server says as it exits.
                _refuse(sys.stdin.buffer.readline(), _reason(events.response))
                return
            for event in events:
                if event.event == "endpoint":
                    # Only its path and query, so that the token goes to no other origin.
                    messages = httpx2.URL(url).copy_with(raw_path=httpx2.URL(url).join(event.data).raw_path)
                    threading.Thread(target=_post_all, args=(client, messages), daemon=True).start()
                elif event.event == "message" and event.data:
                    _write(event.data)
    except httpx2.HTTPError as error:
        sys.exit(f"The Gateway did not answer: {error}")


def _post_all(client: httpx2.Client, url: httpx2.URL) -> None:
    # Not sys.stdin: Python aborts at exit if a thread is waiting on that.
    for line in os.fdopen(os.dup(0), "rb"):
        try:
            response = client.post(url, content=line, headers={"Content-Type": "application/json"})
        except httpx2.HTTPError as error:
            _refuse(line, f"The Gateway did not answer, and the request may have taken effect: {error}")
            continue
        if "jsonrpc" in _object(response.content) and response.is_success:
            _write(response.text)
        elif not response.is_success:
            _refuse(line, _reason(response))
    # Codex has gone, and the main thread waits on the stream.
    os._exit(0)


def _reason(response: httpx2.Response) -> str:
    error = _object(response.content).get("error")
    said = error.get("message") if isinstance(error, dict) else None
    return str(said or f"The Gateway answered HTTP {response.status_code}.")


def _refuse(line: bytes, reason: str) -> None:
    if (request := _object(line)).keys() >= {"id", "method"}:
        error = {"code": _INTERNAL_ERROR, "message": reason}
        _write(json.dumps({"jsonrpc": "2.0", "id": request["id"], "error": error}))


def _object(content: bytes) -> dict[str, Any]:
    with suppress(ValueError):
        if isinstance(value := json.loads(content), dict):
            return value
    return {}


def _write(message: str) -> None:
    with _writing:
        # A line break in JSON is only ever space.
        sys.stdout.buffer.write(message.replace("\r", " ").replace("\n", " ").encode() + b"\n")
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    main(sys.argv[1])
