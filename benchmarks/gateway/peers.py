"""The other proxies, each checking its caller's token and adding the server's."""

from __future__ import annotations

import secrets
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import jwt
import trustme

from benchmarks.gateway import installing
from benchmarks.gateway.load import Target, web
from benchmarks.gateway.processes import PROXY_CORE, Server, free_port, serving
from benchmarks.workload import SECRET

_NGINX = """
daemon off; master_process off; pid nginx.pid;
events {{}}
http {{
  access_log off; keepalive_requests 1000000000;
  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
  upstream mcp {{ server {upstream}; keepalive 64; keepalive_requests 1000000000; }}
  server {{
    listen 127.0.0.1:{port};
    location / {{
      if ($http_authorization != "Bearer {token}") {{ return 401; }}
      proxy_pass http://mcp; proxy_http_version 1.1;
      proxy_set_header Connection ""; proxy_set_header Authorization "Bearer {secret}";
    }}
  }}
}}
"""
_CONTEXTFORGE_OFF = ["RATE_LIMITING", "TOKEN_USAGE_LOGGING", "DB_METRICS_RECORDING", "MCPGATEWAY_CATALOG"]
_CONTEXTFORGE_KEYS = ["JWT_SECRET_KEY", "AUTH_ENCRYPTION_SECRET"]
_CONTEXTFORGE_PASSWORDS = ["BASIC_AUTH_PASSWORD", "PLATFORM_ADMIN_PASSWORD", "DEFAULT_USER_PASSWORD"]


@contextmanager
def nginx(behind: Server) -> Iterator[Target]:
    port, token = free_port(), secrets.token_hex()
    with tempfile.TemporaryDirectory() as folder:
        upstream = behind.origin.removeprefix("http://")
        Path(folder, "nginx.conf").write_text(_NGINX.format(upstream=upstream, port=port, token=token, secret=SECRET))
        with serving(["nginx", "-e", "stderr", "-p", folder, "-c", "nginx.conf"], port, PROXY_CORE, {}) as server:
            yield Target("nginx", server, "/mcp", [token])


@contextmanager
def fastmcp(behind: Server) -> Iterator[Target]:
    port, token = free_port(), secrets.token_hex()
    command = [str(installing.fastmcp()), "-m", "benchmarks.gateway.fastmcp_proxy", str(port), f"{behind.origin}/mcp"]
    settings = {"FASTMCP_CHECK_FOR_UPDATES": "off", "FASTMCP_TELEMETRY_MODE": "off", "FASTMCP_LOG_LEVEL": "WARNING"}
    with serving([*command, token], port, PROXY_CORE, settings) as server:
        yield Target("FastMCP", server, "/mcp", [token])


@contextmanager
def contextforge(behind: Server) -> Iterator[Target]:
    port = free_port()
    command = [str(installing.contextforge()), "-m", "uvicorn", "mcpgateway.main:app", f"--port={port}"]
    settings = {name: f"{secrets.token_urlsafe(32)}aZ9!" for name in _CONTEXTFORGE_KEYS + _CONTEXTFORGE_PASSWORDS}
    settings |= {f"{name}_ENABLED": "false" for name in _CONTEXTFORGE_OFF}
    settings |= {"SSRF_ALLOW_LOCALHOST": "true", "TOOL_RATE_LIMIT": "100000000", "TOOL_CONCURRENT_LIMIT": "100000"}
    # It builds a TLS context for each call, which with the usual roots is most of its time.
    with (
        trustme.CA().cert_pem.tempfile() as one_root,
        serving([*command, "--no-access-log"], port, PROXY_CORE, settings | {"SSL_CERT_FILE": one_root}) as server,
    ):
        token = _contextforge_token(settings["JWT_SECRET_KEY"])

        def api(method: str, path: str, body: object = None) -> Any:
            headers = {"Authorization": f"Bearer {token}"}
            response = web().request(method, server.origin + path, json=body, headers=headers, timeout=120)
            response.raise_for_status()
            return response.json()

        remote = {"name": "bench", "url": f"{behind.origin}/mcp", "transport": "STREAMABLEHTTP"}
        api("POST", "/gateways", remote | {"auth_type": "bearer", "auth_token": SECRET})
        tools = [tool["id"] for tool in api("GET", "/tools")]
        made = api("POST", "/servers", {"server": {"name": "bench", "associated_tools": tools}})
        yield Target("ContextForge", server, f"/servers/{made['id']}/mcp", [token], tool="bench-echo", patience=3)


def _contextforge_token(key: str) -> str:
    now = int(time.time())
    claims = {"sub": "admin@example.com", "iss": "mcpgateway", "aud": "mcpgateway-api", "iat": now, "exp": now + 7200}
    return jwt.encode(claims | {"jti": secrets.token_hex(16), "is_admin": True, "teams": None}, key)
