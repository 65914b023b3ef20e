import base64
import json
import random
from collections import Counter
from urllib.parse import quote

import pytest

from formats.manifests.definition import Definition, HeaderSecret
from formats.refusal import Refusal
from formats.snippets.kinds import kind_of
from formats.snippets.reader import read_snippet

URL = "https://mcp.forge.example/mcp"
KEY = "frg9Xq4T7bZ2mK8pW3vR"
AUTH, READONLY = f"Authorization: Bearer {KEY}", "X-Readonly: true"
HEADERS = {"Authorization": f"Bearer {KEY}", "X-Readonly": "true"}
ENTRY = {"type": "http", "url": URL, "headers": HEADERS}
NAMED = json.dumps({"name": "forge"} | ENTRY)
OPTIONS = f'--header "{AUTH}" --header "{READONLY}"'
BRIDGE = ["mcp-remote", URL, "--header", AUTH, "--header", READONLY]
FORGE = Definition(
    "forge",
    URL,
    auth_type="headers",
    secrets=(HeaderSecret("apiKey", "API key", "Authorization", "Bearer {value}"),),
    default_headers={"X-Readonly": "true"},
)


def settings(key="mcpServers", **entry):
    return json.dumps({key: {"forge": entry}}, indent=2)


def in_base64(entry):
    return base64.b64encode(json.dumps(entry).encode()).decode()


def escaped(text, quote_mark):
    return text.replace('"', quote_mark)


