"""Serves FastMCP's proxy at its fastest: one connected client, no MCP sessions, plain JSON. It runs in its own venv."""

from __future__ import annotations

import sys

import uvicorn
import uvloop
from fastmcp import Client
from fastmcp.server.auth.providers.jwt import StaticTokenVerifier
from fastmcp.server.providers.proxy import FastMCPProxy


async def serve(port: int, url: str, token: str, secret: str) -> None:
    async with Client(url, auth=secret) as client:
        auth = StaticTokenVerifier({token: {"client_id": "benchmark", "scopes": []}})
        proxy = FastMCPProxy(client_factory=lambda: client, auth=auth)
        app = proxy.http_app(stateless_http=True, json_response=True)
        await uvicorn.Server(uvicorn.Config(app, port=port, access_log=False, log_level="warning")).serve()


if __name__ == "__main__":
    uvloop.run(serve(int(sys.argv[1]), *sys.argv[2:]))
