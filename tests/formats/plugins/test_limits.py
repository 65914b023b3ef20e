import copy
import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from formats.json_values import strings_in
from formats.plugins import documents, manifest
from formats.plugins.bundles import copying
from formats.plugins.components import hooks
from formats.plugins.contents import VARIABLE
from formats.plugins.marketplaces import reader as marketplaces
from formats.plugins.mcp_servers import reader
from formats.refusal import Refusal
from formats.text import is_one_line
from formats.urls.origins import parse_url
from tests.formats.plugins.trees import Node, Read, listing, refusal_of
from tests.formats.samples import json_values, places, seeded
from tests.support.git_host import Symlink
from tests.support.marketplace import MARKETPLACE_JSON, PLUGIN_JSON, elsewhere, local, marketplace, plugin, remote


def padded(document, size):
    return json.dumps(document).ljust(size)


def link_chain(length):
    links = {f"{n}": Symlink(f"{n + 1}") for n in range(1, length)}
    return plugin(files={".mcp.json": Symlink("1"), f"{length}": {}} | links)


@pytest.mark.parametrize(
    ("limit", "make", "words"),
    [
        (
            marketplaces.MAX_ENTRIES,
            lambda n: marketplace({"linear": plugin()}, entries=[{}] * (n - 1)),
            "at most 5,000 plugins",
        ),
        (
            marketplaces.MAX_MARKETPLACE_BYTES,
            lambda n: {MARKETPLACE_JSON: padded({"name": "a", "plugins": [{"name": "linear", "source": "./"}]}, n)},
            "larger than 5,120 KB",
        ),
        (documents.MAX_DOCUMENT_BYTES, lambda n: {PLUGIN_JSON: padded({}, n)}, "larger than 512 KB"),
        (documents.MAX_NESTING, lambda n: {PLUGIN_JSON: '{"a":' * n + "1" + "}" * n}, "nested more than 32"),
        (copying.MAX_FILES, lambda n: plugin(files={f"{i}": Node() for i in range(n - 2)}), "more than 10,000 files"),
        (copying.MAX_DEPTH, lambda n: plugin(files={"/".join("a" * n): ""}), "more than 32 levels"),
        (copying.MAX_PATH_LENGTH, lambda n: plugin(files={("a" * 199 + "/") * 2 + "b" * (n - 400): ""}), "512 char"),
        (copying.MAX_PLUGIN_BYTES, lambda n: {PLUGIN_JSON: "{}", "a": bytes(n - 2)}, "more than 50 MB"),
        (reader.MAX_SERVERS, lambda n: plugin(servers={f"s{i}": local() for i in range(n)}), "more than 100 MCP"),
        (hooks.MAX_HOOKS, lambda n: plugin(hooks={"Stop": [{"hooks": [{}] * n}]}), "more than 500 hooks"),
        (manifest.MAX_LISTED, lambda n: plugin(agents=["./a.md"] * n), "at most 1,000 paths"),
        (8, link_chain, "long chain of links"),
    ],
)
def test_a_plugin_at_a_limit_is_read_and_one_past_it_is_refused(limit, make, words):
    assert Read(make(limit)).contents.name == "linear"
    assert words in refusal_of(Read, make(limit + 1))


@pytest.mark.parametrize(
    ("limit", "make"),
    [
        (80, lambda n: {"a" * n: local()}),
        (200, lambda n: {"a": local("x", *"a" * n)}),
        (8192, lambda n: {"a": local("x", "a" * n)}),
        (10, lambda n: {"a": remote(headers={f"X-{i}": "1" for i in range(n)})}),
        (1024, lambda n: {"a": remote(headers={"X": "a" * n})}),
        (20, lambda n: {"a": remote(scopes=["read"] * n)}),
    ],
)
def test_a_part_of_a_server_past_its_limit_is_left_out_with_a_note(limit, make):
    assert Read(plugin(servers=make(limit))).contents.notes == []
    assert "left out" in Read(plugin(servers=make(limit + 1))).contents.notes[0]


def test_a_small_repo_that_repeats_one_folder_a_billion_times_is_refused():
    folder = Node()
    for _ in range(9):
        folder, inner = Node(), folder
        folder.children = dict.fromkeys("0123456789", inner)

    assert "more than 10,000 files" in refusal_of(Read, plugin(files={"a": folder}))


def test_notes_are_cut_short():
    notes = Read(plugin(files={f"{n}": Symlink("gone") for n in range(103)})).contents.notes

    assert (len(notes), notes[-1]) == (101, "And 3 more notes.")


_SERVERS = {
    "a": remote(token="KEY", http_headers={"X": "1"}, env_http_headers={"Y": "Z"}, oauth={"scopes": ["read"]}),
    "b": local("x", "${user_config.key}", KEY="1"),
}
_HOOKS = {"Stop": [{"matcher": "x", "hooks": [{"type": "command", "command": "${CLAUDE_PLUGIN_ROOT}/x", "args": []}]}]}
_FILES = marketplace(
    entries=[
        {"name": "linear", "source": "./", "strict": True, "skills": ["./skills/a"], "hooks": _HOOKS, "category": "x"},
        elsewhere("far", "https://git.example/a/b", path="p", ref="main", sha="1" * 40),
    ],
    metadata={"pluginRoot": "."},
) | plugin(servers=_SERVERS, skills=["a"], commands=["b"], userConfig={"key": {"default": "1"}}, agents=["./commands"])
_FILES[PLUGIN_JSON] |= {"commands": {"c": {"source": "./commands/b.md"}, "d": {"content": "x"}}, "monitors": [{}]}
_WORDS = ["", ".", "./", "..", "skills", "mcpServers", "hooks", "source", "url", "command", "sse", "${A}", "${A:-\0}"]
_FRONT_MATTER = st.text("'\"|>\\Uu0F\n\0 :&*[", max_size=12).map(lambda text: f"---\ndescription: {text}\n---\n")
_CHANGE = st.tuples(st.sampled_from(list(places(_FILES))), json_values(_WORDS) | st.just(False))


@settings(seeded, max_examples=300)
@given(st.lists(_CHANGE, min_size=1, max_size=3), _FRONT_MATTER)
def test_the_reader_only_accepts_or_refuses_and_all_that_it_says_is_safe_to_store_and_show(changes, skill):
    files = json.loads(json.dumps(_FILES | {"skills/a/SKILL.md": skill}))
    for (*steps, last), value in sorted(changes, key=lambda change: -len(change[0])):
        holder = files
        for step in steps:
            holder = holder[step]
        holder[last] = copy.deepcopy(value) if steps else json.dumps(value)

    said = []
    try:
        said.append(listing(files).model_dump())
        read = Read(files)
    except Refusal as refusal:
        said.append(refusal.problems)
    else:
        contents = read.contents
        said.append(contents.model_dump(exclude={"local_servers"}))
        said += [re.sub("[\n\t]", "", text) for s in contents.local_servers for text in strings_in(s.model_dump())]
        assert all(parse_url(server.url) and not VARIABLE.search(server.url) for server in contents.remote_servers)
        assert all(item.path in read.files for item in contents.commands + contents.agents)
        assert read.manifest["name"] == "linear" and "mcpServers" not in read.manifest
    assert all(map(is_one_line, strings_in(said)))
