"""Edits and Upgrades of a hosted server: what the preview, the pages and the log say, and what becomes of values."""

import pytest
from django.test import Client

from installations.credentials.values import open_value
from installations.models import Value
from packages.models import Draft, Server
from tests.support.hosted.hub import PROBE, PROBE_ID, approve_hosted, hosted_draft
from tests.support.hosted.unbuilt import TOKEN, made_up_draft
from tests.support.hub import SECRET
from tests.support.queries import captured_queries
from tests.support.visitor import Visitor

FIELDS = {"secrets": [TOKEN], "hosts": ["a.example", "b.example"]}
PAGE = f"/mcp/servers/{PROBE_ID}/"


@pytest.fixture(autouse=True)
def installation(hub):
    """Not approved, so that the Hub never tries to start it."""
    hub.confirm(made_up_draft(hub, **FIELDS))
    return hub.install(server=PROBE_ID, name="Probe", values={"token": SECRET})


def edit(person, **fields):
    return hosted_draft(person, PROBE_ID, **FIELDS | fields)


def values():
    slots = Server.objects.get(pk=PROBE_ID).definition.slots
    return [open_value(each, each.slot) if each.slot in slots else "stray" for each in Value.objects.all()]


def test_a_new_version_keeps_values_and_says_what_changed_in_the_tree(hub):
    tree = [("probe-part", "1.0.0", "swapped"), ("left-pad", "2.0.0", "a")]
    draft = made_up_draft(hub, PROBE_ID, tree, **FIELDS, version="1.1.0")
    page = Visitor(hub).open(f"/mcp/drafts/{draft['id']}/")
    hub.confirm(draft)

    assert [each["field"] for each in draft["changes"]] == ["version", "hosted.lock", "digest"]
    assert "other files" in draft["warnings"][0] and "until an operator has approved" in draft["warnings"][1]
    assert "probe-part 1.0.0 Same version with other hashes left-pad 2.0.0 Added" in page.words
    assert "Upgrade to 1.1.0" in page.words and "hosted:" not in page.words
    assert values() == [SECRET]
    own, upgraded = hub.log()[:2]
    assert own.endswith("which an operator has yet to approve")
    assert (
        upgraded.startswith("upgraded Probe (hub:probe) from 1.0.0 to 1.1.0") and "left-pad 2.0.0 (added)" in upgraded
    )


@pytest.mark.parametrize(("hashes", "kind"), [("a b", "more_files"), ("b c", "other_hashes")])
def test_wheels_that_pypi_added_to_a_version_are_listed_without_alarm(hub, hashes, kind):
    hub.confirm(made_up_draft(hub, PROBE_ID, registry="pypi"))

    draft = made_up_draft(hub, PROBE_ID, [("probe-part", "1.0.0", hashes)], registry="pypi", relock=True)

    assert [each["kind"] for each in draft["dependency_changes"]] == [kind]
    assert ("other files" in " ".join(draft["warnings"])) == (kind == "other_hashes")


def test_the_page_says_what_to_do_after_an_edit_that_cleared_values(hub):
    page = Visitor(hub).open(f"/mcp/drafts/{edit(hub, hosts=['c.example'])['id']}/")

    assert "Saved Probe. Next, open each Installation" in page.press("Save and clear", approve="no").words


@pytest.mark.parametrize(
    "fields", [{"package": "other"}, {"registry": "pypi"}, {"hosts": ["a.example", "a.example:8443"]}]
)
def test_another_package_or_an_added_host_clears_the_values(hub, fields):
    draft = edit(hub, **fields) if "hosts" in fields else made_up_draft(hub, PROBE_ID, **FIELDS | fields)
    hub.confirm(draft)

    assert [each["titles"] for each in draft["clears"]] == [["API token"]] and draft["newly_needed"] == ["API token"]
    assert "No value follows" in draft["warnings"][0]
    assert values() == [] and hub.log()[0] == "cleared API token of Probe"


@pytest.mark.both_databases
def test_values_follow_when_hosts_are_only_removed_and_going_back_clears_them(hub):
    first = hub.get(f"servers/{PROBE_ID}/")
    draft = edit(hub, hosts=["b.example"])
    hub.confirm(draft)

    assert (draft["clears"], draft["newly_needed"]) == ([], []) and values() == [SECRET]
    assert [cause["code"] for cause in draft["stops"][0]["causes"]] == ["not_approved"]

    back = hub.confirm(hub.post("drafts/", {"server": PROBE_ID, "revision": 1}))
    assert (back["digest"], back["revision"]) == (first["digest"], 3) and values() == []