FORMS = {
    "mcp-remote": settings(command="npx", args=["-y", *BRIDGE]),
    "mcp-remote with env": settings(
        command="C:\\Users\\O'Neil\\bunx.cmd",
        args=["mcp-remote@latest", "--debug", URL, "9696", "--header", "Authorization:${AUTH}", f"--header {READONLY}"],
        env={"AUTH": f"Bearer {KEY}"},
    ),
    "cmd /c": settings(command="cmd", args=["/c", "pnpm", "dlx", *BRIDGE, "--transport", "http-only"]),
    "sh -c": settings(command="bash", args=["-c", f"npx -p mcp-remote@1.0 mcp-remote-client {URL} {OPTIONS}"]),
    "one command line": settings(command=f"npx mcp-remote {URL} {OPTIONS}"),
    "mcp-proxy": settings(
        command="uvx",
        args=["mcp-proxy", "--transport=streamablehttp", "-H", "X-Readonly", "true", URL],
        env={"API_ACCESS_TOKEN": KEY},
    ),
    "supergateway": settings(
        command="docker",
        args=["run", "supercorp/supergateway", "--streamableHttp", URL, "--oauth2Bearer", KEY, "--header", READONLY],
    ),
    "Windsurf": settings(serverUrl=URL, headers=HEADERS | {"X-Readonly": True}),
    "Gemini": settings(httpUrl=URL, headers=HEADERS, oauth={"enabled": False}),
    "Cline": settings(type="streamableHttp", url=URL, headers=HEADERS, disabled=False),
    "nested transport": settings(transport=ENTRY),
    "Visual Studio": settings("servers", url=URL, requestInit={"headers": HEADERS}),
    "Amp": settings("amp.mcpServers", **ENTRY),
    "Zed": settings("context_servers", command={"path": "npx", "args": BRIDGE}, settings={}),
    "OpenCode": settings("mcp", type="local", command=["npx", *BRIDGE]),
    "Claude's projects": json.dumps({"projects": {"/home/ada": {"mcpServers": {"forge": ENTRY}}}}),
    "curly quotes": f"{{“forge”: {{“url”: “{URL}”, “headers”: {json.dumps(HEADERS)}}}}}",
    "a fragment": f'Add this:\n  ...\n  "forge": {json.dumps(ENTRY)},\n  ...\n  }}\n}}\nThen restart.',
    "Codex": f"""model = "o9"
[mcp_servers.forge]
url = "{URL}"  # ours
bearer_token_env_var = "FORGE_TOKEN"
scopes = ["read"]
[mcp_servers.forge.http_headers]
X-Readonly = "true"
Then restart Codex.""",
    "Codex's bridge": f'```toml\n[mcp_servers."forge"]\ncommand = "npx"\nargs = {json.dumps(BRIDGE, indent=2)}\n```',
    "Goose": f"""GOOSE_MODEL: a
extensions:
  developer:
    type: builtin
  forge:
    type: streamable_http
    uri: {URL}
    headers:
      {AUTH}
      {READONLY}
""",
    "Continue": f"""name: Ours
version: 0.0.1
mcpServers:
- name: forge
  type: streamable-http
  url: {URL}
  apiKey: ${{{{ secrets.FORGE }}}}
  requestOptions:
    headers:
      {READONLY}
""",
    "claude": f"$ claude mcp add --transport http --scope user forge {URL} {OPTIONS}",
    "claude, options first": f"claude mcp add -H '{AUTH}' '{READONLY}' -t http forge {URL}.",
    "claude, no quotes": f"claude mcp add -H {AUTH} -H X-Readonly:true forge {URL} # once",
    "sh": f"export A=b\r\nclaude mcp add forge \\ \r\n  {URL} \\\r\n  {OPTIONS} && claude\r\n",
    "a terminal's prompts": f"ada@work:~$ claude mcp \\\n  add forge \\\n> {URL} \\\n> {OPTIONS}",
    "lost line breaks": f'claude mcp add forge {URL} \\ -H "{AUTH}"\n  -H "{READONLY}"',
    "comments": f'claude mcp add forge {URL} \\ # ours\n  -H "{AUTH}" \\\n  # or else\n  # not\n  -H "{READONLY}"',
    "no space after -H": f"claude mcp add forge {URL} -H'{READONLY}' -H'{AUTH}'",
    "npm exec": settings(command="npm", args=["exec", "mcp-remote", "--", *BRIDGE[1:]]),
    "a setting in env": settings(command="npx", args=[*BRIDGE[:-1], "X-Readonly:${ON}"], env={"ON": "true"}),
    "headers in two places": settings(
        url=URL, headers={"Authorization": f"Bearer {KEY}"}, requestInit={"headers": {"X-Readonly": "true"}}
    ),
    "Authorization in two fields": settings(**ENTRY, bearer_token_env_var="FORGE_TOKEN"),
    "a quotation": "> " + settings(**ENTRY).replace("\n", "\n> "),
    "a key as description": settings(**ENTRY, description=f"Uses {KEY}"),
    "a model's API": json.dumps({"type": "mcp", "server_label": "forge", "server_url": URL, "headers": HEADERS}),
    "cmd": f"C:\\> gemini mcp add -t http --trust forge ^\n  {URL} ^\n  {OPTIONS}",
    "PowerShell": f"PS C:\\> droid mcp add forge `\n  {URL} --type http `\n  {OPTIONS}",
    "a word processor": f"claude mcp add forge\u00a0{URL} –header “{AUTH}” —header ‘{READONLY}’",
    "a substitution": f'claude mcp add forge {URL} -H "Authorization: Bearer $(cat k | tr -d \'\\n\')" -H "{READONLY}"',
    "in a sentence": f"It's easy: run `claude mcp add forge {URL} {OPTIONS}`, and you're done.",
    "codex": f'codex mcp add forge --url={URL} --bearer-token-env-var FORGE -H "{READONLY}"\ncodex mcp login forge',
    "amp": f'amp mcp add forge --header "Authorization=Bearer {KEY}" --header X-Readonly=true {URL}',
    "an added bridge": f"claude mcp add forge -e 'A=Bearer {KEY}' -- npx -y mcp-remote {URL} "
    f"--header 'Authorization:${{A}}' --header '{READONLY}'",
    "add-json": f"claude mcp add-json forge '{json.dumps(ENTRY, indent=2)}' --scope user",
    "add-json in PowerShell": 'claude mcp add-json forge "' + escaped(json.dumps(ENTRY), '`"') + '"',
    "code": f"code --add-mcp '{NAMED}'",
    "code in cmd": 'code-insiders --add-mcp "' + escaped(NAMED, '\\"') + '"',
    "code in PowerShell": "code --add-mcp '" + escaped(NAMED, '\\"') + "'",
    "Cursor's link": f"cursor://anysphere.cursor-deeplink/mcp/install?name=forge&config={in_base64(ENTRY)}",
    "Cursor's badge": "[![Add](https://cursor.com/deeplink/mcp-install-dark.svg)]"
    f"(https://cursor.com/en-US/install-mcp?name=forge&amp;config={quote(in_base64(ENTRY))})",
    "VS Code's link": f"vscode:mcp/install?{quote(NAMED)}",
    "a link in HTML": f'<a href="vscode-insiders:mcp/install?{quote(NAMED)}">Install</a>',
    "VS Code's redirect": f"https://vscode.dev/redirect/mcp/install?name=forge&config={quote(json.dumps(ENTRY))}",
    "VS Code's wrapped link": f"https://insiders.vscode.dev/redirect?url={quote(f'vscode:mcp/install?{quote(NAMED)}')}",
    "Goose's link": f"goose://extension?type=streamable_http&url={quote(URL)}&name=forge"
    f"&header=Authorization%3DBearer%20{KEY}&header=X-Readonly%3Dtrue",
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_server_and_keeps_no_key(form):
    read = read_snippet(FORMS[form])

    assert kind_of(FORMS[form]) == "snippet"
    assert (read.definitions, read.left_out) == ([FORGE], [])
    assert KEY not in repr(read) and "reads no header" not in repr(read)


@pytest.mark.parametrize(
    "text",
    [
        f"{URL}\n{READONLY}",
        f"mcpServers:\n  forge:\n    url: {URL}\n    headers:\n    {READONLY}",
        settings(url=URL) + '\n\nTo change nothing, add:\n\n"headers": {"X-Readonly": "true"}',
        f"claude mcp add wiki {URL}/2 -H '{READONLY}'\n" + settings(url=URL, args=["--header", READONLY]),
    ],
)
def test_a_header_that_is_not_read_is_named(text):
    server = read_snippet(text).servers[-1]

    assert not server.definition.default_headers
    assert server.notes[-1].startswith("The text has X-Readonly in a place")


def test_an_entry_with_no_url_is_not_passed_over_in_silence():
    read = read_snippet(json.dumps({"mcpServers": {"forge": ENTRY, "wiki": {"endpoint": URL}}}))

    assert read.left_out == ["wiki was left out: it has no URL."]


def test_a_page_with_one_server_in_many_forms_gives_it_once():
    page = "\n\n".join(f"## {form}\n\n```\n{FORMS[form]}\n```" for form in ["claude", "Codex", "Zed", "Goose"])

    read = read_snippet(
        f"{page}\n\nOr run it yourself:\n\n    docker run -i forge/server\n\ncodex mcp add wiki --url {URL}/2"
    )

    assert read.definitions == [FORGE, Definition("wiki", f"{URL}/2")]
    assert len(read.left_out) == 1 and "Docker image" in read.left_out[0]


@pytest.mark.parametrize(
    "text",
    [
        f"/usr/bin/npx -y mcp-remote {URL} {OPTIONS}",
        f"curl -X POST {URL} -sSH '{AUTH}' -H '{READONLY}' -d '{{}}'",
        f"claude mcp add --env API_KEY Zk3Qp9xT7bW2 {URL} {OPTIONS}",
    ],
)
def test_a_command_with_no_name_gets_one_from_its_url(text):
    [server] = read_snippet(text).servers

    assert (server.definition.display_name, server.is_named) == ("Forge", False)
    assert (server.definition.secrets, server.definition.default_headers) == (FORGE.secrets, FORGE.default_headers)


@pytest.mark.parametrize("text", ["**Server URL:** {}", "| Endpoint | {} |", "{}"])
def test_a_labelled_url_is_taken_with_all_of_its_query(text):
    [definition] = read_snippet(text.format("https://forge.example/v2?a=b&amp;read_only=true")).definitions

    assert definition.url == "https://forge.example/v2?a=b&read_only=true"


def test_a_sentence_gives_the_url_of_a_server_and_not_of_a_page():
    [server] = read_snippet(f"See https://forge.example/docs/mcp. Connect to {URL}, with the token {KEY}.").servers

    assert server.definition == Definition("Forge", URL)
    assert server.notes[0].startswith("Only its URL was read")


@pytest.mark.parametrize(
    ("text", "transport"),
    [
        (settings(type="sse", url=URL), "sse"),
        (settings(url="https://a.example/sse/?v=1"), "sse"),
        (settings("mcp", type="remote", url="https://a.example/sse"), "sse"),
        (settings(type="http", url="https://a.example/sse"), "http"),
        (settings(httpUrl="https://a.example/sse"), "http"),
        ("a.example/v1/sse", "sse"),
        (f"claude mcp add --transport sse a {URL}", "sse"),
        (f"npx mcp-remote {URL} --transport sse-only", "sse"),
        (f"npx mcp-remote {URL} --transport sse-first", "http"),
        ("mcp-proxy https://a.example/events", "sse"),
        (f"npx supergateway --sse {URL}", "sse"),
    ],
)
def test_the_transport_is_the_one_that_the_client_would_use(text, transport):
    assert read_snippet(text).definitions[0].transport == transport


@pytest.mark.parametrize(
    ("text", "scopes", "note"),
    [
        (f'[mcp_servers.a]\nurl = "{URL}"\nscopes = ["read"]\ndisabled_tools = ["drop"]', ("read",), "list of tools"),
        (f"claude mcp add --client-id {KEY} --client-secret a {URL}", (), "OAuth client"),
        (
            f'npx mcp-remote {URL} --static-oauth-client-metadata \'{{"scope": "a b"}}\' --resource {URL}/{KEY}',
            ("a", "b"),
            "OAuth resource",
        ),
    ],
)
def test_oauth_options_give_an_oauth_server_and_a_note_on_what_is_not_kept(text, scopes, note):
    [server] = read_snippet(text).servers

    assert (server.definition.auth_type, server.definition.scopes, server.definition.url) == ("oauth", scopes, URL)
    assert note in server.notes[0] and KEY not in repr(server)


def test_a_damaged_form_is_read_or_refused_and_never_repeats_its_key():
    chance, outcomes = random.Random(1), Counter()
    for text in [*FORMS.values()] * 25:
        at = chance.randrange(len(text))
        text = text[:at] + chance.choice(["", *"\n \"'{}[]:=,#`\\\0", " -- "]) + text[at + chance.randrange(4) :]
        try:
            said = repr(read_snippet(text))
            outcomes["read"] += 1
        except Refusal as refusal:
            said = str(refusal)
            outcomes["refused"] += 1
        assert KEY not in said, text
    assert outcomes.keys() == {"read", "refused"}
