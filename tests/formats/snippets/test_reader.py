import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from formats.manifests.definition import Definition, HeaderSecret
from formats.manifests.reader import parse_manifest
from formats.refusal import Refusal
from formats.snippets.reader import MAX_SNIPPET_LENGTH, read_server_json, read_snippet
from formats.text import is_one_line
from tests.formats.plugins.trees import Read
from tests.formats.samples import json_values, places, problems, replaced, seeded
from tests.support.marketplace import plugin

URL = "https://mcp.linear.example/mcp"
KEY = "lin9Xq4T7bZ2mK8pW3vR"
ENTRY = f'"linear": {{"type": "http", "url": "{URL}"}}'
SERVER_JSON = {
    "name": "example.linear/mcp",
    "description": "Issues\nand projects.",
    "version": "1.0.0",
    "icons": [{"src": "https://linear.example/icon.png"}],
    "remotes": [
        {"type": "sse", "url": "https://mcp.linear.example/sse"},
        {
            "type": "streamable-http",
            "url": URL,
            "headers": [
                {"name": "Authorization", "value": "Bearer {token}", "variables": {"token": {"default": KEY}}},
                {"name": "X-Team-Id", "isRequired": True, "default": KEY},
                {"name": "X-Region", "isRequired": False},
            ],
        },
    ],
}


def snippet(**servers):
    return json.dumps({"mcpServers": servers})


@pytest.mark.parametrize(
    "text",
    [
        f'{{"mcpServers": {{{ENTRY}}}}}',
        f'{{"mcpServers": {{"linear": {{"url": " {URL} "}}}}}}',
        f'{{"inputs": [], "servers": {{{ENTRY}}}}}',
        f'{{"editor.tabSize": 2, "mcp": {{"servers": {{{ENTRY}}}}}}}',
        f'{{"mcp": {{"linear": {{"type": "remote", "url": "{URL}"}}}}}}',
        f"{{{ENTRY}}}",
        f"{ENTRY}, // the first",
        f'"mcpServers": {{{ENTRY}}}',
        f'\ufeff```json\r\n{{ // "ours\r\n\u00a0"servers": {{ /* a\nb */ {ENTRY}, /* c */ }},\r\n}}\r\n```',
    ],
)
def test_each_clients_form_gives_the_same_definition(text):
    assert read_snippet(text).definitions == [Definition("linear", URL)]


def test_invisible_marks_leave_a_url_but_a_name_keeps_its_joiners():
    name = "نامه\u200cها"

    assert read_snippet(f'"{name}": {{"url": "{URL}\u200d"}}').definitions == [Definition(name, URL)]


def test_a_lone_server_is_named_after_its_host():
    assert read_snippet(json.dumps({"url": URL})).definitions == [Definition("Linear", URL)]


@pytest.mark.parametrize("document", [SERVER_JSON, {"server": SERVER_JSON}, {"servers": [{"server": SERVER_JSON}]}])
def test_a_registry_server_json_gives_its_streamable_remote(document):
    read = read_snippet(json.dumps(document))

    secrets = (
        HeaderSecret("apiKey", "API key", "Authorization", "Bearer {value}"),
        HeaderSecret("teamId", "X-Team-Id", "X-Team-Id"),
    )
    icon = "https://linear.example/icon.png"
    assert read.definitions == [Definition("linear", URL, "Issues and projects.", icon, "headers", secrets)]
    assert "SSE" in read.notes[0] and "X-Region" in read.notes[-1]
    assert KEY not in repr(read)


def remote(**fields):
    return SERVER_JSON | {"remotes": [{"type": "streamable-http", "url": URL} | fields]}


def test_a_registry_servers_defaults_fill_its_url_and_its_settings():
    [server] = read_server_json(
        remote(
            type="sse",
            url="https://{region}.linear.example/{version}",
            variables={"region": {"default": "eu", "choices": ["eu", "us"]}, "version": {"choices": ["v1"]}},
            headers=[
                {"name": "X-Readonly", "default": "false"},
                {"name": "X-Client", "value": "hub/{major}", "variables": {"major": {"value": "2"}}},
                {"name": "X-Team", "isRequired": True, "placeholder": "core"},
                {"name": "X-Gate", "isSecret": True, "default": "sesame"},
                {"name": "Authorization", "isRequired": True, "isSecret": True},
                {"name": "X-Api-Key", "isSecret": True, "description": "Optional, for higher limits."},
            ],
        )
    ).servers

    definition = server.definition
    assert (definition.url, definition.transport) == ("https://eu.linear.example/v1", "sse")
    assert definition.default_headers == {"X-Readonly": "false", "X-Client": "hub/2"}
    assert [(each.header, each.template) for each in definition.secrets] == [
        ("X-Team", "{value}"),
        ("X-Gate", "{value}"),
        ("Authorization", "Bearer {value}"),
    ]
    assert "default for {region}, {version}" in server.notes[1] and "X-Api-Key" in server.notes[2]


