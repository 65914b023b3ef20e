"""Prepares Claude Code, which gets each plugin as a folder with a rewritten .mcp.json."""

from __future__ import annotations

import json
from collections import Counter

from formats.client_configs import TOKEN_VARIABLE, name_in_claude
from formats.plugins.contents import GatewayServer, LocalServer
from hubctl.harnesses import restrictions
from hubctl.harnesses.claude_plugins import mend_copy
from hubctl.harnesses.local_servers import warn_of_missing_variables
from hubctl.harnesses.plugin_options import set_options
from hubctl.harnesses.setup import SERVER_START_SECONDS, HarnessSetup, hold_headers, safe_name, skip_plugin_on_error
from hubctl.terminal.output import print_note


def headless_arguments(prompt: str, arguments: list[str]) -> list[str]:
    return ["--print", *arguments, "--", prompt]


def prepare(setup: HarnessSetup) -> list[str]:
    flags, tools = [], []
    seen: Counter[str] = Counter()

    def remote(server: GatewayServer) -> dict[str, object]:
        seen[server.url] += 1
        # Claude Code keeps one of the servers that share a URL, and the other's tool names would be gone.
        url = server.url if seen[server.url] == 1 else f"{server.url}?copy={seen[server.url]}"
        headers = {"Authorization": f"Bearer ${{{TOKEN_VARIABLE}}}", **hold_headers(server)}
        return {"type": server.transport, "url": url, "headers": headers, **_timeout(server)}

    if servers := {name_in_claude(server.name): remote(server) for server in setup.gateway_servers}:
        file = setup.folder / "mcp.json"
        file.write_text(json.dumps({"mcpServers": servers}))
        # With a space, a flag that takes several values would swallow the prompt.
        flags.append(f"--mcp-config={file}")
        tools += [f"mcp__{safe_name(name)}" for name in servers]
    for plugin, root in setup.plugins:
        with skip_plugin_on_error(plugin):
            mend_copy(root, set_options(plugin, root, setup), setup.environment, [each for each, _ in setup.plugins])
            servers = {server.name: remote(server) for server in plugin.gateway_servers}
            for local in plugin.local_servers:
                environment = {**local.env, TOKEN_VARIABLE: ""}
                servers[local.name] = {
                    "command": local.command,
                    "args": local.args,
                    "env": environment,
                    **_timeout(local),
                }
            (root / ".mcp.json").write_text(json.dumps({"mcpServers": servers}))
            flags.append(f"--plugin-dir={root}")
            tools += [f"mcp__plugin_{safe_name(plugin.name)}_{safe_name(name)}" for name in servers]
            warn_of_missing_variables(plugin, setup.environment)
    if tools and {"-p", "--print"} & set(setup.arguments):
        if allowed := _servers_to_allow(tools, setup):
            flags.append(f"--allowedTools={','.join(allowed)}")
        # By default Claude Code waits about 2 seconds, and then answers without the slower servers.
        setup.environment.setdefault("CLAUDE_CODE_MCP_STARTUP_WAIT_MS", str(SERVER_START_SECONDS * 1000))
    return flags + setup.arguments


def _timeout(server: GatewayServer | LocalServer) -> dict[str, int]:
    return {"timeout": server.timeout_ms} if server.timeout_ms else {}


def _servers_to_allow(servers: list[str], setup: HarnessSetup) -> list[str]:
    """A headless run can't ask, so the Session's servers are allowed unless the member has chosen among the tools."""
    if restrictions.claude_has_own_permissions(setup.arguments, setup.environment):
        return []
    rules = restrictions.claude_stored_allow_rules(setup.arguments, setup.environment)
    chosen = [server for server in servers if any(rule.startswith(f"{server}__") for rule in rules)]
    for server in chosen:
        if server not in rules and f"{server}__*" not in rules:
            print_note(f"Your settings allow some tools of {server}, so hubctl allows no others of it.")
    return [server for server in servers if server not in chosen]
