import json
import re
import tomllib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from formats import jsonc
from tests.support.agent import Agent
from tests.support.hub import REPO
from tests.support.marketplace import plugin, remote, write_files
from tests.support.packages import NO_AUTH

pytestmark = pytest.mark.slow

CONFIG = ["config", "--repo", REPO]


@pytest.fixture
def installation(hub, server):
    hub.add(server.url, auth=NO_AUTH)
    hub.approve(server.origin)
    return hub.install()


def test_it_prints_the_configuration_and_the_token_stays_the_same_next_time(hubctl, hub, installation):
    printed = hubctl(*CONFIG, "cursor")
    token = re.search(r"HUB_SESSION_TOKEN=(\w+)", printed.stderr)[1]

    assert json.loads(printed.stdout)["mcpServers"]["linear"] == {
        "url": f"{hub.url}/gateway/linear",
        "headers": {"Authorization": "Bearer ${env:HUB_SESSION_TOKEN}"},
    }
    assert Agent(hub.url, {"id": "", "token": token}).call().said == "echo ran"
    assert token in hubctl(*CONFIG, "cursor", "--with-token").stdout
    assert len(hub.all("sessions/")) == 1 and list(hubctl.folder.iterdir()) == []


def test_writing_keeps_the_rest_of_the_file_and_follows_the_installations(hubctl, hub, installation):
    mine = '\ufeff{\r\n\t// Mine\r\n\t"servers": {\r\n\t\t"own": {"url": "https://a//b"} // too\r\n\t},\r\n}\r\n'
    file = write_files(hubctl.folder, {".vscode/mcp.json": mine}) / ".vscode/mcp.json"
    hub.install(name="Own")

    said = hubctl(*CONFIG, "vscode", "--write").stderr
    written = file.read_bytes().decode()

    assert "own was left out" in said and "hubs_" not in written
    assert list(jsonc.loads(written)["servers"]) == ["own", "linear"]
    assert written.startswith(mine.partition(" // too")[0] + ", // too\r\n") and "\n" not in written.replace("\r\n", "")

    hub.delete(installation["path"])
    hubctl(*CONFIG, "vscode", "--write")
    assert jsonc.loads(file.read_text()) == jsonc.loads(mine) and "// too" in file.read_text()


def test_codexs_toml_keeps_its_comments_and_the_persons_fields_in_our_entries(hubctl, hub, installation):
    ours = f'[mcp_servers.linear]\nurl = "{hub.url}/gateway/linear"\nbearer_token_env_var = "X"\nrequired = true\n'
    file = (
        write_files(hubctl.home, {"dotfiles/codex": f'model = "o"  # Mine\n\n{ours}\n[tui]\na = 1\n'})
        / "dotfiles/codex"
    )
    (hubctl.home / ".codex").mkdir()
    (hubctl.home / ".codex/config.toml").symlink_to(file)

    hubctl(*CONFIG, "codex", "--write", "--with-token")

    written = tomllib.loads(file.read_text())
    assert file.read_text().startswith('model = "o"  # Mine\n') and written["tui"] == {"a": 1}
    assert written["mcp_servers"]["linear"].keys() == {"url", "http_headers", "required"}
    assert file.stat().st_mode & 0o777 == 0o600


def test_a_plugins_sse_server_is_typed_as_such_and_left_out_for_codex(hubctl, team, server):
    team.has({"old": plugin(servers={"old": remote(server.url, token="KEY", type="sse")})})

    vscode, codex = hubctl(*CONFIG, "vscode"), hubctl(*CONFIG, "codex")

    assert json.loads(vscode.stdout)["servers"]["old"]["type"] == "sse" and "with `hubctl run`" in vscode.stderr
    assert "old" not in codex.stdout and "old was left out" in codex.stderr


def test_a_toml_file_keeps_its_line_endings(hubctl, installation):
    file = write_files(hubctl.home, {".codex/config.toml": 'model = "o"\r\n'}) / ".codex/config.toml"

    hubctl(*CONFIG, "codex", "--write")

    assert file.read_bytes().count(b"\n") == file.read_bytes().count(b"\r\n") > 3


def test_a_token_in_a_file_that_git_would_commit_is_pointed_out(hubctl, installation):
    hubctl.git("init")

    assert "don't commit it" in hubctl(*CONFIG, "claude", "--write", "--with-token").stderr

    (hubctl.folder / ".gitignore").write_text(".mcp.json\n")
    assert "commit" not in hubctl(*CONFIG, "claude", "--write", "--with-token").stderr


@pytest.mark.parametrize("content", [b'{"mcp": {', b"[]", b'{"mcp": []}', b"\xff\xfe{\x00"])
def test_a_file_that_cannot_be_read_is_left_alone(hubctl, hub, content):
    file = write_files(hubctl.folder, {"opencode.json": content}) / "opencode.json"

    assert "left alone" in hubctl.refused(*CONFIG, "opencode", "--write")
    assert file.read_bytes() == content and hub.all("sessions/") == []


NAMES = st.sampled_from(["a", "b", "//", '"}', ","])
GAPS = st.sampled_from(["", " ", "\n  ", ' // "a", }\n', "/* , } */"])


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.dictionaries(NAMES, NAMES), NAMES, st.booleans(), st.lists(GAPS, min_size=7, max_size=7))
def test_an_edit_changes_one_member_however_the_file_is_laid_out(servers, name, last_comma, gaps):
    tokens = ["{", '"s"', ":", "{"]
    for key, value in servers.items():
        tokens += [json.dumps(key), ":", json.dumps(value), ","]
    tokens = [*(tokens if last_comma or not servers else tokens[:-1]), "}", "}"]
    text = "".join(token + gaps[at % 7] for at, token in enumerate(tokens))

    put = jsonc.put(text, ["s", name], {"x": 1})

    assert jsonc.loads(put) == {"s": servers | {name: {"x": 1}}}
    assert jsonc.loads(jsonc.remove(put, ["s", name])) == {"s": {k: v for k, v in servers.items() if k != name}}
