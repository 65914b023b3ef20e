"""`get workspace`, `set workspace` and secrets."""

import pytest

from hubctl.client.workspace_yaml import from_yaml
from tests.formats.plugins.trees import refusal_of
from tests.support.hub import SECRET
from tests.support.marketplace import marketplace, plugin, remote
from workspaces.models import Secret
from workspaces.secrets.sealing import open_secret

pytestmark = pytest.mark.slow

SET = ["set", "workspace", "acme"]
# As the entries are pasted at the end of the file.
ADDED = """\
plugins:
  - name: linear
    cloneUrl: {url}
    ref: 1.10
runtimeSecretMounts:
  - name: LINEAR_APPLICATION_TOKEN
    mountType: MOUNT_TYPE_ENV
"""


def test_a_plugin_and_its_secret_are_added_and_a_round_trip_changes_nothing(hubctl, hub, team, server):
    linear = plugin(servers={"linear": remote(server.url, token="LINEAR_APPLICATION_TOKEN")})
    commit = team.repo.commit(marketplace({"linear": linear}))
    team.repo.tag("1.10")
    hub.person("ana", maintainer=True)

    hubctl("secret", "set", "--scope", "selected", "--workspaces", "acme", "LINEAR_APPLICATION_TOKEN", stdin=SECRET)
    saved = hubctl(*SET, stdin=hubctl("get", "workspace", "acme").stdout + ADDED.format(url=team.repo.url))

    assert saved.stdout.splitlines()[-1].split() == ["linear", "ready", "0.1.0", f"({commit[:7]})", "no"]
    assert hub.start_session().call().said == "echo ran"
    assert server.calls[0].headers["Authorization"] == f"Bearer {SECRET}"

    exported = hubctl("get", "workspace", "acme").stdout.replace("    ref:", "    follow: true\n    ref:")
    hubctl(*SET, stdin=exported.replace("    ref:", "    replace: {other: linear}\n    ref:"))
    team.wait()
    before = hub.get("workspaces/acme/"), hub.all("changelog/"), len(team.host.seen)
    exported = hubctl("get", "workspace", "acme").stdout
    hubctl(*SET, stdin="\ufeff" + exported.replace("\n", "\r\n"))
    assert (hub.get("workspaces/acme/"), hub.all("changelog/"), len(team.host.seen)) == before
    assert hubctl("get", "workspace").stdout == exported and "other: linear" in exported

    said = hubctl(*SET, stdin="plugins:\n").stderr
    assert "Removed the plugin linear." in said and "no runtimeSecretMounts, so those stay" in said
    assert hub.all("installations/") == [] and hub.get("workspaces/acme/")["members"] == ["ana"]


def test_each_fault_in_the_plugins_is_an_invalid_argument_and_nothing_is_saved(hubctl, hub, team):
    url = team.repo.url
    entries = [
        ("a", url, "main"),
        ("a", url, "main"),
        ("b", url.replace("https", "http"), ""),
        ("c", f"{url}.git", "v2"),
    ]
    listed = "".join(f"- {{name: {name}, cloneUrl: '{url}', ref: '{ref}'}}\n" for name, url, ref in entries)
    before = hub.get("workspaces/acme/")

    lines = hubctl.refused(*SET, stdin=f"runtimeSecretMounts: [{{name: KEY}}]\nplugins:\n{listed}").splitlines()

    for line, index, words in zip(lines, "123", ["unique name", "https://", "one ref"], strict=True):
        assert line.startswith(f"INVALID_ARGUMENT: plugins[{index}]: ") and words in line
    assert hubctl.refused(*SET, stdin="plugins: [{name: a}]") == "INVALID_ARGUMENT: plugins[0]: cloneUrl is missing.\n"
    assert hubctl.refused(*SET, stdin="name: other").startswith("INVALID_ARGUMENT: name: ")
    assert hub.get("workspaces/acme/") == before
    hubctl(*SET, stdin="plugins: []", HUB_TOKEN=hub.person("ben").token, exits=3)


def test_a_plugin_that_cannot_be_read_is_saved_with_a_warning(hubctl, team):
    team.repo.commit(marketplace())

    saved = hubctl(*SET, stdin=f"plugins: [{{name: linear, cloneUrl: '{team.repo.url}'}}]")

    assert "unavailable" in saved.stdout
    assert saved.stderr == "warning: linear: The marketplace acme has no plugin linear.\n"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("plugins: []\nplugins: []", "line 2: plugins is given twice"),
        ("plugins:\n\t- name: a", "line 2: it has a tab"),
        ("name:\u00a0acme\nplugins: []", "line 1: it has a tab or a no-break space"),
        ("plugins: [{name: a, clone_url: b}]", "plugins[0]: clone_url is not a field"),
        ("plugins: [{name: a, cloneUrl: b, follow: main}]", "plugins[0]: follow must be true or false"),
        ("runtimeSecretMounts: [{name: A, mountType: MOUNT_TYPE_FILE}]", "mountType must be MOUNT_TYPE_ENV"),
        ("name: !!python/object/apply:os.getcwd []", "can't be read"),
        ("name: a\n---\nname: b", "one Workspace"),
        ("", "one Workspace"),
        pytest.param("[" * 5000, "nests too deeply", id="deep"),
    ],
)
def test_yaml_that_cannot_be_read_is_refused_with_its_cause(text, words):
    assert words in refusal_of(from_yaml, text.encode())


def test_a_secret_is_copied_to_each_chosen_workspace_and_never_shown(hubctl, hub):
    hub.person("ana", "docs", maintainer=True)
    hub.person("ana", "sales")
    ana = {"HUB_TOKEN": hub.person("ana", maintainer=True).token}

    def stored():
        return {(each.workspace.name, each.name): open_secret(each) for each in Secret.objects.all()}

    hubctl("secret", "set", "--workspaces", "acme,sales", "KEY", stdin="a", exits=3, **ana)
    assert "no Workspace called dogs" in hubctl.refused("secret", "set", "--workspaces", "acme,dogs", "KEY", stdin="a")
    assert "Choose a Workspace" in hubctl.refused("secret", "set", "KEY", stdin="a", **ana)
    for name, value in [("not a name", "a"), ("HUB_TOKEN", "a")]:
        assert "INVALID_ARGUMENT" in hubctl.refused("secret", "set", "--workspaces", "acme", name, stdin=value)
    assert "empty" in hubctl.refused("secret", "set", "--workspaces", "acme", "KEY", stdin="\n")
    assert stored() == {}

    hubctl("secret", "set", "--scope", "all", "KEY", stdin=f"\ufeff{SECRET} \r\n\r\n", **ana)
    hubctl("secret", "set", "--scope", "selected", "--workspaces", "docs", "--mount", "KEY", stdin="two\nlines", **ana)
    assert stored() == {("acme", "KEY"): SECRET, ("docs", "KEY"): "two\nlines"}
    listed = hubctl("secret", "list", **ana).stdout
    assert [line.split()[:3] for line in listed.splitlines()[1:]] == [["acme", "KEY", "no"], ["docs", "KEY", "yes"]]
    assert SECRET not in listed + hubctl("secret", "list", "--json").stdout

    hubctl("secret", "delete", "--scope", "all", "KEY", "--yes", **ana)
    assert stored() == {}
