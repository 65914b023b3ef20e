"""Header secrets' values are write-only, and open only where they were entered for."""

import pytest

from core.changes import change, expire
from core.models import Job
from core.vault import Unopenable
from formats.manifests.definition import Slot
from installations.credentials.values import MAX_VALUE_LENGTH, open_value
from installations.models import Value
from tests.support.hub import REPO, SECRET
from tests.support.packages import SERVER_ID

pytestmark = pytest.mark.both_databases

URL = "https://mcp.linear.example/mcp"


def stored():
    row = Value.objects.get()
    return open_value(row, row.slot)


def test_a_value_reaches_its_server_and_nothing_else(hub, server):
    installation = hub.set_up(server)
    agent = hub.start_session()
    assert agent.call().said == "echo ran"
    assert server.calls[0].headers["Authorization"] == f"Bearer {SECRET}"

    path = installation["path"]
    reads = [path, path + "tools/", f"{path}explain/?repo={REPO}", "installations/", agent.path, "changelog/", "calls/"]
    replies = [hub.request("GET", each) for each in reads]
    replies += [
        hub.request("PATCH", path, body)
        for body in [
            {"values": {"apiKey": SECRET}},
            {"values": {"apiKey": f"{SECRET}\nmore"}},
            {"values": {"apiKey": [SECRET]}},
            {"values": {"typo": SECRET}},
            {"values": SECRET},
            {"value": SECRET},
        ]
    ]

    assert [reply.status_code for reply in replies] == [200] * 8 + [400] * 5
    assert not any(SECRET in reply.text for reply in replies)
    assert SECRET not in str(list(Job.objects.values())) and not hub.has_written(SECRET)
    assert hub.get(path)["keys_with_values"] == ["apiKey"]


def test_a_pasted_value_is_trimmed(hub):
    hub.stock(URL)
    path = hub.install()["path"]

    for pasted in [f" {SECRET}\r\n", f"\ufeff{SECRET}", f"\t{SECRET}\u00a0", f"\u200b {SECRET}\u200b \u200b\n"]:
        hub.patch(path, {"values": {"apiKey": pasted}})
        assert stored() == SECRET
    hub.patch(path, {"values": {"apiKey": "k" * MAX_VALUE_LENGTH}})
    assert len(stored()) == MAX_VALUE_LENGTH


def test_a_value_that_is_not_one_plain_line_is_refused_and_nothing_is_lost(hub):
    hub.stock(URL)
    path = hub.install(values={"apiKey": SECRET})["path"]
    log = hub.log()

    for value, words in [
        ("one\r\nX-Injected: two", "single line"),
        ("tab\tinside", "single line"),
        ("curly’quote", "single line"),
        ("k" * (MAX_VALUE_LENGTH + 1), "at most 8000"),
        ("  ", "API key is empty."),
        ("bearer abc", 'without "Bearer"'),
    ]:
        assert words in hub.refused("PATCH", path, {"name": "Renamed", "values": {"apiKey": value}})
    refused = hub.refused("POST", "installations/", {"server": SERVER_ID, "scope": "global", "values": {"key": "v"}})

    assert "has no header secret key: its keys are apiKey." in refused
    assert [each["name"] for each in hub.all("installations/")] == ["Linear"]
    assert stored() == SECRET and hub.log() == log


def test_setting_replacing_and_clearing_are_logged_by_title(hub):
    hub.stock(URL)
    path = hub.install(values={"apiKey": "first"})["path"]

    for value in ["second", None, None]:
        hub.patch(path, {"values": {"apiKey": value}})

    assert hub.log()[:3] == ["cleared API key of Linear", "replaced API key of Linear", "set API key of Linear"]
    assert not Value.objects.exists()


def test_a_value_opens_for_no_other_installation_origin_key_or_header(hub):
    hub.stock(URL)
    hub.install(values={"apiKey": SECRET})
    row = Value.objects.get()
    origin, key, header = row.origin, row.key, row.header

    for slot in [Slot("https://other.example", key, header), Slot(origin, "k", header), Slot(origin, key, "x-key")]:
        with pytest.raises(Unopenable):
            open_value(row, slot)
    row.installation_id += 1
    with pytest.raises(Unopenable):
        open_value(row, row.slot)


def test_a_row_copied_in_the_database_sends_nothing_and_says_so(hub, server):
    hub.set_up(server)
    thief = hub.install(name="Thief", values={"apiKey": "their-own"})
    hub.wait_until(thief)
    with change():
        Value.objects.filter(installation=thief["id"]).update(sealed=Value.objects.earliest("pk").sealed)
        expire()

    hub.post(thief["path"] + "check/")

    assert "sealed for another place" in hub.wait_until(thief, "needs_value")["problems"][0]
    assert hub.start_session().call(qualifier="thief").error == "needs_value"
    assert server.calls == []
    hub.patch(thief["path"], {"values": {"apiKey": "entered-again"}})
    hub.wait_until(thief)


def test_a_value_typed_for_one_origin_is_not_stored_for_the_next(hub):
    hub.stock(URL)
    path = hub.install()["path"]
    hub.stock(URL, "1.1.0")
    hub.patch(path, {"values": {"apiKey": "same-place"}, "revision": 1})

    hub.stock("https://moved.example/mcp", "2.0.0")

    assert "would go elsewhere" in hub.refused("PATCH", path, {"values": {"apiKey": SECRET}, "revision": 2}, 409)
    assert not Value.objects.exists()
