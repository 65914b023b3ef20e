"""Pasted commands that become hosted servers."""

import base64
import json
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from formats.hosted.program import Program, ProgramSecret
from formats.hosted.reader import hosted_data, parse_hosted
from formats.refusal import Refusal
from formats.snippets.kinds import kind_of
from formats.snippets.reader import read_snippet
from formats.text import is_one_line
from tests.formats.samples import json_values, places, problems, replaced, seeded

KEY = "Zq8Xv3LmT7pK2wRb9NcY"
ARGS = ["-y", "@forge/mcp@1.2.0", "--read-only"]
LINE = f"npx {' '.join(ARGS)}"
ENV = {"FORGE_TOKEN": KEY, "REGION": "eu west"}
ENTRY = {"command": "npx", "args": ARGS, "env": ENV}
SET = f"FORGE_TOKEN={KEY} REGION='eu west'"
OPTIONS = f"-e FORGE_TOKEN={KEY} --env 'REGION=eu west'"
TOKEN = ProgramSecret("forge_token", "Forge token", "FORGE_TOKEN")
FORGE = Program("npm", "@forge/mcp", "1.2.0", args=("--read-only",), env={"REGION": "eu west"}, secrets=(TOKEN,))


def entry(**fields):
    return json.dumps({"mcpServers": {"forge": ENTRY | fields}})


def read(text):
    [server] = read_snippet(text).servers
    assert KEY not in repr(server)
    return server.definition.program, " ".join(server.notes)


def run(*args, **env):
    return read(entry(args=["forge", *args], env=env))


FORMS = {
    "Claude": entry(),
    "VS Code": json.dumps({"servers": {"f": ENTRY | {"type": "stdio", "env": ENV | {"FORGE_TOKEN": "${input:t}"}}}}),
    "Zed": json.dumps({"context_servers": {"f": {"command": {"path": "npx", "args": ARGS, "env": ENV}}}}),
    "OpenCode": json.dumps({"mcp": {"f": {"type": "local", "command": ["npx", *ARGS], "environment": ENV}}}),
    "Codex": f'[mcp_servers.f]\ncommand = "npx"\nargs = {ARGS}\nenv_vars = ["FORGE_TOKEN"]\n\n'
    '[mcp_servers.f.env]\nREGION = "eu west"',
    "Goose": f"extensions:\n  f:\n    type: stdio\n    cmd: npx\n    args: {ARGS}\n    env_keys: [FORGE_TOKEN]\n"
    "    envs:\n      REGION: eu west",
    "a list of variables": entry(env=[f"FORGE_TOKEN={KEY}", {"name": "REGION", "value": "eu west"}]),
    "cmd": entry(command="cmd", args=["/c", "npx", *ARGS]),
    "a path with a space": entry(command="C:\\Program Files\\nodejs\\npx.cmd"),
    "a shell": entry(command="/bin/bash", args=["-lc", f"{SET} {LINE}"], env={}),
    "the machine's variables": entry(env=ENV | {"PATH": "/opt/bin", "SystemRoot": "C:\\Windows"}),
    "a line": f"$ {SET} {LINE}",
    "env": f"env {SET} /usr/local/bin/{LINE} &",
    "continued": f"FORGE_TOKEN=\"{KEY}\" \\\n  REGION='eu west' \\\n  {LINE}",
    "exports": f"```sh\nexport FORGE_TOKEN=<your token>  # Get one first\nexport REGION='eu west'\n\n{LINE}\n```",
    "PowerShell": f'$env:FORGE_TOKEN = "{KEY}"; $env:REGION="eu west"\n"C:\\Program Files\\nodejs\\npx.cmd" {LINE[4:]}',
    "in prose": f"Run `{SET} {LINE}` to start it.",
    "claude": f"claude mcp add --transport stdio forge {OPTIONS} -- {LINE}",
    "several after one -e": f"claude mcp add forge -e {SET} -- cmd /c {LINE}",
    "options after the command": f"gemini mcp add forge npx {OPTIONS} -s user -- {LINE[4:]}",
    "codex": f"codex mcp add forge {OPTIONS} -- {LINE}",
    "add-json": f"claude mcp add-json forge '{json.dumps(ENTRY)}'",
    "Cursor's link": f"cursor://x/mcp/install?name=f&config={base64.b64encode(json.dumps(ENTRY).encode()).decode()}",
    "VS Code's link": f"vscode:mcp/install?{quote(json.dumps(ENTRY | {'name': 'f'}))}",
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_program(form):
    assert kind_of(FORMS[form]) == "snippet"
    assert read(FORMS[form])[0] == FORGE


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("npx forge@latest a", Program("npm", "forge", args=("a",))),
        ("npx --yes -p @forge/cli@^2 serve -y", Program("npm", "@forge/cli", "^2", "serve", ("-y",))),
        ("npm exec --yes forge -- --a", Program("npm", "forge", args=("--a",))),
        ("pnpm dlx forge@next", Program("npm", "forge", "next")),
        ("pnpm --package=forge dlx serve", Program("npm", "forge", command="serve")),
        ("bunx --bun forge", Program("npm", "forge")),
        ("npx --registry https://registry.npmjs.org/ forge", Program("npm", "forge")),
        ("uvx Forge_MCP@1.2", Program("pypi", "forge-mcp", "1.2")),
        ("uvx 'forge[pg,cli]==1' -p 2", Program("pypi", "forge", "1", args=("-p", "2"), extras=("cli", "pg"))),
        (
            "uvx -p 3.12 --with 'a>=1,<2,b[c,d]' --from 'forge>=2' serve",
            Program("pypi", "forge", ">=2", "serve", requirements=("a<2,>=1", "b[c,d]")),
        ),
        ("uv tool run forge", Program("pypi", "forge")),
        ("uv run --with a --with forge forge", Program("pypi", "forge", command="forge", requirements=("a",))),
        ("pipx run --spec forge==3 serve", Program("pypi", "forge", "3", "serve")),
    ],
)
def test_launchers_name_the_package(line, expected):
    assert kind_of(line) == "snippet" and read(line)[0] == expected


