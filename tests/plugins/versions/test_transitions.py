"""A version keeps its servers' Installations and restrictions, or previews their loss."""

import pytest

from formats.refusal import Refusal
from installations.models import Installation
from packages.draft_lifecycle import StalePreview
from plugins import workspace_plugins
from plugins.health import health_by_plugin
from plugins.versions import upgrades
from policy.models import Tier
from tests.plugins.offline import REPO_URL, URLS
from tests.support.marketplace import local, plugin, remote
from tests.support.team import WORKSPACE
from tests.support.visitor import Visitor
from workspaces.models import Workspace

pytestmark = pytest.mark.both_databases

ONE, TWO, THREE = (remote(url) for url in URLS[:3])


@pytest.mark.slow
def test_a_renamed_server_keeps_its_installation_and_a_running_session_its_names(hub, team, server):
    hub.approve(server.origin)
    team.has({"kit": plugin(servers={"board": remote(server.url)})}, follow=True)
    before = hub.patch(team.installation("kit-board")["path"], {"allowed_tools": ["nothing"]})
    running = hub.start_session()
    moved = team.publish(kit=plugin(servers={"tasks": remote(server.url)}))

    later = hub.start_session()

    assert later.session["plugins"][0]["commit"] == moved and team.installation("kit-board")["id"] == before["id"]
    for agent, name in [(running, "board"), (later, "tasks")]:
        [given] = team.launch(agent)["plugins"][0]["gateway_servers"]
        assert (given["name"], given["url"]) == (name, f"{hub.url}/gateway/kit-board")
        assert agent.call(qualifier="kit-board").error == "tool_denied"


def test_replacements_follow_their_servers_and_a_new_namesake_gets_an_id_of_its_own(offline):
    offline.publish(
        kit=plugin(servers={"a": ONE, "b": TWO, "files": local("serve")}), other=plugin(servers={"x": THREE})
    )
    offline.put("other")
    offline.put(follow=True, replace={"b": "other-x", "files": "other-x"})
    kept = offline.restrict("kit-a", qualifier="mine", tools_only=True)
    offline.publish(kit=plugin(servers={"c": remote(URLS[0] + "/"), "B": THREE, "disk": local("serve")}))

    assert offline.check().replace == {"B": "other-x", "disk": "other-x"}
    with pytest.raises(Refusal, match="is now called B"):
        offline.put(replace={"b": "other-x", "disk": "other-x"})
    offline.publish(kit=plugin(servers={"a": TWO, "c": ONE, "B": THREE, "disk": local("serve")}))
    assert offline.check().install_problems == []
    urls = {each.qualifier: each.server.definition.url for each in Installation.objects.exclude(qualifier="other-x")}
    assert urls == {"mine": URLS[0], "kit-a": URLS[1]} and Installation.objects.get(pk=kept.pk).tools_only


@pytest.mark.parametrize(
    ("servers", "named"),
    [
        ({"b": TWO}, "its allowed tools (echo)"),
        ({"a": local(), "b": TWO}, "the release rule server:plugin:acme/kit/a#oauth of the local tier"),
        ({"a": ONE}, "It drops the server b, and so its replacement by kit-a."),
        ({"a": ONE, "b": TWO, "twin": ONE}, "Its server twin has the URL of a, without its allowed tools (echo)."),
        ({"a": THREE, "b": TWO, "c": ONE}, "Its server c has the URL of a, without its allowed tools (echo)."),
        (
            {"a": ONE, "b": TWO, "all": remote(URLS[0] + "?toolsets=all")},
            "Its server all has the URL of a, without its allowed tools (echo).",
        ),
        ({"a": TWO, "b": ONE}, "Its server a has the URL of b, without its replacement by kit-a."),
        ({"a": remote(""), "b": TWO}, "its url is empty."),
        ({"a": ONE, "b": TWO, "twin": TWO}, "Its server twin has the URL of b, without its replacement by kit-a."),
    ],
)
def test_whatever_else_a_version_drops_is_previewed_and_makes_a_follow_wait(offline, servers, named):
    first = offline.publish(kit=plugin(servers={"a": ONE, "b": TWO}))
    offline.put(follow=True)
    offline.put(replace={"b": "kit-a"})
    offline.restrict("kit-a", allowed_tools=["echo"])
    Tier.objects.filter(pk="local").update(release=["server:plugin:acme/kit/a#oauth"])
    offline.publish(kit=plugin(servers=servers))

    assert offline.check().current.commit == first

    shown = offline.preview()
    cleared = [title for each in shown.clears for title in each.titles]
    assert named in [*shown.all_warnings, *cleared, *(each.after for each in shown.changes)]


def test_a_restricted_server_that_moves_to_another_plugin_makes_that_one_wait_too(offline):
    offline.publish(kit=plugin(servers={"a": ONE}), other=plugin(), late=plugin(servers={"a": ONE}))
    offline.put()
    offline.put("other", follow=True)
    offline.restrict("kit-a", tools_only=True)
    assert offline.put("late").current
    offline.publish(kit=plugin(), other=plugin(servers={"a": ONE, "b": TWO}))

    offline.check("other")

    said = "Its server a has the URL of the Installation kit-a, without its limit to tools alone."
    assert offline.preview("other").transition.lifted_restrictions == [said]


