"""Listing, checking and upgrading plugins."""

import pytest

from hubctl.terminal import prompts
from tests.support.marketplace import MARKETPLACE_JSON, plugin, remote, under

pytestmark = pytest.mark.slow


def test_a_new_version_is_found_shown_and_put_in_use_on_a_yes(hubctl, hub, team, at_a_keyboard):
    team.has({"linear": plugin(files={"a.txt": "old\n"})})
    assert "linear is up to date, at 0.1.0 (" in hubctl("plugin", "upgrade", "linear").stdout
    commit = team.repo.commit(under("linear", plugin(version="0.2.0", skills=["ship"], files={"a.txt": "\x1b[2J\n"})))

    assert "hubctl plugin upgrade linear --workspace acme" in hubctl("plugin", "check").stderr
    member = hub.person("ben", scope="sessions").token
    shown = hubctl("plugin", "upgrade", "linear", "--preview", HUB_TOKEN=member).stderr
    assert "Changed: a.txt\n    @@ -1,1 +1,1 @@\n    -old\n    +\\x1b[2J\n" in shown and "How to ship." in shown
    assert shown in hubctl.refused("plugin", "upgrade", "linear", stdin="n\n")
    assert [(row["version"], row["upgrade_waiting"]) for row in hubctl.json("plugin", "list")] == [("0.1.0", True)]

    assert hubctl("plugin", "upgrade", "linear", stdin="y\n").stdout.endswith(f"to 0.2.0 ({commit[:7]}).\n")
    assert hubctl("plugin", "list").stdout.splitlines()[1].split()[:4] == ["acme", "linear", "ready", "0.2.0"]


def test_a_version_other_than_the_one_shown_is_not_put_in_use(hubctl, hub, team, monkeypatch):
    team.has({"linear": plugin()})
    team.repo.commit(under("linear", plugin(version="0.2.0")))

    def meanwhile(*_, yes):
        team.repo.commit(under("linear", plugin(version="0.3.0")))
        hub.post("workspaces/acme/plugins/linear/check/")
        team.wait()

    monkeypatch.setattr(prompts, "confirm", meanwhile)

    assert "not as you were shown" in hubctl.refused("plugin", "upgrade", "linear")
    assert hubctl.json("plugin", "list")[0]["version"] == "0.1.0"


def test_a_repo_that_can_no_longer_be_read_is_not_called_up_to_date(hubctl, team):
    team.has({"linear": plugin()})
    team.repo.commit({MARKETPLACE_JSON: "{"})

    assert "Not valid JSON" in hubctl.refused("plugin", "check", "linear")
    assert "stays in use" in hubctl.refused("plugin", "upgrade", "linear", "--yes")
    assert hubctl.refused("plugin", "check", "other") == "error: acme has no plugin other.\n"


def test_a_plugin_whose_server_cannot_work_is_not_listed_as_ready(hubctl, team):
    team.has({"linear": plugin(servers={"linear": remote()})})

    listed = hubctl("plugin", "list")

    assert listed.stdout.splitlines()[1].split()[2] == "not_working" and "linear, server linear: " in listed.stderr


def test_a_key_file_is_saved_whole_a_pasted_one_is_refused_and_masking_can_be_chosen(hubctl, team, monkeypatch):
    key = "-----BEGIN PRIVATE KEY-----\nbm90IGEga2V5\n-----END PRIVATE KEY-----\n"
    hubctl("secret", "set", "APP_KEY", "--mount", "--no-mask", stdin=key)
    assert team.launch()["environment"] == {"APP_KEY": key} and not hubctl.json("secret", "list")[0]["masked"]
    hubctl("secret", "mask", "APP_KEY")
    assert hubctl.json("secret", "list")[0]["masked"]

    monkeypatch.setattr(prompts, "is_interactive", lambda: True)
    monkeypatch.setattr(prompts, "ask_hidden", lambda _: key.splitlines()[0])
    assert "hubctl secret set APP_KEY < FILE" in hubctl.refused("secret", "set", "APP_KEY")