@pytest.mark.parametrize(
    ("line", "why"),
    [
        (f"docker run -i -e TOKEN={KEY} forge", "Docker image"),
        (f"npx git+https://{KEY}@git.example/forge", "from git, a URL or a folder"),
        ("npx forge/mcp", "from git"),
        ("uvx --from . forge", "from git"),
        ("uvx --with git+https://git.example/a forge", "from git"),
        ("npx tsx src/index.ts", "the member's machine"),
        ("uvx --from forge python -m forge", "the member's machine"),
        ("uv --directory /src run forge", "the member's machine"),
        ("node build/index.js", "put this command in a plugin"),
        ("python3 -m forge", "paste uvx"),
        (f"uvx --index-url https://me:{KEY}@pypi.example/simple forge", "another index"),
        ("npm_config_registry=https://npm.example npx forge", "another index"),
        ("npx -p a -p b c", "several npm packages"),
        (f"npx -y {KEY}", "seems to be a key"),
        (f"{KEY}=1 npx forge", "not named like API_KEY"),
        ("npx -y @smithery/cli install forge", "an installer"),
        ("npx -y <package>", "placeholder"),
        ('{"args": ["-y", "forge"]}', "has no command"),
        pytest.param(f"npx forge {'a' * 8001}", "longer than 8,000", id="long"),
        ("npx -y", "names no package"),
        (entry(command="sh", args=["-c", "npx forge | tee log"]), "several commands"),
        (entry(args=["forge"] * 201), "more than 200 arguments"),
        (entry(env={f"TOKEN_{n}": KEY for n in range(21)}), "at most 20"),
    ],
)
def test_what_cannot_be_hosted_says_why(line, why):
    [problem] = problems(read_snippet, line)

    assert why in problem and KEY not in problem


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("API_KEY", ""),
        ("DB_PASS", "1234"),
        ("PASSWORD", "/a/swordfish"),
        ("MODE", KEY),
        ("X", "hunter2#Blue!"),
        ("X", f"ghp_{KEY}"),
        ("TENANT_ID", f"sk-{KEY}"),
        ("DB", "postgres://ada:swordfish@db/a"),
        ("DB", "'redis://cache'"),
        ("DB", "Server=db;User Id=ada;Password=swordfish"),
        ("DB", "ada:swordfish@tcp(db)/a"),
        ("HOOK", f"https://hooks.example/{KEY}"),
        ("AUTH_URL", "https://a.example/?token=swordfish"),
        ("HEADERS", '{"Authorization": "Bearer swordfish"}'),
        ("CONFIG", '{"db": {"password": "swordfish"}}'),
        ("SITE", "<your-site>"),
        ("SITE", "https://your-team.example"),
        ("SITE", "${SITE}"),
        ("SITE", "%SITE%"),
        ("X", "${API_KEY:-swordfish}"),
    ],
)
def test_a_credential_or_placeholder_becomes_a_secret(name, value):
    (in_env, notes), (in_args, _) = run(**{name: value}), run(f"--{name.lower()}={value}")

    assert in_env.env == {} and [each.env for each in in_env.secrets] == [name] and name in notes
    assert in_args.args == (f"--{name.lower()}={{{in_args.secrets[0].key}}}",)
    assert "swordfish" not in f"{in_env} {in_args} {notes}"


