import json

import pytest

from formats.hosted.registries.npm_locks import check_shrinkwrap, read_npm_lock
from formats.hosted.registries.npm_packages import MAX_RELEASE_BYTES, is_from_registry, needs_newer_node, read_packument
from formats.hosted.registries.pypi_locks import read_pypi_lock
from formats.hosted.registries.pypi_projects import newest, read_project
from formats.refusal import Refusal

MIRROR = "http://127.0.0.1:1"
ENTRY = {"version": "1.0.0", "integrity": "sha512-" + "A" * 86 + "=="}
HASH = "--hash=sha256:" + "a" * 64


def npm_lock(others):
    return read_npm_lock(json.dumps({"packages": {"node_modules/top": ENTRY} | others}), "top", MIRROR)


@pytest.mark.parametrize("spec", ["", "*", "next", "^1.2.3-rc.1+b", ">=1 <2 || 3.x", "npm:a", "npm:@a/b@~1"])
def test_a_range_a_tag_or_an_alias_is_from_the_registry(spec):
    assert is_from_registry(spec)


@pytest.mark.parametrize(
    "spec",
    ["a/b", "github:a/b", "git@h.example:a", "https://h.example/a", "file:a", ".", "..", "~/a", "a.TGZ", "a.tar.gz",
     "npm:a@github:a/b", "npm:a@npm:b", "npm:../a", "workspace:*", None, {}],
)  # fmt: skip
def test_anything_else_is_not(spec):
    assert not is_from_registry(spec)


def test_only_lower_bounds_ask_for_a_newer_node():
    newer = [">=22", ">= 20.11.1", "^22 || >=24", "^18.19 || >=20.12", "22.x", ">=21 <23"]
    others = [">=18", "20", "^20.3 || >=22", "^14", ">=14 <17", "<22", "16 - 22", "*", "", None, ["22"]]

    assert [each for each in newer + others if needs_newer_node(each, "20.10.0")] == newer


def test_the_newest_version_for_a_node_is_found_among_odd_ones():
    versions = {"1.9.0": {}, "1.10.0": {"engines": ["node"]}, "1.11.0-rc.1": {}, "2.0.0": {"engines": {"node": ">=22"}}}

    assert read_packument("a", json.dumps({"versions": versions}).encode()).newest_for("20.0.0") == "1.10.0"


def test_a_version_with_an_enormous_entry_is_left_out():
    versions = {"1.0.0": {}, "2.0.0": {"bin": [[]] * MAX_RELEASE_BYTES}}

    assert list(read_packument("a", json.dumps({"versions": versions}).encode()).versions) == ["1.0.0"]


def test_half_an_emoji_does_not_spoil_a_packument():
    body = json.dumps({"readme": "cut \ud83d", "versions": {"1.0.0": {"description": "\U0001f600 \udc00"}}})

    assert read_packument("a", body.encode()).release("1.0.0").description == "\U0001f600 \ufffd"


def test_an_npm_lock_loses_its_addresses_and_then_reads_as_itself():
    lock = npm_lock({"node_modules/alias": ENTRY | {"name": "@a/b", "resolved": f"{MIRROR}/@a/b/-/1.0.0.tgz"}})

    assert [each.name for each in lock.packages] == ["@a/b", "top"] and MIRROR not in lock.text
    assert read_npm_lock(lock.text, "top") == lock


@pytest.mark.parametrize(
    ("path", "entry", "code"),
    [
        ("node_modules/a", ENTRY | {"resolved": "https://h.example/a/-/1.0.0.tgz"}, "foreign_dependency"),
        ("node_modules/a", ENTRY | {"resolved": f"{MIRROR}/b/-/1.0.0.tgz"}, "foreign_dependency"),
        ("node_modules/a", ENTRY | {"version": "file:a"}, "foreign_dependency"),
        ("node_modules/a", ENTRY | {"link": True}, "foreign_dependency"),
        ("node_modules/a", ENTRY | {"optionalDependencies": {"b": "a/b"}}, "foreign_dependency"),
        ("node_modules/top/node_modules/a", {"inBundle": True, "dependencies": {"b": "a/b"}}, "foreign_dependency"),
        ("node_modules/../a", ENTRY, "foreign_dependency"),
        ("node_modules/a", {"version": "1.0.0"}, "no_hash"),
        ("node_modules/a", ENTRY | {"integrity": "md5-" + "A" * 30}, "no_hash"),
        ("node_modules/a", {"version": "1.0.0", "inBundle": True}, "no_hash"),
        ("node_modules/a", 7, "invalid"),
    ],
)
def test_an_npm_lock_holds_only_hashed_packages_of_the_registry(path, entry, code):
    with pytest.raises(Refusal) as raised:
        npm_lock({path: entry})

    assert raised.value.code == code


def test_a_shrinkwrap_of_the_old_form_is_read_to_any_depth_but_not_its_tools():
    fork = {"version": "github:a/fork"}
    usual = {"version": "1.0.0", "resolved": "https://h.example/a/-/a-1.0.0.tgz"}
    check_shrinkwrap("top", {"dependencies": {"a": usual, "linter": fork | {"dev": True}}})

    with pytest.raises(Refusal, match="its dependency fork"):
        check_shrinkwrap("top", {"dependencies": {"a": usual | {"dependencies": {"fork": fork}}}})


def test_a_pypi_lock_is_sorted_and_then_reads_as_itself():
    lock = read_pypi_lock(f"# by uv\nTop_Level==1!2.0+x \\\n    {HASH}\na==1 \\\n  {HASH} \\\n  {HASH}\n", "top.level")

    assert lock.text == f"a==1 {HASH}\ntop-level==1!2.0+x {HASH}\n"
    assert read_pypi_lock(lock.text, "top-level") == lock


@pytest.mark.parametrize("line", ["a==1", f"a>=1 {HASH}", "a @ file:///a", "-r /a", "a==1 --hash=md5:aa"])
def test_a_pypi_lock_holds_only_pinned_and_hashed_names(line):
    with pytest.raises(Refusal):
        read_pypi_lock(f"top==1 {HASH}\n{line}\n", "top")


def test_both_forms_of_a_projects_page_say_the_same():
    name = "a-1.0+cpu-py3-none-any.whl"
    link = "../a-1.0%2Bcpu-py3-none-any.whl?x=1&y=2"
    html = f"""<A data-requires-python=">=3.9,&lt;3.10" href='{link.replace("&", "&amp;")}#sha256=AB'
        data-core-metadata=true>{name}</a> <a href="a-2.0.tar.gz" data-yanked>a</a>
        <a href="../">up</a> <a href="a-3.0.exe">old</a>"""
    wheel = {"filename": name, "url": link, "hashes": {"sha256": "ab"}, "requires-python": ">=3.9,<3.10"}
    source = {"filename": "a-2.0.tar.gz", "url": "a-2.0.tar.gz", "hashes": {}, "yanked": "A fault"}

    files = read_project("a", html.encode())

    assert files == read_project("a", json.dumps({"files": [wheel | {"core-metadata": True}, source]}).encode())
    assert str(newest(files)) == "1.0+cpu"
    assert files[0].runs_on("3.12.1") and not files[0].runs_on("3.8.0")


@pytest.mark.parametrize("body", [b"{}", b'{"files": [7], "versions": 7}', b'{"files": ' + b"[" * 100_000])
def test_a_page_that_is_no_index_is_refused(body):
    with pytest.raises(Refusal, match="not that of"):
        read_project("a", body)
