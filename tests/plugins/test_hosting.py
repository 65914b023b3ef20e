"""Hosting a plugin's local server. The runner is left out: tests/hubctl/commands/test_plugin_hosting.py has it."""

import pytest
from django.db.models import F
from django.test import Client

from formats.refusal import Conflict, Forbidden, Refusal
from installations.editing.install import install
from installations.models import Installation
from installations.policy.build_approval import approve_build
from packages.models import Draft
from plugins.hosting import changes
from plugins.hosting.local_servers import local_server_named, servers_that_fit
from plugins.secret_changes import set_secret
from plugins.secret_usage import plugins_by_variable
from tests.support.hosted.hub import confirmed
from tests.support.hosted.unbuilt import add_unbuilt, resolve
from tests.support.marketplace import local, plugin
from workspaces.models import Workspace

DB = local("npx", "-y", "orders-mcp@1.0.0", ORDERS_TOKEN="${TOKEN}")


def has(team, servers=None, **fields):
    team.publish(kit=plugin("kit", servers=servers or {"db": DB}, **fields))
    team.mount("TOKEN")
    team.put()


def state(team, name="db"):
    return local_server_named(team.plugin(), name)


def add(team, name="db", actor=None):
    actor = actor or team.actor
    server = confirmed(resolve(Draft.objects.get(pk=changes.host(team.plugin(), name, actor=actor).draft_id)), actor)
    program = server.definition.program
    approve_build(server, digest=program.digest, release=[each.key for each in program.secrets], actor=team.actor)
    return server


def installed(team, server, **fields):
    values = {each.key: "a-new-value" for each in server.definition.secrets}
    where = {"scope": "workspace", "workspace": team.workspace} if "repos" not in fields else {}
    return install(server, values=values, **where | fields, actor=team.actor)


def checks_pass(team):
    Installation.objects.update(checks_done=F("checks_asked"))
    changes.finish_hostings(team.workspace.pk)


def hosted(team, name="db"):
    installed(team, add(team, name))
    checks_pass(team)


def mounts():
    return Workspace.objects.get(name="acme").secret_mounts


def test_the_local_server_runs_until_the_hosted_one_works_for_everyone(offline):
    has(offline)
    assert state(offline).summary == "Agents can read TOKEN, because this server runs beside them."
    server = add(offline)
    installed(offline, server, repos=[offline.repo], qualifier="one-repo")
    checks_pass(offline)
    installed(offline, server)
    changes.finish_hostings(offline.workspace.pk)
    before = offline.launch()
    assert [each.name for each in before.plugins[0].local_servers] == ["db"] and "TOKEN" in before.environment

    checks_pass(offline)

    after = offline.launch()
    assert [(each.name, each.transport) for each in after.plugins[0].gateway_servers] == [("db", "http")]
    assert not after.plugins[0].local_servers and not after.environment and after.withheld == ["TOKEN"]
    assert state(offline).warnings[0].startswith("Agents have had the value of TOKEN.")
    assert "TOKEN" not in plugins_by_variable(offline.workspace)


def test_undoing_it_brings_back_the_local_server_and_its_mount(offline):
    has(offline)
    hosted(offline)
    assert "mounts TOKEN again" in state(offline).effects_of_unhosting

    changes.unhost(offline.plugin(), "db", actor=offline.actor)
    checks_pass(offline)

    launch = offline.launch()
    assert launch.plugins[0].local_servers and "TOKEN" in launch.environment and not launch.withheld
    assert changes.host(offline.plugin(), "db", server_id="hub:kit-db", actor=offline.actor).stage == "hosted"


def test_a_secret_stays_for_as_long_as_something_local_needs_it(offline):
    has(offline, {"db": DB, "twin": DB})
    hosted(offline)
    assert state(offline).warnings == [
        "Agents can still read TOKEN, because the local server twin of the plugin kit needs it."
    ]
    assert "TOKEN" in offline.launch().environment
    # It would get the other one's credentials.
    assert servers_that_fit(offline.plugin(), state(offline, "twin")) == []

    hosted(offline, "twin")
    assert mounts() == []
    changes.unhost(offline.plugin(), "db", actor=offline.actor)
    assert mounts() == ["TOKEN"]


def test_a_server_that_another_workspace_hosts_is_shared_but_its_installation_is_not(offline):
    has(offline)
    server, beta = add_unbuilt(offline.actor, args=[], secrets=[]), Workspace.objects.create(name="beta")
    approve_build(server, digest=server.definition.program.digest, actor=offline.actor)
    installed(offline, server, workspace=beta)
    other = add_unbuilt(offline.actor, name="Other", package="other-mcp")
    with pytest.raises(Refusal, match="not a hosted server of orders-mcp"):
        changes.host(offline.plugin(), "db", server_id=other.pk, actor=offline.actor)

    changes.host(offline.plugin(), "db", server_id=server.pk, actor=offline.actor)
    checks_pass(offline)
    assert state(offline).stage == "not_installed"
    installed(offline, server)
    checks_pass(offline)
    assert offline.plugin().replace == {"db": "orders"}