@pytest.mark.parametrize(
    ("variable", "words"),
    [
        ({"isRequired": True}, "Paste https://linear.example/{part} with your own value for {part}."),
        ({"choices": ["eu", "us"]}, "with one of eu, us for {part}."),
        ({"isSecret": True, "default": "hunter2"}, "takes a key"),
    ],
)
def test_a_registry_servers_url_that_cannot_be_filled_says_what_it_needs(variable, words):
    [problem] = problems(read_server_json, remote(url="https://linear.example/{part}", variables={"part": variable}))

    assert words in problem and "hunter2" not in problem


def test_two_remotes_of_one_server_get_different_names():
    remotes = [{"type": "streamable-http", "url": f"{URL}/{region}"} for region in ["eu", "us", "ap"]]

    read = read_snippet(json.dumps(SERVER_JSON | {"title": "Linear", "remotes": remotes}))

    assert [definition.display_name for definition in read.definitions] == ["Linear", "Linear 2", "Linear 3"]


@pytest.mark.parametrize(
    ("value", "template"),
    [
        (f"Bearer {KEY}", "Bearer {value}"),
        (f" Bearer\u00a0{KEY}", "Bearer {value}"),
        ("Bearer ${input:token}", "Bearer {value}"),
        (f"Token token={KEY}", "Token token={value}"),
        (f"Basic {KEY}==", "Basic {value}"),
        (KEY, "{value}"),
        (f"{KEY} ${{env:REST}}", "{value}"),
        (f"Bearer{KEY}", "{value}"),
    ],
)
def test_a_pasted_key_becomes_a_secret_to_fill_in(value, template):
    read = read_snippet(snippet(a={"url": URL, "headers": {"Authorization": value, "X-Api-Key": KEY, "Accept": KEY}}))

    assert [secret.template for secret in read.definitions[0].secrets] == [template, "{value}"]
    assert "left out Accept" in read.notes[-1]
    assert KEY not in repr(read)


@pytest.mark.parametrize(
    "settings", [{"oauth": {"scopes": "read write"}}, {"auth": {"CLIENT_ID": KEY, "scopes": ["read", "write"]}}]
)
def test_oauth_settings_give_an_oauth_server(settings):
    [definition] = read_snippet(snippet(a={"url": URL} | settings)).definitions

    assert definition == Definition("a", URL, auth_type="oauth", scopes=("read", "write"))


@pytest.mark.parametrize(
    ("server", "why"),
    [
        ({"command": "npx", "args": ["--key", KEY], "env": {"KEY": KEY}}, "does not know the option key"),
        ({"command": "uvx", "args": ["mcp-proxy", "--port", "8080", "uvx", "fetch", URL]}, "a bridge"),
        ({"command": "npx", "args": ["supergateway", "--stdio", "npx a", "--baseUrl", URL]}, "a bridge"),
        ({"command": "npx", "args": ["mcp-remote", "${URL}"], "env": {"URL": URL}}, "variable"),
        ({"command": "npx", "args": ["mcp-remote", URL, "--header", KEY]}, "Name: value"),
        ({"url": "https://your-team.a.example/mcp"}, "placeholder"),
        ({"url": URL, "headers": {KEY: ""}}, "HTTP header's name"),
        ({"url": URL, "headers": {"X-Mode": "a", "x-mode": "b"}}, "X-Mode twice"),
        ({"type": "ws", "url": URL}, "neither Streamable HTTP nor SSE"),
        ({"url": "${BASE}/mcp"}, "variable"),
        ({"url": "https://{tenant}.a.example/mcp"}, "variable"),
        ({"url": f"{URL}?apiKey=short"}, "seems to hold a key"),
        ({"url": f"{URL}?x={KEY}"}, "seems to hold a key"),
        ({"url": f"https://a.example/s/{KEY}/mcp"}, "seems to hold a key"),
        ({"url": "https://a.example/123e4567-e89b-12d3-a456-426614174000/mcp"}, "seems to hold a key"),
        ({"url": f"https://me:{KEY}@a.example/"}, "user name or password"),
        ({"url": URL, "headers": {f"Authorization: Bearer {KEY}": ""}}, "HTTP header's name"),
        ({"url": URL, "headers": {f"X-{n}": KEY for n in range(11)}}, "1 to 10 headers"),
    ],
)
def test_what_is_left_out_says_why_and_repeats_no_key(server, why):
    read = read_snippet(snippet(bad=server, good={"url": f"{URL}/v2/documentation?read_only=true"}))

    assert [definition.display_name for definition in read.definitions] == ["good"]
    assert read.notes[0].startswith("bad was left out: ") and why in read.notes[0]
    assert KEY not in repr(read)
    assert problems(read_snippet, snippet(bad=server)) == read.notes[:1]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (" ", "names no MCP server"),
        ('{"theme": "dark"}', "names no MCP server"),
        (f'/* a\nb */ {{\n"key": {KEY}}}', "line 3"),
        (f"{ENTRY}, {ENTRY}", "gives linear twice"),
        (f"{{'url': '{URL}'}}", "straight double quotes"),
        (f'{{"a": {{"url": "{URL}",\n"headers": {{"X-Key": "{KEY}"}}', "line 2: a closing brace is missing"),
        (f'{{"url": "{URL}"}},\n"headers": {{"X-Key": "{KEY}"}}}}', "Not valid JSON at line 1"),
        (f'Codex:\n\n[mcp_servers.a]\nurl = "{URL}"\nbearer_token = {KEY}', "Not valid TOML at line 5"),
        ("[mcp_servers.a]\n" + "a." * 100 + "b = 1", "Line 2 has more than 64 dots"),
        (f"mcp_servers:\n  a: &a\n    url: {URL}\n  b: *a", "Not valid YAML at line 4"),
        (f"mcp_servers:\n  a:\n    url: {URL}\n    url: {KEY}", "Not valid YAML at line 3"),
        (f'claude mcp add a {URL} \\\n -H "X-Key: {KEY}', "quote at line 2"),
        (f"$ node server.js --key {KEY}", "the member's machine"),
        (f"claude mcp add --api-key {KEY} a -- server", "a was left out: it runs code"),
        (f"cursor://anysphere.cursor-deeplink/mcp/install?name=a&config={KEY}", "install link"),
        (f"Authorization: Bearer {KEY}", "names no MCP server"),
        pytest.param("{}\n" * 101, "more than 100 snippets", id="sections"),
        pytest.param(snippet(**{f"s{n}": {"command": "a"} for n in range(501)}), "more than 500 entries", id="entries"),
        pytest.param(f"url: {URL}".ljust(32 * 1024 + 1), "YAML is read only", id="long YAML"),
        (json.dumps({"name": "a/b", "packages": []}), "neither a URL nor a package"),
    ],
)
def test_a_snippet_with_nothing_usable_is_refused(text, words):
    [problem] = problems(read_snippet, text)

    assert words in problem and KEY not in problem


