"""Groups: their names, who sees them, and what renaming or deleting one does."""

from urllib.parse import quote

import pytest

from policy.call_rules.group_names import groups_read_by
from tests.operators.conftest import Operator
from tests.support.rules import rule
from tests.support.visitor import Visitor
from workspaces.models import Group


@pytest.fixture
def ada(hub):
    return hub.person("ada")


@pytest.mark.both_databases
def test_names_are_as_providers_have_them_and_unique_in_any_case(hub, ada):
    for name in ["Site Reliability", "/eng/sre", "Дежурные", "開発部", "CN=Ops,DC=acme", "50% <b>?#", "Équipe"]:
        assert hub.post("groups/", {"name": name, "members": ["ADA"]})["members"] == ["ada"]
        assert hub.get(f"groups/{quote(name.upper(), safe='')}/")["name"] == name
    for twin in ["дежурные", "site  reliability", "E\u0301quipe", "Équi\u200bpe"]:
        assert "already a group" in hub.refused("POST", "groups/", {"name": twin}, status=409)
    for name in ["", "a\nb", "a\x00", "x" * 151, "..", "a/../b", "\u200b"]:
        hub.refused("POST", "groups/", {"name": name})
    hub.refused("GET", "groups/%00/", status=404)
    assert "Nobody here is called bo" in hub.refused("POST", "groups/", {"name": "new", "members": ["bo"]})
    assert len(hub.all("groups/")) == 7


def test_operators_keep_them_maintainers_see_all_and_others_their_own(hub, ada):
    lead = hub.person("lead", maintainer=True)
    hub.person("eve", "beta")
    hub.post("groups/", {"name": "staff", "members": ["ada", "eve"]})
    hub.post("groups/", {"name": "other", "members": ["eve"]})

    def seen_by(person):
        return {each["name"]: each["members"] for each in person.all("groups/")}

    assert seen_by(hub) == {"staff": ["ada", "eve"], "other": ["eve"]}
    assert seen_by(lead) == {"staff": ["ada"], "other": []}
    assert seen_by(ada) == {"staff": ["ada"]}
    ada.refused("GET", "groups/other/", status=404)
    for method, path in [("POST", "groups/"), ("PATCH", "groups/staff/"), ("DELETE", "groups/staff/")]:
        lead.refused(method, path, status=403)
    assert "ada 1 person outside your Workspaces" in Visitor(ada).open("/account/").follow("staff").words
    assert "added eve to the group staff" in [each["text"] for each in hub.all("changelog/")]


def test_renaming_and_deleting_are_previewed_and_never_widen_users(hub, server, ada):
    visitor = Visitor(hub).open("/groups/").follow("Make a group")
    visitor.press("Make the group", name="sre", members=[str(ada.user.pk)])
    rules = [rule("deny", "a", when='"sre-old" in groups'), rule("deny", "b", when="'sre' in groups")]
    path = hub.set_up(server, users={"groups": ["sre"]}, rules=rules)["path"]

    visitor.follow("Edit").press("Save the group", name="ops")
    assert "rule 2 of Linear (in acme)" in visitor.words and "rule 1" not in visitor.words
    assert hub.get(path)["users"]["groups"] == ["sre"]
    visitor.press("Save, and destroy these")
    assert hub.get(path)["users"]["groups"] == ["ops"] and ada.get(path)["may_use"]
    assert "which rule 2 of Linear names" in ada.all("changelog/")[0]["text"]
    assert "rule 1 of" in hub.get("deletion-previews/groups/ops/?rename_to=sre-old")["destroyed"][0]

    assert "Linear (in acme), which nobody may use afterwards" in visitor.follow("Delete").words
    visitor.press("Delete the group")
    assert hub.get(path)["users"] == {"members": [], "groups": []} and not ada.get(path)["may_use"]
    assert hub.log()[0] == "deleted the group ops, whose members could use Linear"


def test_admin_keeps_them_through_the_same_services(hub, ada):
    operator = Operator(hub)

    operator.add(Group, name="sre", members=[str(ada.user.pk)])
    operator.change(Group.objects.get(), name="ops")

    assert operator.logged[:3] == ["renamed the group sre to ops", "added ada to the group sre", "made the group sre"]


@pytest.mark.parametrize(
    ("condition", "names", "may_read_others"),
    [
        ("!(\"sre\" in groups) && 'a b' in groups", {"sre", "a b"}, False),
        ('args.groups == "groups" || member == "sre"', set(), False),
        ('groups.exists(each, each.startsWith("eng"))', set(), True),
        ('repo + "-admins" in groups', set(), True),
        (r'"\u0073re" in groups', set(), True),
    ],
)
def test_the_groups_that_a_condition_reads(condition, names, may_read_others):
    read = groups_read_by(condition)

    assert (read.names, read.may_read_others) == (names, may_read_others)
