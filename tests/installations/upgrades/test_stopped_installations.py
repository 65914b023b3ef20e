"""A preview says which Installations will stop working, as the Gateway will judge them, and who can mend each."""

import pytest

from hubctl.client import drafts
from tests.support.hub import SECRET
from tests.support.packages import API_KEY, OAUTH, SERVER_ID, header_secrets, package
from tests.support.visitor import Visitor, queries_for

pytestmark = pytest.mark.both_databases

ORIGIN, MOVED = "https://mcp.linear.example", "https://moved.example"
WITH_TEAM = header_secrets(API_KEY, {"key": "team", "title": "Team id", "header": "X-Team"})
KEY_ONLY = [f"server:{SERVER_ID}#apiKey"]
LENT = {"auth": "workload_identity", "auth_header": "X-Hub", "workspaces": ["acme"], "paths": ["/mcp"], "tools": ["*"]}
NO_VALUE = ("needs_value", "maintainer")


def causes(draft):
    return [(cause["code"], cause["mended_by"]) for stop in draft["stops"] for cause in stop["causes"]]


def confirming(draft):
    return "POST", f"drafts/{draft['id']}/confirm/", {"fingerprint": draft["fingerprint"]}


@pytest.fixture
def endpoint(hub, server):
    hub.set_up(server, endpoint={"release": KEY_ONLY})
    return hub.endpoint


def test_each_cause_is_named_with_who_can_mend_it(hub, server, endpoint):
    hub.patch(endpoint, LENT)
    hub.approve("https://192.0.2.1")
    hub.approve("https://narrow.example", **LENT | {"tools": ["echo"]})
    unapproved, unreleased = ("not_approved", "operator"), ("not_released", "operator")
    expected = [
        (package(server.url, "2.0.0", description="New."), []),
        (package(server.url, "2.0.0", auth=WITH_TEAM), [unreleased, NO_VALUE]),
        (package(server.url, "2.0.0", auth=OAUTH), [unreleased, ("needs_connection", "maintainer")]),
        (package(f"{server.origin}/other", "2.0.0"), [unapproved]),
        (package(f"{MOVED}/mcp", "2.0.0"), [unapproved, NO_VALUE, unreleased]),
        (package("https://192.0.2.1/mcp", "2.0.0"), [NO_VALUE, unapproved]),
        (package("https://narrow.example/mcp", "2.0.0"), [NO_VALUE, ("tool_denied", "operator")]),
    ]

    assert [causes(hub.upload(files)) for files, _ in expected] == [each for _, each in expected]


def test_the_dialog_and_hubctl_say_what_the_gateway_then_answers(hub, server, endpoint, capsys):
    draft = hub.upload(package(server.url, "1.1.0", auth=WITH_TEAM))
    problem = draft["stops"][0]["causes"][0]["problem"]

    assert f"An operator {problem}" in Visitor(hub).open(f"/mcp/drafts/{draft['id']}/").words
    drafts.show(draft)
    assert "Linear stops working until an operator acts" in capsys.readouterr().err
    hub.confirm(draft)
    reply = hub.start_session().call()
    assert reply.error == "not_released" and problem.removesuffix(".") in reply.text


def test_a_cause_that_came_since_the_preview_makes_it_stale_and_one_that_was_mended_does_not(hub, server, endpoint):
    both = [f"server:{SERVER_ID}#*"]
    hub.patch(endpoint, {"release": both})
    draft = hub.upload(package(server.url, "1.1.0", auth=WITH_TEAM))

    hub.patch(endpoint, {"release": KEY_ONLY})
    hub.refused(*confirming(draft), 409)
    draft = hub.get(f"drafts/{draft['id']}/")
    hub.patch(endpoint, {"release": both})

    assert hub.request(*confirming(draft)).status_code == 200


def test_a_value_replaced_since_the_preview_is_not_cleared_unseen(hub, endpoint):
    draft = hub.upload(package(f"{MOVED}/mcp", "2.0.0"))
    hub.patch(f"installations/{draft['clears'][0]['installation']}/", {"values": {"apiKey": SECRET + "2"}})

    hub.refused(*confirming(draft), 409)


def test_a_global_installation_stops_for_unlisted_workspaces_and_other_teams_are_only_counted(hub):
    hub.stock(f"{ORIGIN}/mcp", auth={"type": "none"})
    hub.approve(ORIGIN)
    oscar = hub.person("oscar", "other")
    hub.approve(MOVED, workspaces=["other"])
    hub.install(name="Everyones", scope="global")
    hub.install(name="Acmes")

    draft = oscar.upload(package(f"{MOVED}/mcp", "2.0.0", auth={"type": "none"}))

    [stop] = draft["stops"]
    assert (stop["name"], draft["stops_elsewhere"]) == ("Everyones", 1)
    assert "does not list 1 Workspace" in stop["causes"][0]["problem"]


def test_the_dialog_makes_no_more_queries_for_more_installations(hub):
    hub.stock(f"{ORIGIN}/mcp")
    counts = []
    for name in ["One", "Two"]:
        hub.install(name=name, values={"apiKey": SECRET})
        path = f"/mcp/drafts/{hub.upload(package(f'{MOVED}/mcp', '2.0.0'))['id']}/"
        counts.append(queries_for(hub.user, [path])[path])

    assert counts[0] == counts[1]
