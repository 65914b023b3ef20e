import hashlib
import random

import pytest

from core.outbound import default_egress
from formats.plugins.bundles.packing import File, files_in
from plugins.git import reader
from plugins.git.reader import head_commit, read_marketplace, read_plugin
from tests.formats.plugins.trees import Read, refusal_of
from tests.support.certificates import server_tls
from tests.support.git_host import Executable, GitHost, Submodule, Symlink
from tests.support.loopback import LoopbackServer
from tests.support.marketplace import elsewhere, marketplace, plugin, remote, under

pytestmark = pytest.mark.slow


@pytest.fixture
def host(closing):
    return closing(GitHost())


@pytest.fixture
def egress():
    return default_egress()


def public(_url):
    return ""


def test_a_listing_fetches_no_other_repo(host, egress):
    repo = host.repo("acme/market")
    entries = [elsewhere("far", f"{host.origin}/acme/far"), {"name": "odd", "source": {"source": "npm"}}]
    commit = repo.commit(marketplace({"linear": plugin()}, entries=entries))

    found = read_marketplace(repo.url, "", egress, public)

    assert (found.name, found.commit) == ("acme", commit)
    assert [(entry.name, entry.elsewhere, bool(entry.problem)) for entry in found.entries] == [
        ("linear", "", False),
        ("far", f"{host.origin}/acme/far", False),
        ("odd", "", True),
    ]
    assert not host.saw("acme/far") and not host.saw("Authorization")


def test_a_plugin_is_read_at_a_tag_with_its_modes_and_links(host, egress):
    repo = host.repo()
    odd = {
        "bin/run": Executable("#!/bin/sh"),
        "run": Symlink("bin/run"),
        "out": Symlink(".."),
        "s": Submodule("1" * 40),
    }
    files = marketplace({"linear": plugin(servers={"linear": remote(token="KEY")}, files=odd)})
    commit = repo.commit(files)
    repo.tag("v1", annotated=True)
    repo.commit({"linear/new": "x"})

    read = read_plugin(repo.url, "v1", "linear", egress, public)

    assert (read.marketplace, read.marketplace_commit, read.url, read.commit) == ("acme", commit, repo.url, commit)
    assert (read.contents, read.bundle) == (Read(files).contents, Read(files).bundle)
    assert files_in(read.bundle)["run"] == File(b"#!/bin/sh", executable=True)
    assert (read.sha256, read.follows_elsewhere) == (hashlib.sha256(read.bundle).hexdigest(), False)
    assert head_commit(repo.url, "v1", egress, public) == commit


@pytest.mark.parametrize("pinned", [True, False])
def test_a_plugin_elsewhere_is_fetched_at_its_sha_with_that_repos_own_credential(host, egress, pinned):
    market, far = host.repo("acme/market"), host.repo("partner/tools")
    market.authorization, far.authorization = "Bearer ours", "Bearer theirs"
    first, second = (far.commit(under("p", plugin(version=version))) for version in "12")
    entry = elsewhere("far", far.url, path="p", ref="main", **({"sha": first} if pinned else {}))
    listed_at = market.commit(marketplace(entries=[entry]))

    read = read_plugin(market.url, "", "far", egress, {market.url: "Bearer ours", far.url: "Bearer theirs"}.get)

    expected = (first, first, "1", False) if pinned else (second, "main", "2", True)
    assert (read.commit, read.ref, read.contents.version, read.follows_elsewhere) == expected
    assert (read.url, read.marketplace_commit) == (far.url, listed_at)
    assert all(("ours" in seen.headers["Authorization"]) == ("market" in seen.path) for seen in host.seen)


def test_a_credential_does_not_follow_a_redirect_to_another_origin(host, egress):
    host.repo("acme/market").commit(plugin())
    with LoopbackServer(lambda v: v.answer(301, headers={"Location": host.origin + v.path}), server_tls()) as old:
        read_marketplace(f"{old.origin}/acme/market", "", egress, lambda _: "Bearer secret")

    assert old.saw("secret") and host.seen and not host.saw("secret")


def test_a_credential_that_a_host_repeats_is_in_no_message(egress):
    def repeat(visit):
        line = f"# {visit.headers['Authorization']}\n".encode()
        body = b"%04x%s0000" % (len(line) + 4, line)
        visit.answer(200, body, {"Content-Type": "application/x-git-upload-pack-advertisement"})

    with LoopbackServer(repeat, server_tls()) as host:
        problem = refusal_of(head_commit, f"{host.origin}/a/b", "", egress, lambda _: "Bearer secret")

    assert "can't read as git" in problem and "secret" not in problem


def test_a_private_repo_says_who_can_open_it(host, egress):
    repo = host.repo()
    repo.authorization = "Bearer secret"

    assert "an operator can give the Hub a token" in refusal_of(head_commit, repo.url, "", egress, public)


def test_the_head_of_a_branch_is_found_without_a_fetch_and_a_commit_id_without_the_network(host, egress):
    repo = host.repo()
    commit = repo.commit(plugin())

    assert head_commit(repo.url, "AB" * 20, egress, pytest.fail) == "ab" * 20
    assert host.seen == []
    assert head_commit(repo.url, "main", egress, public) == commit
    assert refusal_of(head_commit, repo.url, "mai", egress, public) == "The repo has no branch or tag mai."
    assert not host.saw("want ")


def test_a_repo_past_the_size_limit_is_refused(host, egress, monkeypatch):
    monkeypatch.setattr(reader, "MAX_FETCH_BYTES", 1024 * 1024)
    repo, noise = host.repo(), random.Random(1).randbytes
    large = repo.commit(plugin(files={"big": noise(1024 * 1024)}))
    small = repo.commit({"big": noise(1000 * 1024)})

    assert read_marketplace(repo.url, "", egress, public).commit == small
    assert refusal_of(read_marketplace, repo.url, large, egress, public) == "The repo is larger than 1 MB at that ref."


def test_a_url_that_is_not_an_https_repos_is_refused_before_any_credential_is_asked_for(egress):
    assert "https://" in refusal_of(read_marketplace, "http://127.0.0.1/a/b", "", egress, pytest.fail)
    assert "a page inside" in refusal_of(read_marketplace, "https://127.0.0.1/a/b/tree/main/x", "", egress, pytest.fail)