def test_plain_settings_stay():
    env = {
        "TZ": "America/New_York",
        "PYTHONIOENCODING": "utf-8",
        "NODE_OPTIONS": "--max-old-space-size=4096",
        "AUTH_MODE": "oauth",
        "MAX_TOKENS": "4096",
        "USE_TOKEN": "false",
        "TENANT_ID": "123e4567-e89b-12d3-a456-426614174000",
        "BASE_URL": "http://127.0.0.1:8123/v1",
        "TOOLS": "list_keys,get_issue",
        "FILTER": '{"state": "open"}',
        "MODEL": "gpt-4o-mini",
        "EMAIL": "ada@acme.example",
        "EMPTY": "",
    }
    args = ("--no-auth", "serve", "--authentication", "azcli", "--glob=**/*.md", "--path", "/users/{id}", "a=b")

    program, _ = run(*args, **env, LEVEL="${LEVEL:-info}")

    assert (program.args, program.env, program.secrets) == (args, env | {"LEVEL": "info"}, ())


@pytest.mark.parametrize(
    ("args", "kept", "title"),
    [
        (["--api-key", "swordfish"], ["--api-key", "{api_key}"], "API key"),
        (["--password", "-swordfish"], ["--password", "{password}"], "Password"),
        (["--token swordfish"], ["--token {token}"], "Token"),
        (["-k", KEY], ["-k", "{value}"], "Value"),
        ([f"-p{KEY}"], ["{value}"], "Value"),
        (["-H", "Authorization: Bearer swordfish"], ["-H", "Authorization: Bearer {authorization}"], "Authorization"),
        (["--set", "GITHUB_PAT=swordfish"], ["--set", "GITHUB_PAT={github_pat}"], "GitHub PAT"),
        (["mysql://ada:swordfish@db/a"], ["{connection_string}"], "Connection string"),
        (["${input:org-name}"], ["{org_name}"], "Org name"),
        (["<your-api-key>"], ["{api_key}"], "API key"),
    ],
)
def test_a_secret_takes_only_its_part_of_an_argument(args, kept, title):
    program, _ = run(*args)

    assert (list(program.args), [each.title for each in program.secrets]) == (kept, [title])


def test_an_argument_that_names_a_variable_shares_its_secret():
    program, _ = run("--token", "${FORGE_TOKEN}", FORGE_TOKEN=KEY)

    assert (program.args, program.secrets) == (("--token", "{forge_token}"), (TOKEN,))


def test_the_title_of_a_secret_in_json_names_its_members():
    program, _ = run(MCP_HEADERS={"Authorization": f"Bearer {KEY}", "Forge-Version": "2"})

    assert program.secrets[0].title == "MCP headers (JSON with Authorization, Forge-Version)"


@pytest.mark.parametrize(
    ("args", "env", "hosts"),
    [
        ([f"postgresql://ada:{KEY}@DB.internal/a"], {}, ["db.internal:5432"]),
        (["--url=https://api.forge.example/v1"], {"B": "http://[::1]:81"}, ["[::1]:81", "api.forge.example:443"]),
        ([], {"DB": f"mongodb://a:{KEY}@one:1,two/x"}, ["one:1", "two:27017"]),
        (["--host", "cache", "--port", "7"], {"PGHOST": "db", "BIND_HOST": "127.0.0.1"}, ["cache:7", "db:5432"]),
        ([], {"DB": f"Server=tcp:db,1444;Password={KEY}", "B": f"host=pg password={KEY}"}, ["db:1444", "pg:5432"]),
        ([], {"DB": "postgres://ada:12/fish@db/a", "B": "postgres://ada:sword@fish/x@db"}, []),
        ([], {"A": "https://your-team.forge.example", "B": "https://api.example.com", "C": "http://${HOST}"}, []),
    ],
)
def test_named_hosts_are_proposed(args, env, hosts):
    program, notes = run(*args, **env)

    assert list(map(str, program.hosts)) == hosts
    assert ("It will have no network" in notes) == (not hosts)


@pytest.mark.parametrize("path", ["/Users/ada/notes", "~/notes", ".", "C:\\notes", "${workspaceFolder}", "--db=a.db"])
def test_the_members_files_are_warned_of(path):
    program, notes = run(path)

    assert program.args == (path,) and "sees none of the member's files" in notes


