"""A plugin is pinned, and a moved branch waits for someone unless the plugin follows it."""

import pytest

from plugins.models import Bundle, Plugin, PluginVersion
from plugins.tasks import look_for_upgrade
from plugins.versions.reading import delete_unused_versions
from tests.support.marketplace import elsewhere, local, marketplace, plugin, remote
from tests.support.team import WORKSPACE

pytestmark = pytest.mark.slow


def commits_of(agent):
    return [each["commit"] for each in agent.session["plugins"]]


def look():
    look_for_upgrade(Plugin.objects.get().pk)


@pytest.mark.both_databases
def test_a_moved_branch_waits_with_its_diff_and_exactly_that_is_applied(hub, team):
    first = team.publish(linear=plugin(version="1.0.0", files={"skills/a/SKILL.md": "Be kind.\n"}))
    team.save()
    running = hub.start_session()
    team.publish(linear=plugin(version="1.0.0"), other=plugin("other"))
    look()
    assert not team.plugins()["linear"]["upgrade_waiting"]

    newer = {"servers": {"shell": local("sh", "-c", "run ${KEY}")}, "files": {"skills/a/SKILL.md": "Be bold.\n"}}
    team.publish(linear=plugin(version="1.0.0", **newer))
    look()
    stale = hub.get(f"{WORKSPACE}plugins/linear/upgrade/")

    assert {"field": "servers.shell", "before": "", "after": "sh -c 'run ${KEY}'"} in stale["changes"]
    assert [(each["path"], each["diff"].splitlines()[1:]) for each in stale["files"]] == [
        ("skills/a/SKILL.md", ["-Be kind.", "+Be bold."])
    ]
    assert stale["warnings"] == ["The plugin has changed, but its version is still 1.0.0."]
    assert stale["newly_needed"] == ["KEY"]
    agent = hub.start_session()
    assert commits_of(agent) == [first] and "waits for a maintainer" in agent.session["warnings"][0]

    last = team.publish(linear=plugin(version="0.9.0"))
    look()
    preview = team.find_upgrade()
    assert preview["warnings"] == ["Version 0.9.0 is lower than the current 1.0.0."]
    assert "not as you were shown" in hub.refused("POST", preview["path"], {"fingerprint": stale["fingerprint"]}, 409)
    hub.person("dev").refused("POST", preview["path"], {"fingerprint": preview["fingerprint"]}, 403)
    team.upgrade(preview)

    moves = f"from 1.0.0 ({first[:7]}) to 0.9.0 ({last[:7]})"
    assert hub.log()[0] == f"upgraded the plugin linear {moves}"
    assert hub.get(running.path)["restart_changes"] == [f"The plugin linear moves {moves}."]
    delete_unused_versions()
    assert (PluginVersion.objects.count(), Bundle.objects.count()) == (2, 2)
    assert hub.post(running.path + "restart/")["plugins"][0]["commit"] == last
    hub.post(agent.path + "end/")
    delete_unused_versions()
    assert (PluginVersion.objects.count(), Bundle.objects.count()) == (2, 1)


def test_a_commit_id_stays_put_until_a_maintainer_names_another_and_a_declined_version_stays_away(hub, team):
    first = team.publish(linear=plugin())
    team.save(team.entry(ref=first, follow=True))
    second = team.publish(linear=plugin(version="0.2.0"))
    asked = len(team.host.seen)

    assert commits_of(hub.start_session()) == [first] and len(team.host.seen) == asked
    assert team.save(team.entry(ref="main"))["linear"]["commit"] == second

    team.publish(linear=plugin(version="0.3.0"))
    preview = team.find_upgrade()
    hub.post(preview["path"] + "decline/", {"fingerprint": preview["fingerprint"]})
    look()
    assert not team.plugins()["linear"]["upgrade_waiting"]


def test_with_follow_the_next_session_gets_the_new_version_or_in_an_outage_the_last(hub, team):
    other = team.host.repo("vendor/linear")
    other.commit(plugin())
    team.repo.commit(marketplace(entries=[elsewhere("linear", other.url)]))
    team.save(team.entry(follow=True))
    moved = other.commit(plugin(version="0.2.0"))

    assert commits_of(hub.start_session()) == [moved]
    entry = hub.all("changelog/?repo=acme/web")[0]
    assert entry["actor"] == "the Hub" and entry["text"].endswith(f"to 0.2.0 ({moved[:7]})")

    team.host.handle = lambda visit: visit.answer(503)
    agent = hub.start_session()
    assert commits_of(agent) == [moved] and "stays in use" in agent.session["warnings"][0]


def test_even_with_follow_a_version_that_would_clear_an_account_waits(hub, team, oauth_server, server):
    first = team.publish(linear=plugin(servers={"linear": remote(oauth_server.url, oauth={})}))
    hub.approve(oauth_server.origin, issuers=[oauth_server.issuer.url])
    hub.approve(server.origin)
    team.save(team.entry(follow=True))
    hub.connect(team.installation())
    team.publish(linear=plugin(servers={"linear": remote(server.url, oauth={})}))

    agent = hub.start_session()

    assert commits_of(agent) == [first] and agent.call().said == "echo ran"
    assert "waits for a maintainer" in hub.log()[0]
    preview = team.find_upgrade()
    assert [each["titles"] for each in preview["clears"]] == [["OAuth account", "OAuth client"]]
    team.upgrade(preview)
    assert agent.call().error == "restart_needed"
    assert hub.start_session().call().error == "needs_connection"
    assert not any("Authorization" in seen.headers for seen in server.seen)