@pytest.mark.parametrize(
    "entry",
    [
        {"serverUrl": URL, "transport": "Streamable_HTTP", "headers": {" Authorization ": "Bearer ${KEY}"}},
        {"url": URL, "bearer_token_env_var": "KEY"},
        {"httpUrl": URL, "http_headers": {"Authorization": "Bearer ${KEY}"}},
    ],
)
def test_an_entry_means_the_same_pasted_as_in_a_plugin(entry):
    [pasted] = read_snippet(json.dumps({"mcp_servers": {"a": entry}})).definitions
    [in_plugin] = Read(plugin(servers={"a": entry})).contents.remote_servers

    assert pasted.url == in_plugin.url == URL
    assert {each.header: each.filled("${KEY}") for each in pasted.secrets} == in_plugin.headers
    assert in_plugin.headers == {"Authorization": "Bearer ${KEY}"}


@pytest.mark.parametrize("fields", [{"headers": [f"Authorization: Bearer {KEY}"]}, {"headersHelper": "./sign"}])
def test_headers_that_cannot_be_read_are_not_dropped_in_silence(fields):
    read = read_snippet(snippet(a={"url": URL} | fields))

    assert read.notes[0].startswith(f"a: left out {next(iter(fields))}, ") and KEY not in repr(read)


def test_a_snippet_may_have_twenty_servers_and_a_stated_length():
    servers = {f"s{number}": {"url": URL} for number in range(20)}

    assert len(read_snippet(snippet(**servers).ljust(MAX_SNIPPET_LENGTH)).definitions) == 20
    assert "more than 20" in problems(read_snippet, snippet(**servers, last={"url": URL}))[0]
    assert "longer than" in problems(read_snippet, snippet(**servers).ljust(MAX_SNIPPET_LENGTH + 1))[0]


BASES = [
    SERVER_JSON,
    {"mcpServers": {"a": {"type": "http", "url": URL, "headers": {"X-Key": "k"}, "oauth": None, "transport": None}}},
    {"mcpServers": {"a": {"command": "npx", "args": ["mcp-remote", URL, "--header", "A:${B}"], "env": {"B": "c"}}}},
]


@settings(seeded, max_examples=300)
@given(
    st.sampled_from([(base, path) for base in BASES for path in places(base)]),
    json_values(["url", "headers", "name", "scopes", "servers", "command", URL]),
)
def test_any_snippet_is_refused_or_gives_valid_definitions(place, value):
    try:
        read = read_snippet(json.dumps(replaced(*place, value)))
    except Refusal as refusal:
        lines = refusal.problems
    else:
        lines = read.notes
        assert all(each.program or parse_manifest(each.as_manifest()) == each for each in read.definitions)
    assert all(map(is_one_line, lines))