def test_a_paste_with_both_kinds_gives_each_once():
    bridge = {"command": "npx", "args": ["mcp-remote", "https://wiki.example/mcp"]}
    servers = {"live": ENTRY, "staging": ENTRY, "wiki": bridge, "image": {"command": "docker"}}

    snippet = read_snippet(f"{json.dumps({'mcpServers': servers})}\n\nOr:\n\n{SET} {LINE}")

    kinds = [(each.display_name, each.transport) for each in snippet.definitions]
    assert kinds == [("live", "stdio"), ("staging", "stdio"), ("wiki", "http")] and len(snippet.left_out) == 1


PACKAGE = {
    "registryType": "pypi",
    "identifier": "forge",
    "version": "1.2.0",
    "transport": {"type": "stdio"},
    "runtimeArguments": [
        {"type": "named", "name": "--from", "value": "forge[mcp]==1.1"},
        {"type": "positional", "value": "serve"},
        {"type": "named", "name": "--stdio"},
    ],
    "packageArguments": [
        {"type": "named", "name": "--team", "isRequired": True},
        {"type": "named", "name": "--debug", "format": "boolean", "default": "false"},
        {"type": "positional", "value": "key={key}", "variables": {"key": {"isSecret": True, "default": KEY}}},
    ],
    "environmentVariables": [
        {"name": "PHRASE", "isSecret": True, "isRequired": True, "default": "swordfish"},
        {"name": "EXTRA_KEY", "isSecret": True, "isRequired": False},
        {"name": "URL", "value": "https://{zone}.forge.example", "variables": {"zone": {"default": "eu"}}},
        {"name": "LEVEL", "choices": ["info", "debug"]},
    ],
}
SERVER_JSON = {"name": "example.forge/mcp", "packages": [{"registryType": "oci", "identifier": "forge"}, PACKAGE]}


def test_a_server_json_gives_its_package():
    program, notes = read(json.dumps(SERVER_JSON))

    assert (program.package, program.version, program.command, program.extras) == ("forge", "1.2.0", "serve", ("mcp",))
    assert program.args == ("--stdio", "--team", "{team}", "key={key}")
    assert [(each.key, each.env) for each in program.secrets] == [("phrase", "PHRASE"), ("key", ""), ("team", "")]
    assert (program.env, str(*program.hosts)) == ({"URL": "https://eu.forge.example"}, "eu.forge.example:443")
    assert "1 optional secret: EXTRA_KEY" in notes and "swordfish" not in f"{program} {notes}"


def test_a_server_json_prefers_its_url():
    program, notes = read(json.dumps(SERVER_JSON | {"remotes": [{"type": "sse", "url": "https://forge.example/sse"}]}))

    assert program is None and "also lists forge on PyPI" in notes


@pytest.mark.parametrize(
    ("fields", "why"),
    [
        ({"registryType": "oci"}, "a Docker image"),
        ({"transport": {"type": "streamable-http"}}, "speak stdio"),
        ({"registryBaseUrl": "https://pypi.example"}, "public registry"),
        ({"identifier": "other"}, "another package than the one that it lists"),
        ({"identifier": "--from=other"}, "name is not valid"),
    ],
)
def test_a_listed_package_that_cannot_be_hosted_says_why(fields, why):
    assert why in problems(read_snippet, json.dumps(SERVER_JSON | {"packages": [PACKAGE | fields]}))[0]


@settings(seeded, max_examples=200)
@given(
    st.sampled_from([(base, path) for base in (SERVER_JSON, json.loads(entry())) for path in places(base)]),
    json_values(["name", "value", "variables", "isSecret", "--token", "{a}", "${B}", "-p", "--", "a=b://c"]),
)
def test_any_entry_is_refused_or_gives_a_program_that_reads_back_the_same(place, value):
    try:
        snippet = read_snippet(json.dumps(replaced(*place, value)))
    except Refusal as refusal:
        lines = refusal.problems
    else:
        lines = snippet.notes
        hosted = [each for each in snippet.definitions if each.program]
        assert all(parse_hosted(hosted_data(each)).program == each.program for each in hosted)
    assert all(map(is_one_line, lines))


def test_no_value_silently_becomes_empty():
    program, _ = run("--top-p", 0.9, HEAT=0.5, BLANK="", UNSET=None, FORGE_TOKEN=None)

    assert (program.args, program.env, program.secrets) == (("--top-p", "0.9"), {"HEAT": "0.5", "BLANK": ""}, (TOKEN,))
    for text in [entry(args=["forge", None]), entry(env={"HEAT": float("nan")})]:
        with pytest.raises(Refusal, match="neither text nor a number"):
            read_snippet(text)