def test_it_takes_a_maintainer_from_start_to_finish(hub, offline):
    has(offline)
    lead = hub.person("lead", maintainer=True).user
    with pytest.raises(Forbidden):
        changes.host(offline.plugin(), "db", actor=hub.person("dev").user)
    installed(offline, add(offline, actor=lead))
    lead.memberships.update(is_maintainer=False)

    checks_pass(offline)

    assert state(offline).stage == "installed" and mounts() == ["TOKEN"]


@pytest.mark.parametrize(("by", "package"), [("dev", "orders-mcp"), ("operator", "other-mcp")])
def test_another_server_under_the_drafts_id_takes_no_place(hub, offline, by, package):
    has(offline)
    changes.host(offline.plugin(), "db", actor=offline.actor)
    server = add_unbuilt(hub.person(by).user, name="Kit db", package=package, args=[], secrets=[])
    approve_build(server, digest=server.definition.program.digest, actor=offline.actor)
    installed(offline, server)

    checks_pass(offline)

    assert offline.plugin().replace == {}


def test_an_upgrade_of_the_plugin_renames_changes_and_drops_the_server(offline):
    def upgrade(servers):
        offline.publish(kit=plugin("kit", servers=servers))
        offline.check()
        warnings = " ".join(offline.preview().all_warnings)
        offline.confirm()
        return warnings

    has(offline)
    hosted(offline)

    assert "hosted server" not in upgrade({"orders": DB})
    assert (state(offline, "orders").stage, state(offline, "orders").is_outdated) == ("hosted", False)

    assert "hub:kit-db does not follow" in upgrade({"orders": DB | {"args": ["orders-mcp@2.0.0"]}})
    assert state(offline, "orders").is_outdated and not offline.launch().plugins[0].local_servers
    server = confirmed(resolve(changes.draft_update(offline.plugin(), "orders", actor=offline.actor)), offline.actor)
    assert server.revision.version == "2.0.0" and not state(offline, "orders").is_outdated

    assert "no local server orders any more" in upgrade({})
    assert offline.plugin().hostings == {} and Installation.objects.exists()


def test_a_replacement_by_hand_ends_the_hosting(offline):
    has(offline)
    hosted(offline)
    with pytest.raises(Conflict, match="already stands in the place"):
        changes.host(offline.plugin(), "db", actor=offline.actor)

    offline.put(replace={})
    checks_pass(offline)

    assert state(offline).stage == "local" and mounts() == []


def test_credentials_become_secrets_and_plain_values_settings(offline):
    env = {"REGION": "${REGION}", "MODE": "${MODE:-fast}", "KEY": "${user_config.key}", "EXTRA": "${EXTRA_KEY:-}"}
    server = local("uvx", "orders", "postgresql://app:${TOKEN}@db.internal/orders", PATH="${PATH}", **env)
    set_secret(offline.workspace, "REGION", "eu", kind="setting", actor=offline.actor)
    has(offline, {"db": server}, userConfig={"key": {"sensitive": True}})

    proposal = state(offline).proposal

    assert proposal.data["env"] == {"REGION": "eu", "MODE": "fast"} and proposal.variables == ["KIT_KEY", "TOKEN"]
    assert [each.env for each in proposal.program.secrets] == ["KEY", ""]
    assert proposal.data["hosts"] == ["db.internal:5432"]
    assert any("enter all of postgresql://app:${TOKEN}@" in note for note in proposal.notes)
    assert "value-of" not in repr(proposal)


def test_what_cannot_be_hosted_says_why(offline):
    reasons = {
        "the plugin's own files": local("npx", "x", "--config=${CLAUDE_PLUGIN_ROOT}/a.json"),
        "the project's folder": local("uvx", "x", "--repository", "."),
        "home folder": local("npx", "x", CACHE="${HOME}/.x"),
        "a Docker image": local("docker", "run", "-i", "x", TOKEN="${TOKEN}"),
        "from git": local("uvx", "--from", "git+https://git.example/x", "x"),
    }
    has(offline, {f"s{index}": server for index, server in enumerate(reasons.values())})

    for index, reason in enumerate(reasons):
        with pytest.raises(Refusal, match=f"s{index} can't be hosted: .*{reason}") as refused:
            changes.host(offline.plugin(), f"s{index}", actor=offline.actor)
        assert "Paste" not in str(refused.value)
    assert state(offline, "s3").summary.startswith("Agents can read TOKEN")


def test_the_form_takes_only_the_host_of_a_connection_string_and_never_shows_its_password(offline):
    has(offline)
    browser, typed = Client(headers={"Host": "127.0.0.1"}), "postgres://ana:s3cr,et-word@db.internal/orders"
    browser.force_login(offline.actor)
    path = f"/workspaces/{offline.workspace.pk}/plugins/kit/servers/db/host/"

    refused = browser.post(path, {"hosts": f"{typed}\n*.internal"}).text

    assert "be a pattern" in refused and "db.internal:5432\n*.internal" in refused and "et-word" not in refused
    assert browser.post(path, {"hosts": typed}).status_code == 302
    assert list(map(str, Draft.objects.get().definition.program.hosts)) == ["db.internal:5432"]
