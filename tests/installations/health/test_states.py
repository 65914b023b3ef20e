"""Each state says what would mend it, and mending it is all that it takes."""

import threading

from tests.support.hub import SECRET
from tests.support.packages import NO_AUTH, SERVER_ID


def test_from_installed_to_ready_with_nothing_sent_before_it_may_be(hub, server):
    hub.stock(server.url)
    installation = hub.install()
    path = installation["path"]
    assert installation["state"] == "needs_approval"
    assert server.origin in installation["problems"][0] and "API key" in installation["problems"][-1]

    endpoint = f"endpoints/{hub.approve(server.origin, release=[])['id']}/"
    unreleased = hub.get(path)
    assert unreleased["state"] == "needs_approval" and f"server:{SERVER_ID}#apiKey" in unreleased["problems"][0]

    hub.patch(endpoint, {"release": [f"server:{SERVER_ID}#*"]})
    lacking = hub.get(path)
    assert (lacking["state"], lacking["problems"]) == (
        "needs_value",
        ["Linear has no API key: a maintainer must enter it."],
    )
    assert server.seen == []

    may_answer = threading.Event()
    server.guard = lambda visit: not may_answer.wait(20)
    assert hub.patch(path, {"values": {"apiKey": SECRET}})["state"] == "checking"
    may_answer.set()
    assert hub.wait_until(installation)["problems"] == []
    assert [(each["name"], each["state"]) for each in hub.all(path + "tools/")] == [
        ("delete_issue", "approved"),
        ("echo", "approved"),
    ]

    hub.delete(endpoint)
    assert hub.get(path)["state"] == "needs_approval"


def test_a_refused_key_is_mended_by_a_new_one(hub, server):
    server.guard = lambda visit: visit.headers["Authorization"] != f"Bearer {SECRET}" and not visit.answer(401)
    hub.stock(server.url)
    hub.approve(server.origin)
    installation = hub.install(values={"apiKey": "a-stale-key"})

    assert "refused the Hub's credentials" in hub.wait_until(installation, "unreachable")["problems"][0]
    hub.patch(installation["path"], {"values": {"apiKey": SECRET}})
    hub.wait_until(installation)


def test_a_server_that_was_down_is_mended_by_testing_it_again(hub, server):
    server.guard = lambda visit: not visit.answer(503)
    hub.stock(server.url, auth=NO_AUTH)
    hub.approve(server.origin, release=[])
    installation = hub.install()
    hub.wait_until(installation, "unreachable")

    server.guard = lambda visit: False
    assert hub.request("POST", installation["path"] + "check/").status_code == 202

    hub.wait_until(installation)


def test_an_oauth_server_waits_for_a_connection(hub, oauth_server):
    installation = hub.set_up_oauth(oauth_server)
    assert installation["state"] == "needs_connection" and "must connect one" in installation["problems"][0]

    hub.connect(installation)

    hub.wait_until(installation)


def test_a_global_installation_is_said_to_wait_for_an_operator(hub, server):
    hub.stock(server.url)
    hub.approve(server.origin)

    assert hub.install(scope="global", values={})["problems"] == ["Linear has no API key: an operator must enter it."]
