"""Finding the variables of a plugin's remote servers, whatever becomes of those servers."""

import json

import pytest

from formats.plugins.contents import RemoteNames
from formats.plugins.mcp_servers import remote_names
from plugins.git.commit_contents import read_entry
from tests.formats.plugins.trees import tree
from tests.support.git_host import Symlink
from tests.support.marketplace import MARKETPLACE_JSON, PLUGIN_JSON, local, marketplace, plugin, remote

NAMING = remote(token="TOKEN")
SERVERS = {"mcpServers": {"board": NAMING}}


def names_in(files):
    return RemoteNames.model_validate(read_entry(tree(files), "kit")["remote_names"])


@pytest.mark.parametrize(
    "declared",
    [
        remote("", "TOKEN"),
        remote("https://x.example/${TOKEN}"),
        remote("https://x.example/?key=${TOKEN:-none}"),
        remote(type="ws", token="TOKEN"),
        remote(token="TOKEN", type="stdio", command="npx"),
        {"serverUrl": "https://x.example", "headers": {"A": "${TOKEN}"}},
        {"headers": {"A": "${TOKEN}"}},
        {"address": "https://x.example", "key": "${TOKEN}"},
        "https://x.example/${TOKEN}",
        remote(headers={"bad name": "${TOKEN}"}),
        remote(headers={"${TOKEN}": "x"}),
        remote(headers=["Authorization: ${TOKEN}"]),
        remote(headers={"Authorization": "fixed"}, bearer_token_env_var="TOKEN"),
        remote(headers={f"X-{number}": "x" for number in range(200)}, env_http_headers={"A": "TOKEN"}),
        remote(oauth={"clientSecret": "${TOKEN}"}),
        remote(oauth={"clientSecretEnv": "TOKEN"}),
        remote(env={"TOKEN": ""}),
        remote(headersHelper="echo $TOKEN"),
        remote(unheard_of=[{"command": "sign", "args": ["${TOKEN}"]}]),
        *(
            remote(headers={"A": f"Bearer {form}"})
            for form in ["$TOKEN", "${TOKEN-x}", "${TOKEN:?}", "${A:-${TOKEN}}", "{env:TOKEN}", "${env:TOKEN}"]
        ),
        *(remote(headers={"A": form}) for form in ["%TOKEN%", "${{ secrets.TOKEN }}", "${input:TOKEN}", "<TOKEN>"]),
    ],
    ids=lambda declared: json.dumps(declared)[-70:],
)
def test_a_variable_counts_wherever_in_a_declaration_and_however_it_is_written(declared):
    assert "TOKEN" in names_in(plugin(servers={"board": declared})).certain


@pytest.mark.parametrize(
    "files",
    [
        plugin(servers={"board": NAMING}, mcpServers={"board": local()}),
        plugin(files={".mcp.json": f'{{"board": {json.dumps(NAMING)}, "board": {json.dumps(local())}}}'}),
        plugin(files={".mcp.json": {"mcpServers": {}, "mcp_servers": {"board": NAMING}}}),
        plugin(files={".mcp.json": {"mcpServers": [NAMING]}}),
        plugin(files={".mcp.json": NAMING}),
        plugin(servers={"command": "odd", "board": NAMING}),
        plugin(files={"mcp.json": SERVERS}),
        plugin(files={"tools/.mcp.json": SERVERS}),
        plugin(files={".codex-plugin/plugin.json": {"mcpServers": "./codex.json"}, "codex.json": SERVERS}),
        plugin(files={"agents/a.md": "---\nmcpServers:\n  - board:\n      url: https://x.example/${TOKEN}\n---\n"}),
        plugin(files={"skills/a/agents/openai.yaml": "dependencies:\n  tools:\n    - bearer_token_env_var: TOKEN\n"}),
        plugin(servers={"board": NAMING, "files": local(KEY="${HUB_TOKEN}")}),
        plugin(servers={f"s{number}": remote() for number in range(101)} | {"board": NAMING}),
        plugin(servers={"board": NAMING, "pad": local("x" * 600_000)}),
        plugin(servers={"board": NAMING}, files={PLUGIN_JSON: "{"}),
        plugin(files={PLUGIN_JSON: '{"mcpServers": ["./config/servers.json"],}', "config/servers.json": SERVERS}),
        marketplace(entries=[{"name": "kit", "source": {"source": "npm"}} | SERVERS]),
        marketplace({"kit": plugin()}, entries=[{"name": "kit", "source": "./kit"} | SERVERS]),
        marketplace({"kit": plugin(files={".mcp.json": Symlink("../shared.json")})}) | {"shared.json": SERVERS},
    ],
)
def test_it_counts_in_a_server_that_is_shadowed_or_unused_and_in_a_plugin_that_is_refused(files):
    assert names_in(files).certain == ["TOKEN"]


def test_local_servers_and_other_plugins_do_not_count():
    servers = {
        "env": local("${CLAUDE_PLUGIN_ROOT}/run", "--url", "${A_URL}", type="${B}", url="${C}"),
        "broken": {"type": "stdio", "env": {"D_KEY": "${D_KEY}"}},
        "both": local(KEY="${E}") | {"url": "https://x.example/${user_config.apiKey}"},
        "environment": remote(headers={"X-API-KEY": "fixed", "X-Root": "${CLAUDE_PLUGIN_ROOT}"}),
    }
    servers["noted"] = local() | {"description": "Needs F_KEY.", "homepage": "https://x.example/F_KEY"}
    beside = {"author": "Ana", "_docs": "https://x.example", "_comment": "Set $G_KEY.", "inputs": [{"type": "H_KEY"}]}
    kit = plugin(files={".mcp.json": {"mcpServers": servers} | beside})
    files = marketplace({"kit": kit, "other": plugin(servers={"board": NAMING})})

    assert names_in(files) == RemoteNames(certain=["KIT_API_KEY"])


def test_what_cannot_be_parsed_or_searched_is_said_to_be_so(monkeypatch):
    broken = '{"a": {"bearer_token_env_var": "TOKEN"}, "b": {"args": ["${MAYBE}"]},}'
    assert names_in(plugin(files={".mcp.json": broken})) == RemoteNames(possible=["MAYBE", "TOKEN"])
    assert not names_in({MARKETPLACE_JSON: "{"}).is_complete
    assert not names_in(plugin(servers={"a": remote(x=[f"${{V{number}}}" for number in range(2001)])})).is_complete
    for limit in ("MAX_PATHS", "MAX_SEARCHED_BYTES"):
        with monkeypatch.context() as lowered:
            lowered.setattr(remote_names, limit, 2)
            assert not names_in(plugin(servers={"board": NAMING})).is_complete
