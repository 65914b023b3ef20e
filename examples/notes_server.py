"""A small MCP server that wants an API key. Its package is notes-mcp/.

NOTES_API_KEY=some-long-key python examples/notes_server.py [--port 8765]
"""

from __future__ import annotations

import argparse
import hmac
import os
from collections import deque
from typing import Annotated

import uvicorn
from mcp.server.mcpserver import MCPServer
from pydantic import Field
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

MAX_NOTES = 1000

server = MCPServer("notes", instructions="The team's short notes. Search them before adding one.", log_level="WARNING")
notes = deque(["Releases go out on Tuesdays.", "The staging database is reset every night."], maxlen=MAX_NOTES)


@server.tool()
def add_note(text: Annotated[str, Field(min_length=1, max_length=2000)]) -> str:
    """Keep a note for the team, until the server stops."""
    notes.append(text)
    return f"Saved. There are {len(notes)} notes."


@server.tool()
def search_notes(query: str = "") -> list[str]:
    """Find the notes that hold this text, in any case. With no query, list them all."""
    return [note for note in notes if query.casefold() in note.casefold()]


def behind_api_key(app: ASGIApp, api_key: str) -> ASGIApp:
    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        given = dict(scope.get("headers", [])).get(b"authorization", b"")
        if scope["type"] == "lifespan" or hmac.compare_digest(given, f"Bearer {api_key}".encode()):
            await app(scope, receive, send)
        else:
            await PlainTextResponse("Send the API key.", 401, {"WWW-Authenticate": "Bearer"})(scope, receive, send)

    return guarded


def main() -> None:
    parser = argparse.ArgumentParser(description="Serve the notes on loopback, to callers that send NOTES_API_KEY.")
    parser.add_argument("--port", type=int, default=8765)
    port = parser.parse_args().port
    if not (api_key := os.environ.get("NOTES_API_KEY")):
        parser.error("set NOTES_API_KEY to the key that callers must send")
    # Stateless and in JSON, so that one curl command is a whole call.
    app = server.streamable_http_app(stateless_http=True, json_response=True)
    uvicorn.run(behind_api_key(app, api_key), host="127.0.0.1", port=port, log_level="warning")


if __name__ == "__main__":
    main()
