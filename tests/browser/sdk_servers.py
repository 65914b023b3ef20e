"""The official SDK's client, MCP server and authorization server, for the far ends of a browser test."""

import asyncio
import secrets
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx2
import uvicorn
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from mcp.server.auth.provider import AccessToken, AuthorizationCode, construct_redirect_uri
from mcp.server.auth.routes import create_auth_routes
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions, RevocationOptions
from mcp.server.mcpserver import MCPServer
from mcp.shared.auth import OAuthToken
from starlette.applications import Starlette
from starlette.responses import HTMLResponse, RedirectResponse
from starlette.routing import Route

from tests.support.loopback import eventually


def call_tool(entry, name, arguments):
    """Through one server's entry of an mcp.json."""

    async def call():
        async with (
            httpx2.AsyncClient(headers=entry["headers"], trust_env=False) as http,
            Client(streamable_http_client(entry["url"], http_client=http)) as client,
        ):
            return (await client.call_tool(name, arguments)).content[0].text

    # Playwright has this thread's event loop.
    with ThreadPoolExecutor() as pool:
        return pool.submit(asyncio.run, call()).result()


class _Served:
    def __init__(self):
        self._socket = socket.create_server(("127.0.0.1", 0))
        self.origin = f"http://127.0.0.1:{self._socket.getsockname()[1]}"

    def serve(self, app):
        self._server = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=1))
        self._thread = threading.Thread(target=self._server.run, args=[[self._socket]], daemon=True)
        self._thread.start()
        eventually(lambda: self._server.started)

    def close(self):
        self._server.should_exit = True
        self._thread.join()


class SdkMcpServer(_Served):
    """Its tool `add` answers only a bearer token that `verify_token` accepts."""

    def __init__(self, verify_token, issuer_url=None):
        super().__init__()
        self.url, self.verify_token = f"{self.origin}/mcp", verify_token
        auth = AuthSettings(
            issuer_url=issuer_url or self.origin, resource_server_url=self.url, validate_token_resource=bool(issuer_url)
        )
        server = MCPServer("calculator", token_verifier=self, auth=auth, log_level=None)

        @server.tool()
        def add(a: int, b: int) -> int:
            """Adds two numbers."""
            return a + b

        self.serve(server.streamable_http_app())


def accepting(api_key):
    async def verify_token(token):
        return AccessToken(token=token, client_id="key", scopes=[]) if token == api_key else None

    return verify_token


class SdkIssuer(_Served):
    """The SDK speaks the protocol and checks every request. This class is its store, and a consent page."""

    def __init__(self):
        super().__init__()
        self.clients, self.codes, self.tokens, self._waiting = {}, {}, {}, {}
        url = AuthSettings(issuer_url=self.origin, resource_server_url=None).issuer_url
        routes = create_auth_routes(
            self,
            url,
            client_registration_options=ClientRegistrationOptions(enabled=True),
            revocation_options=RevocationOptions(enabled=True),
        )
        self.serve(Starlette(routes=[*routes, Route("/consent/{key}", self._consent, methods=["GET", "POST"])]))

    async def _consent(self, request):
        if request.method == "GET":
            return HTMLResponse('<form method="post"><button>Allow</button></form>')
        client, asked = self._waiting.pop(request.path_params["key"])
        code = secrets.token_hex(20)
        fields = asked.model_dump(exclude={"state"}) | {"scopes": asked.scopes or []}
        self.codes[code] = AuthorizationCode(
            code=code, client_id=client.client_id, expires_at=time.time() + 60, **fields
        )
        return RedirectResponse(construct_redirect_uri(str(asked.redirect_uri), code=code, state=asked.state), 303)

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client_info):
        self.clients[client_info.client_id] = client_info

    async def authorize(self, client, params):
        key = secrets.token_hex(8)
        self._waiting[key] = client, params
        return f"{self.origin}/consent/{key}"

    async def load_authorization_code(self, client, authorization_code):
        return self.codes.pop(authorization_code, None)

    async def exchange_authorization_code(self, client, code):
        token = secrets.token_hex(20)
        self.tokens[token] = AccessToken(
            token=token, client_id=code.client_id, scopes=code.scopes, resource=code.resource
        )
        return OAuthToken(access_token=token, expires_in=3600, scope=" ".join(code.scopes))

    async def load_access_token(self, token):
        return self.tokens.get(token)

    async def load_refresh_token(self, client, refresh_token):
        return None

    async def revoke_token(self, token):
        del self.tokens[token.token]