def test_a_new_name_or_title_is_the_same_build(hub):
    draft = edit(hub, name="Sonde", secrets=[TOKEN | {"title": "Key"}])

    assert [each["field"] for each in draft["changes"]] == ["displayName", "hosted.secrets.token"]
    assert (draft["stops"], draft["warnings"], hub.confirm(draft)["id"]) == ([], [], PROBE_ID)
    assert values() == [SECRET]


def test_going_back_to_an_approved_build_needs_no_approval_and_warns_of_the_lower_version(hub, installation):
    hub.delete(installation["path"])
    approve_hosted(hub, hub.get(f"servers/{PROBE_ID}/"))
    hub.confirm(made_up_draft(hub, PROBE_ID, **FIELDS, version="1.1.0"))

    back = hub.post("drafts/", {"server": PROBE_ID, "revision": 1})

    assert back["warnings"] == ["Version 1.0.0 is lower than the current 1.1.0."]


def test_a_kept_lock_still_refuses_a_command_that_the_package_lacks(hub):
    body = {"hosted": PROBE | {"command": "sh"}, "server": PROBE_ID}

    assert "must be a command of probe 1.0.0: probe, probe-admin" in hub.refused("POST", "drafts/", body)
    assert edit(hub, command="probe-admin")["changes"][0]["after"] == "probe-admin"


def test_requests_merge_with_a_later_upgrade_conflict_in_one_part_and_are_met(hub):
    requests = []
    for name, fields in [("mia", {"hosts": []}), ("max", {"args": ["-v"]}), ("meg", {"args": ["-q"]})]:
        person = hub.person(name)
        requests.append(f"drafts/{edit(person, **fields)['id']}/")
        person.refused("POST", f"{requests[-1]}confirm/", status=403)

    hub.confirm(made_up_draft(hub, PROBE_ID, **FIELDS, version="1.1.0", args=["-q"]))
    merged = hub.confirm(hub.get(requests[0]))

    assert (merged["version"], merged["hosted"]["args"], merged["hosted"]["hosts"]) == ("1.1.0", ["-q"], [])
    assert Server.objects.get().revision.origin.endswith(merged["digest"])
    assert "operator changed Arguments from nothing to “-q”" in hub.refused(
        "POST", f"{requests[1]}confirm/", status=409
    )
    assert "met another way" in hub.refused("GET", requests[2], status=404)


def test_each_page_names_the_package_and_shows_its_texts_as_text(hub):
    fields = {"name": "Second", "args": ["<i is", "--key={token}"], "secrets": [TOKEN], "env": {"TZ": "U\u200bTC"}}
    draft, visitor = made_up_draft(hub, **fields), Visitor(hub)
    server, path = Server.objects.get(), f"/mcp/drafts/{draft['id']}/"

    shown = visitor.open(path).words
    for words in [
        "probe on npm",
        "probe-maker",
        "probe '<i is' --key={token}",
        "U+200B",
        "Shows in ps",
        "No network",
    ]:
        assert words in shown
    assert "probe-part 1.0.0" in shown and draft["server"]["digest"] in shown

    admin = [f"/admin/packages/server/{PROBE_ID.replace(':', '_3A')}/change/", "/admin/packages/server/"]
    admin += [f"/admin/packages/revision/{server.revision.pk}/change/", "/admin/packages/revision/"]
    for each in ["/mcp/", "/mcp/drafts/", PAGE, *admin]:
        assert visitor.open(each).status == 200 and "hosted:probe" not in visitor.response.text, each
    for state, words in [("reading", "Locking it"), ("refused", "Try again")]:
        Draft.objects.filter(pk=draft["id"]).update(state=state, problems=["No."] * (state == "refused"))
        assert words in visitor.open(path).words and "probe on npm" in visitor.words


def test_lists_make_no_more_queries_for_more_hosted_servers(hub):
    paths = ["/mcp/", "/api/v1/servers/", f"/api/v1/servers/{PROBE_ID}/revisions/", PAGE]
    client = Client(headers={"Authorization": f"Bearer {hub.token}"})
    client.force_login(hub.user)

    def counts():
        for path in paths:
            with captured_queries() as made:
                assert client.get(path).status_code == 200
            yield len(made)

    before = list(counts())

    hub.confirm(made_up_draft(hub, name="Second"))
    hub.confirm(made_up_draft(hub, PROBE_ID, **FIELDS, version="1.1.0"))

    assert list(counts()) == before
