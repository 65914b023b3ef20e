"""Ready-to-paste configuration for MCP clients. Pure, so that hubctl can use it without Django."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass

TOKEN_VARIABLE = "HUB_SESSION_TOKEN"  # noqa: S105


@dataclass(frozen=True)
class ClientConfig:
    slug: str
    client: str
    file: str
    text: str


def client_configs(urls: Mapping[str, str], token: str | None = None) -> list[ClientConfig]:
    """`urls` is by qualifier. Without the token, each client reads it from HUB_SESSION_TOKEN in its own way."""

    def servers(key: str, reference: str, **fields: object) -> str:
        headers = {"Authorization": f"Bearer {token or reference}"}
        entries = {qualifier: {**fields, "url": url, "headers": headers} for qualifier, url in urls.items()}
        return json.dumps({key: entries}, indent=2)

    if token:
        codex_token = f'http_headers = {{ Authorization = "Bearer {token}" }}'
    else:
        codex_token = f'bearer_token_env_var = "{TOKEN_VARIABLE}"'
    codex = "\n\n".join(f"[mcp_servers.{name}]\nurl = {json.dumps(url)}\n{codex_token}" for name, url in urls.items())
    from_env = f"{{env:{TOKEN_VARIABLE}}}"
    return [
        ClientConfig(
            "claude", "Claude Code", ".mcp.json", servers("mcpServers", f"${{{TOKEN_VARIABLE}}}", type="http")
        ),
        ClientConfig("codex", "Codex", "~/.codex/config.toml", codex),
        # Otherwise OpenCode answers a 401 by starting a sign-in of its own.
        ClientConfig("opencode", "OpenCode", "opencode.json", servers("mcp", from_env, type="remote", oauth=False)),
        ClientConfig("cursor", "Cursor", ".cursor/mcp.json", servers("mcpServers", f"${from_env}")),
        ClientConfig("vscode", "VS Code", ".vscode/mcp.json", servers("servers", f"${from_env}", type="http")),
    ]
