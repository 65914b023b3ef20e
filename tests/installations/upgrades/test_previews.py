"""Nothing changes unseen, or by someone who may not."""

from datetime import datetime, timedelta

import pytest
from django.utils import timezone

from installations.models import Value
from tests.support.packages import API_KEY, SERVER_ID, header_secrets, package

pytestmark = pytest.mark.both_databases

URL, MOVED = "https://mcp.linear.example/mcp", "https://moved.example/mcp"
SERVER = f"servers/{SERVER_ID}/"


@pytest.fixture
def installation(hub):
    hub.stock(URL)
    return hub.install()


def confirming(draft):
    return "POST", f"drafts/{draft['id']}/confirm/"


def test_the_preview_shows_each_change_and_newly_needed_secret(hub, installation):
    team = {"key": "team", "title": "Team id", "header": "X-Team"}

    draft = hub.upload(package(URL + "/v2", "1.1.0", description="New.", auth=header_secrets(API_KEY, team)))

    assert draft == draft | {"upgrades": SERVER_ID, "newly_needed": ["Team id"], "warnings": [], "clears": []}
    assert [tuple(change.values()) for change in draft["changes"]] == [
        ("version", "1.0.0", "1.1.0"),
        ("description", "", "New."),
        ("mcp.url", URL, URL + "/v2"),
        ("auth.headers.team", "", "X-Team: {value}"),
    ]
    assert hub.get(SERVER)["pin"] == "1.0.0"


def test_changed_content_under_the_same_version_is_warned_of_and_the_same_content_does_nothing(hub, installation):
    log = hub.all("changelog/")

    assert hub.upload(package(MOVED))["warnings"] == ["The package has changed, but its version is still 1.0.0."]
    assert hub.add(URL)["revision"] == 1
    assert hub.all("changelog/") == log


def test_a_changed_icon_file_is_a_change_that_is_shown(hub):
    files = package(URL, icon="logo.png")
    hub.confirm(hub.upload(files | {"logo.png": b"old"}))

    (change,) = hub.upload(files | {"logo.png": b"newer"})["changes"]

    assert change["field"] == "icon_file" and "3 bytes" in change["before"] and "5 bytes" in change["after"]


def test_a_value_entered_since_the_preview_is_not_cleared_until_that_was_shown(hub, installation):
    draft = hub.upload(package(MOVED, "2.0.0"))
    hub.patch(installation["path"], {"values": {"apiKey": "entered-since"}})

    assert "look at the new preview" in hub.refused(*confirming(draft), status=409)
    fresh = hub.get(f"drafts/{draft['id']}/")
    hub.refused(*confirming(draft), {"fingerprint": draft["fingerprint"]}, 409)
    assert Value.objects.exists() and fresh["clears"][0]["titles"] == ["API key"]

    assert hub.confirm(fresh)["pin"] == "2.0.0"


def test_another_upgrade_since_the_preview_makes_it_stale(hub, installation):
    draft = hub.upload(package(URL, "1.1.0"))
    hub.stock(URL, "1.2.0")

    hub.refused(*confirming(draft), status=409)

    assert hub.get(f"drafts/{draft['id']}/")["warnings"] == ["Version 1.1.0 is lower than the current 1.2.0."]


def test_an_upgrade_of_a_deleted_server_does_not_bring_it_back(hub, installation):
    named, unnamed = hub.post("drafts/", {"server": SERVER_ID, "revision": 1}), hub.upload(package(URL, "1.1.0"))
    hub.delete(SERVER)

    assert "has been deleted" in hub.refused(*confirming(named))
    hub.refused(*confirming(unnamed), status=409)
    assert hub.all("servers/") == []


def test_what_a_member_may_not_confirm_becomes_a_request(hub, installation):
    hub.patch(installation["path"], {"values": {"apiKey": "the-key"}})
    oscar, mia = hub.person("oscar", "other", maintainer=True), hub.person("mia")
    draft = oscar.upload(package(MOVED, "2.0.0"))
    assert draft == draft | {"may_confirm": False, "clears": [], "clears_elsewhere": 1}

    for _ in range(2):
        assert "waits for them as a request" in oscar.refused(*confirming(draft), status=403)

    (request,) = hub.all("drafts/")
    assert (request["reader"], request["upgrades"], request["version"]) == ("oscar", SERVER_ID, "2.0.0")
    assert datetime.fromisoformat(request["expires_at"]) > timezone.now() + timedelta(days=13)
    assert mia.all("drafts/") == [] and hub.get(SERVER)["pin"] == "1.0.0"
    mia.refused(*confirming(draft), status=404)
    hub.refused(*confirming(draft), status=409)

    shown = hub.get(f"drafts/{request['id']}/")
    assert shown["clears"][0]["name"] == "Linear"
    assert hub.post(confirming(draft)[1], {"fingerprint": shown["fingerprint"]})["pin"] == "2.0.0"
    assert hub.all("drafts/") == []


def test_a_newer_request_replaces_ones_older_one_and_can_be_declined(hub, installation):
    mia = hub.person("mia")
    for version in ["1.1.0", "1.2.0"]:
        mia.refused(*confirming(mia.upload(package(URL, version))), status=403)

    (request,) = hub.all("drafts/")
    hub.delete(f"drafts/{request['id']}/")

    assert request["version"] == "1.2.0"
    assert mia.all("changelog/")[0]["text"] == f"dropped the request of mia to upgrade {SERVER_ID}"


def test_no_request_is_made_or_left_for_what_the_server_already_is(hub, installation):
    mia = hub.person("mia")
    assert mia.add(URL)["revision"] == 1
    assert hub.all("drafts/") == []

    mia.refused(*confirming(mia.upload(package(URL, "1.1.0"))), status=403)
    hub.stock(URL, "1.1.0")

    assert hub.all("drafts/") == []


def test_requests_go_with_their_server(hub, installation):
    mia = hub.person("mia")
    mia.refused(*confirming(mia.upload(package(URL, "1.1.0"))), status=403)

    hub.delete(SERVER)

    assert hub.all("drafts/") == []


def test_the_right_to_confirm_is_judged_on_confirming(hub):
    max_ = hub.person("max", maintainer=True)
    max_.add(URL)
    draft = max_.upload(package(MOVED, "2.0.0"))
    hub.install(scope="global")

    assert draft["may_confirm"]
    max_.refused(*confirming(draft), status=403)
