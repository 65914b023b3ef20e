"""What an agent's environment gets fails closed, and a value that got out waits for someone."""

from importlib import import_module

import pytest
from django.apps import apps

from plugins.models import PluginVersion
from plugins.secret_changes import delete_secret
from plugins.tasks import read_names
from tests.plugins.offline import URLS
from tests.support.hub import SECRET
from tests.support.marketplace import elsewhere, local, marketplace, plugin, remote
from tests.support.team import TOKEN_NAME, WORKSPACE
from tests.support.visitor import Visitor
from workspaces.models import Secret, Workspace
from workspaces.secrets.exposure import exposed_secrets
from workspaces.secrets.mounts import set_mounted

LEFT_OUT = {"board": remote("", "LEFT_TOKEN")}


def test_a_plugin_that_was_never_read_leaves_agents_what_they_had_and_what_a_read_plugin_needs(offline):
    hooks = {"hooks/hooks.json": {"hooks": {"Stop": [{"hooks": [{"command": "tell $HOOK_KEY"}]}]}}}
    offline.publish(tools=plugin(servers={"files": local(KEY="${LOCAL_KEY}")}, files=hooks), kit=plugin())
    offline.put("tools")
    for name in ("HAD", "ROTATED"):
        offline.mount(name)
    offline.launch()
    offline.is_down = True
    offline.put("kit")
    for name in ("LOCAL_KEY", "HOOK_KEY", "NEW", "ROTATED"):
        offline.mount(name, f"another {name}")

    given = offline.launch()

    assert (set(given.environment), given.withheld) == ({"HAD", "LOCAL_KEY", "HOOK_KEY"}, ["NEW", "ROTATED"])
    assert "the plugin kit can't be read, and its remote servers may name it" in given.warnings[-1]
    offline.is_down = False
    offline.check()
    assert len(offline.launch().environment) == 5


def test_the_token_of_a_server_that_is_left_out_is_withheld_from_the_shell_too_but_not_its_home(offline):
    offline.publish(kit=plugin(servers=LEFT_OUT | {"odd": remote(headersHelper="$HOME/bin/sign $SHELL_TOKEN")}))
    offline.put()
    offline.mount("LEFT_TOKEN")

    given = offline.launch()

    assert (given.environment, given.withheld) == ({}, ["LEFT_TOKEN", "SHELL_TOKEN"])


def test_a_broken_commit_holds_back_only_new_mounts_that_it_may_name_and_only_while_it_is_there(offline):
    good = offline.publish(kit=plugin(servers={"files": local(KEY="${LOCAL_KEY}")}))
    offline.put()
    offline.publish(kit=plugin(files={".mcp.json": '{"a": "${LOCAL_KEY}", "b": "${NEW_TOKEN}",}'}))
    offline.check()
    for name in ("LOCAL_KEY", "NEW_TOKEN", "OTHER"):
        offline.mount(name)

    assert set(offline.launch().environment) == {"LOCAL_KEY", "OTHER"}
    offline.branches["main"] = good
    offline.check()
    assert len(offline.launch().environment) == 3


def test_a_value_that_got_out_needs_someone_until_it_is_replaced_by_one_that_did_not(offline):
    offline.mount("TOKEN", SECRET)
    offline.mount("COPY_TOKEN", SECRET)
    set_mounted(offline.workspace, "COPY_TOKEN", mounted=False, actor=offline.actor)
    offline.launch()
    offline.publish(kit=plugin(servers={"a": remote(URLS[0], "TOKEN"), "b": remote(URLS[1], "COPY_TOKEN")}))
    offline.put()

    assert [each.name for each in exposed_secrets()] == ["COPY_TOKEN", "TOKEN"]
    delete_secret(offline.workspace, "COPY_TOKEN", actor=offline.actor)
    assert offline.mount("TOKEN", f"{SECRET}\n").needs_replacing
    assert not offline.mount("TOKEN", "a-new-value").needs_replacing
    assert offline.mount("TOKEN", SECRET).needs_replacing
    delete_secret(offline.workspace, "TOKEN", actor=offline.actor)
    assert offline.mount("TOKEN", SECRET).needs_replacing


def test_a_remote_servers_credential_is_held_back_under_a_second_name_too_but_its_setting_is_not(offline):
    headers = {"Authorization": "Bearer ${LINEAR}", "X-Region": "${REGION}"}
    offline.publish(kit=plugin(servers={"a": remote(URLS[0], headers=headers)}))
    offline.put()
    for name, value in {"LINEAR": "open sesame", "COPY": "open sesame", "REGION": "eu", "AWS_REGION": "eu"}.items():
        offline.mount(name, value)

    given = offline.launch()

    assert given.environment == {"AWS_REGION": "eu"} and not exposed_secrets()
    assert "COPY was left out: it has the value of LINEAR" in given.warnings[-1]


@pytest.mark.both_databases
def test_what_the_first_release_stored_fails_closed_until_its_commits_are_read_again(offline):
    offline.publish(kit=plugin(servers=LEFT_OUT | {"files": local(KEY="${LEFT_TOKEN}")}))
    for name in ("HAD", "SEEN_TOKEN"):
        offline.mount(name)
    offline.launch()
    offline.put()
    offline.publish(kit=plugin(servers={"a": remote(URLS[0], "DECLINED_TOKEN"), "b": remote("", "SEEN_TOKEN")}))
    offline.check()
    offline.decline()
    offline.publish(kit=plugin())
    for name in ("LEFT_TOKEN", "DECLINED_TOKEN", "NEW"):
        offline.mount(name)
    PluginVersion.objects.update(stored_remote_names=None, server_ids={})
    Secret.objects.update(is_withheld=False, was_given=False)
    for operation in import_module("plugins.migrations.0003_read_stored_plugins_again").Migration.operations:
        operation.code(apps, None)

    offline.is_down = True
    offline.run_jobs()
    assert set(offline.launch().environment) == {"HAD", "SEEN_TOKEN"}

    offline.is_down = False
    read_names(offline.plugin().pk)
    assert set(offline.launch().environment) == {"HAD", "NEW"}
    assert [each.name for each in exposed_secrets()] == ["SEEN_TOKEN"]


@pytest.mark.slow
def test_a_refused_plugin_in_another_repo_is_listed_everywhere_for_the_value_that_it_names(hub, team):
    team.secret(SECRET, mount=True)
    assert team.launch()["environment"] == {TOKEN_NAME: SECRET}
    other = team.host.repo("vendor/linear")
    other.commit(plugin(servers={"linear": remote(token=TOKEN_NAME), "files": local(KEY="${HUB_TOKEN}")}))
    team.repo.commit(marketplace(entries=[elsewhere("linear", other.url)]))

    assert team.save()["linear"]["state"] == "unavailable"

    given, said = team.launch(), f"Agents have had the value of the secret {TOKEN_NAME}"
    assert given["environment"] == {} and sum(said in warning for warning in given["warnings"]) == 1
    assert said in hub.get(WORKSPACE)["plugins"][0]["problems"][-1] and "agents have had" in hub.log()[0]
    assert [(each["withheld"], each["needs_replacing"]) for each in hub.all("secrets/")] == [(True, True)]
    at, visitor = f"/workspaces/{Workspace.objects.get(name='acme').pk}/", Visitor(hub)
    assert "Needs replacing" in visitor.open(f"{at}secrets/").words and "Gateway only" not in visitor.words
    assert said in visitor.open(f"{at}plugins/linear/").words
    assert "agents have had it" in visitor.open("/admin/workspaces/secret/").words
    assert team.secret("a-value-that-no-agent-had")["problems"] == []
