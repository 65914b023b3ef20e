"""Which of an Installation's values are masked, and who can say otherwise."""

import pytest

from installations.models import Installation, Value
from tests.operators.conftest import Operator
from tests.support.hub import SECRET
from tests.support.packages import API_KEY, header_secrets
from tests.support.visitor import Visitor

TEAM = {"key": "team", "title": "Team", "header": "X-Team", "template": "{value}"}


@pytest.fixture
def path(hub, server):
    hub.stock(server.url, auth=header_secrets(API_KEY, TEAM))
    return hub.install(values={"apiKey": SECRET, "team": "acme-platform"})["path"]


def test_a_credential_is_masked_and_a_setting_is_not_until_a_maintainer_says_so(hub, path):
    shown = hub.get(path)["masked"]
    assert shown == {"apiKey": True, "team": False}
    assert hub.patch(path, {"masked": shown})["masked"] == shown

    hub.person("dev").refused("PATCH", path, {"masked": {"team": True}}, 403)
    assert hub.patch(path, {"masked": {"team": True}})["masked"]["team"]
    assert hub.log()[0] == "turned masking on for Team of Linear"
    assert hub.patch(path, {"values": {"team": "other-team"}})["masked"]["team"]


def test_to_stop_masking_the_value_is_entered_again_and_the_next_value_is_masked(hub, path):
    assert "enter its value again" in hub.refused("PATCH", path, {"masked": {"apiKey": False}})
    assert "no header secret nope" in hub.refused("PATCH", path, {"masked": {"nope": True}})
    assert "has no value" in hub.refused("PATCH", path, {"values": {"apiKey": None}, "masked": {"apiKey": False}})
    assert hub.get(path)["masked"]["apiKey"]

    assert not hub.patch(path, {"values": {"apiKey": SECRET}, "masked": {"apiKey": False}})["masked"]["apiKey"]
    assert hub.patch(path, {"values": {"apiKey": "lin_api_the_next"}})["masked"]["apiKey"]


def test_a_whole_reply_that_is_sent_back_makes_no_choice_about_masking(hub, path):
    def send_back(**changes):
        return hub.patch(path, hub.get(path) | changes)["masked"]

    assert send_back(values={"team": "ghp_Zk3Qp9xT7bW2Lm8aaQ1"}) == {"apiKey": True, "team": True}
    assert send_back(values={"team": None}) == {"apiKey": True}
    assert not Value.objects.exclude(masked=None).exists()
    assert send_back(values={"apiKey": SECRET}, masked={"apiKey": False}) == {"apiKey": False}


@pytest.mark.parametrize("face", ["console", "admin"])
def test_the_pages_say_which_it_is_and_take_a_choice(hub, path, face):
    def page():
        return (
            Visitor(hub).open(f"/mcp/{path}") if face == "console" else Operator(hub).view(Installation.objects.get())
        )

    assert "takes it for a credential" in page().words and "takes it for a setting" in page().words
    assert "enter its value again" in page().press("Save", **{"masked.apiKey": "no"}).error_beside("values.apiKey")

    page().press("Save", **{"masked.team": "yes", "masked.apiKey": "no", "values.apiKey": SECRET})

    assert dict(Value.objects.values_list("key", "masked")) == {"apiKey": False, "team": True}
    assert "Not masked in replies, as a maintainer chose." in page().words