@pytest.mark.parametrize(
    ("servers", "condition", "unusable"),
    [
        ({"a": remote("")}, "not_working", ["a"]),
        ({"a": remote(""), "files": local(KEY="${KEY}")}, "needs_someone", ["a"]),
        ({"a": remote("", "KEY"), "files": local(KEY="${KEY}")}, "not_working", ["files", "a"]),
        ({"files": local(KEY="${SIBLINGS_TOKEN}")}, "not_working", ["files"]),
        ({"files": local(KEY="${SIBLINGS_TOKEN:-none}", OTHER="${KEY}")}, "working", []),
    ],
)
def test_a_plugin_is_not_in_use_with_a_server_that_is_left_out_or_can_never_start(
    offline, servers, condition, unusable
):
    offline.publish(
        kit=plugin(servers=servers, skills=["triage"]), other=plugin(servers={"x": remote("", "SIBLINGS_TOKEN")})
    )
    offline.put("other")
    offline.mount("SIBLINGS_TOKEN")

    [health] = health_by_plugin([offline.put()], offline.actor.pk).values()

    assert (health.condition, [each.name for each in health.servers if each.problems]) == (condition, unusable)


def test_a_restriction_made_after_the_preview_was_shown_is_not_lost_with_it(offline):
    offline.publish(kit=plugin(servers={"a": ONE}))
    offline.put()
    offline.publish(kit=plugin())
    offline.check()
    shown = offline.preview().fingerprint
    offline.restrict("kit-a", tools_only=True)

    with pytest.raises(StalePreview):
        upgrades.confirm_upgrade(offline.plugin(), shown, actor=offline.actor)


@pytest.mark.parametrize("by_list", [False, True])
def test_moving_one_plugin_puts_no_version_of_its_sibling_into_use(offline, by_list):
    first = offline.publish(kit=plugin(), other=plugin(), same=plugin())
    for name in ("kit", "other", "same"):
        offline.put(name)
    there = offline.publish("next", kit=plugin(version="2"), other=plugin(version="2"), same=plugin())

    if by_list:
        entries = [workspace_plugins.PluginSettings(name, REPO_URL, "next") for name in ("kit", "other", "same")]
        workspace_plugins.set_plugins(offline.workspace, entries, actor=offline.actor)
        offline.run_jobs()
    else:
        offline.put(ref="next")

    in_use = [offline.plugin(name).current.commit for name in ("kit", "other", "same")]
    assert in_use == [first if by_list else there, first, there] and offline.plugin("other").waiting.commit == there


def test_a_declined_version_goes_into_use_by_its_commit_but_not_by_another_name_of_its_branch(offline):
    first = offline.publish(kit=plugin())
    offline.put()
    declined = offline.publish(kit=plugin(version="2"))
    offline.check()
    offline.decline()

    assert offline.put(ref="main").current.commit == first
    assert offline.put(ref=declined).current.commit == declined


def test_what_is_pushed_to_a_branch_after_it_was_named_and_found_broken_waits(offline):
    first = offline.publish(kit=plugin())
    offline.put()
    offline.publish("next", kit=plugin(files={".mcp.json": "{"}))
    offline.put(ref="next")
    offline.publish("next", kit=plugin(version="2"))

    assert offline.check().current.commit == first and offline.plugin().waiting


@pytest.mark.parametrize("replace", [{"a": "kit-a"}, {"a": "kit-b", "b": "kit-a"}])
def test_a_server_cannot_be_replaced_by_an_installation_that_would_go_with_it(offline, replace):
    offline.publish(kit=plugin(servers={"a": ONE, "b": TWO}))
    offline.put()

    with pytest.raises(Refusal, match="a plugin's own server that this change would remove"):
        offline.put(replace=replace)


def test_removing_a_plugin_takes_away_the_release_rules_that_name_it(offline):
    offline.publish(kit=plugin(servers={"a": ONE}))
    rules = ["server:plugin:acme/kit/*", "server:plugin:acme/kit/a#oauth", "server:plugin:acme/kitchen/*"]
    Tier.objects.filter(pk="local").update(release=rules)

    workspace_plugins.remove_plugin(offline.put(), actor=offline.actor)

    assert Tier.objects.get(pk="local").release == rules[2:]


@pytest.mark.slow
def test_the_upgrade_says_what_stops_and_the_plugin_is_in_use_only_while_its_servers_work(hub, team, server):
    hub.approve(server.origin)
    team.has({"linear": plugin(servers={"linear": remote(server.url)})})
    at, visitor = f"/workspaces/{Workspace.objects.get(name='acme').pk}/", Visitor(hub)
    assert "In use" in visitor.open("/plugins/").words and team.plugins()["linear"]["health"] == "working"
    team.publish_linear(server, "0.2.0")

    preview = team.find_upgrade()

    assert [cause["mended_by"] for cause in preview["stops"][0]["causes"]] == ["operator", "maintainer"]
    assert "What will stop working" in visitor.open(f"{at}plugins/linear/upgrade/").words
    team.upgrade(preview)
    [shown] = hub.get(WORKSPACE)["plugins"]
    assert (shown["health"], shown["servers"][0]["state"]) == ("not_working", "needs_approval")
    for path in ("/plugins/", at, f"{at}plugins/linear/", f"{at}plugins/linear/settings/"):
        assert "Not working" in visitor.open(path).words and "In use" not in visitor.words
    assert "not working" in visitor.open("/admin/plugins/plugin/").words
