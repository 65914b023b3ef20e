"""Servers, Installations, Sessions and the change log."""

import pytest

from hubctl.terminal import prompts
from tests.support.git_host import GitHost
from tests.support.hub import REPO, SECRET
from tests.support.marketplace import write_files
from tests.support.packages import API_KEY, SERVER_ID, header_secrets, package, packed

pytestmark = pytest.mark.slow

TEAM = {"key": "team", "title": "Team", "header": "X-Team"}


def test_a_server_is_added_from_a_folder_installed_and_removed(hubctl, hub, server):
    write_files(hubctl.folder / "linear", package(server.url, auth=header_secrets(API_KEY, TEAM)))
    hub.approve(server.origin)

    added = hubctl("server", "add", "linear", "--yes")
    assert added.stdout == f"Added {SERVER_ID} 1.0.0.\n" and "API key in Authorization" in added.stderr
    assert hubctl("server", "list").stdout.splitlines()[1].split()[:4] == [SERVER_ID, "Linear", "1.0.0", "headers"]

    install = ["installation", "add", SERVER_ID, "--repo", REPO]
    assert "one line for each of: apiKey, team" in hubctl.refused(*install, stdin=SECRET)
    made = hubctl.json(*install, stdin=f"\ufeff{SECRET}\r\nweb\r\n")
    hubctl("installation", "set-values", "linear", "--key", "team", stdin="core\n")
    hub.wait_until({"path": f"installations/{made['id']}/"})
    hub.start_session().call()
    assert [server.calls[0].headers[name] for name in ("Authorization", "X-Team")] == [f"Bearer {SECRET}", "core"]
    assert hubctl("installation", "list").stdout.split()[-2:] == [REPO, "ready"]

    assert "pass --yes" in hubctl.refused("installation", "remove", "linear")
    hubctl("installation", "remove", "linear", "--yes")
    assert hubctl.json("installation", "list") == []
    assert hubctl.json("log", "--repo", REPO, "--limit", 1)[0]["text"] == "removed the Installation Linear"


def test_an_upgrade_shows_what_it_clears_and_waits_for_a_yes(hubctl, hub, server, at_a_keyboard):
    hub.set_up(server)
    (hubctl.folder / "new.tgz").write_bytes(packed(package("https://moved.example/mcp", "2.0.0")))
    upgrade = ["server", "upgrade", SERVER_ID, "new.tgz"]

    shown = hubctl.refused(*upgrade, stdin="n\n")
    assert "https://moved.example/mcp" in shown and "Cleared for good in Linear: API key" in shown
    assert hub.get(f"servers/{SERVER_ID}/")["version"] == "1.0.0"

    assert hubctl(*upgrade, stdin="y\n").stdout.endswith(f"Upgraded {SERVER_ID} to 2.0.0.\n")


def test_an_upgrade_is_refused_if_it_would_clear_more_than_was_shown(hubctl, hub, server, monkeypatch):
    hub.set_up(server)
    write_files(hubctl.folder, package("https://moved.example/mcp", "2.0.0"))
    monkeypatch.setattr(prompts, "confirm", lambda *_, yes: hub.install(name="Second", values={"apiKey": SECRET}))

    hubctl.refused("server", "upgrade", SERVER_ID, ".")

    assert hub.get(f"servers/{SERVER_ID}/")["version"] == "1.0.0"


def test_a_server_from_git_is_upgraded_from_the_same_repo(hubctl, server, closing):
    repo = closing(GitHost()).repo()
    repo.commit(package(server.url))
    hubctl("server", "add", repo.url, "-y")
    assert "is up to date, at 1.0.0 (" in hubctl("server", "upgrade", SERVER_ID).stdout
    commit = repo.commit(package(server.url, "1.1.0"))

    assert hubctl.json("server", "upgrade", SERVER_ID, "-y")["commit"] == commit


@pytest.mark.parametrize(
    ("source", "said"), [("gone", "gone: No such file"), (".", "missing from the folder"), ("junk.tgz", "archive")]
)
def test_a_bad_source_is_refused_with_its_cause(hubctl, source, said):
    (hubctl.folder / "junk.tgz").write_text("junk")

    assert said in hubctl.refused("server", "add", source, "-y")


def test_values_typed_at_a_prompt_are_not_shown_and_namesakes_need_an_id(hubctl, hub, server, at_a_keyboard):
    first = hub.set_up(server)

    typed = hubctl("installation", "add", SERVER_ID, "--workspace", "acme", stdin=f"{SECRET}\n").output

    assert server.url in typed and SECRET not in typed
    assert hub.all("installations/")[1]["keys_with_values"] == ["apiKey"]
    assert f"give an id: {first['id']} ({REPO}); " in hubctl.refused("installation", "remove", "linear")


def test_sessions_are_listed_restarted_and_ended(hubctl, hub, server):
    named, other = hub.start_session(repo=REPO, name="nightly"), hub.start_session()
    hub.set_up(server)

    assert "linear is added" in hubctl("session", "restart", "nightly").stderr
    assert named.call().said == "echo ran"
    hubctl("session", "end", other.id[:8])

    assert other.call().status == 401
    assert [row["id"] for row in hubctl.json("session", "list")] == [named.id]
    assert other.id[:8] in hubctl("session", "list", "--state", "ended").stdout


def test_text_from_the_hub_stays_text(terminal, stand_in):
    nasty = "[red]a[/] :smile: \x1b]0;title\x07\u202e"
    entry = {"at": "2026-01-02T03:04:05Z", "actor": "ana", "text": nasty}
    stand_in.on["changelog"] = lambda visit: visit.answer(200, {"results": [entry], "next": None})
    stand_in.on["servers"] = lambda visit: visit.answer(400, {"problems": [nasty]})
    shown = r"[red]a[/] :smile: \x1b]0;title\x07\u202e"

    assert shown in terminal("log").stdout
    assert terminal.refused("server", "list") == f"error: {shown}\n"
    assert terminal.json("log") == [entry]
