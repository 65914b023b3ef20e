"""Narrowing a Session, and limiting its time, on the consent page and on Start a Session."""

from datetime import timedelta

import pytest
from django.http import QueryDict
from django.utils import timezone

from console.sessions.limits_form import LimitChoices
from sessions.models import AuthorizationCode, Session
from tests.console.clients.steps import opened, send
from tests.support.hub import REPO
from tests.support.oauth_client import OAuthClient, answer_in
from tests.support.rules import annotated_tools
from tests.support.visitor import Visitor


@pytest.fixture
def ada(hub, server):
    server.tools = annotated_tools()
    hub.set_up(server)
    return hub.person("ada")


@pytest.fixture
def editor(hub):
    return OAuthClient(hub.url)


def sign_in(ada, editor, **fields):
    assert editor.redeem(answer_in(send(ada, opened(ada, editor), "allow", **fields))["code"]).ok
    return editor.agent()


def test_the_limits_last_through_a_refresh_and_the_lifetime_ends_refreshing(ada, editor):
    sign_in(ada, editor, read_only="on", lifetime_seconds="600")
    assert editor.tokens["expires_in"] <= 600

    assert editor.refresh().ok

    assert editor.tokens["expires_in"] <= 600 and editor.agent().tools() == ["echo"]
    Session.objects.update(ends_at=timezone.now() - timedelta(seconds=1))
    assert editor.refresh().json()["error"] == "invalid_grant"


@pytest.mark.parametrize(
    ("fields", "only"),
    [
        ({"tools": "servers", "server": "linear", "only": "left__over"}, ["linear__*"]),
        ({"tools": "patterns", "only": "linear__*\r\n\r\n!*__push ", "server": "other"}, ["linear__*", "!*__push"]),
        ({"only": "linear__echo"}, ["linear__echo"]),
        ({"server": "linear"}, ["linear__*"]),
    ],
)
def test_the_next_sign_in_proposes_the_same_limits_but_place_and_allow_alone_have_none(ada, editor, fields, only):
    assert not opened(ada, editor).page.select("#limits[open]")
    assert ada.get(sign_in(ada, editor, lifetime_seconds="5400", **fields).path)["only"] == only

    again = opened(ada, editor)

    assert again.page.select("#limits[open]") and "that you last gave this client" in again.words
    assert again.each("#lifetime_seconds [selected]") == ["1 hour 30 minutes"]
    ticked = [f"{each['value']}__*" for each in again.page.select("[name=server][checked]")]
    assert ticked + again.page.select_one("#only").text.split() == only
    assert ada.get(editor.sign_in(ada).path)["only"] is None


@pytest.mark.parametrize(
    ("fields", "problem"),
    [
        ({"tools": "servers"}, "Tick at least one server"),
        ({"tools": "patterns", "only": " "}, "Write at least one pattern"),
        ({"only": "echo"}, "has no qualifier"),
        ({"only": "linear__\x00"}, "one line"),
        ({"lifetime_seconds": "soon"}, "not a length of time"),
    ],
)
def test_a_choice_that_is_not_clear_allows_nothing(ada, editor, fields, problem):
    response = send(ada, opened(ada, editor), "allow", **fields)

    assert (response.status_code, response.text.count(problem)) == (400, 1)
    assert not AuthorizationCode.objects.exists()


def test_the_counts_follow_the_choice(ada, editor):
    wide, reader, typo = (opened(ada, editor, **each) for each in ({}, {"read_only": "on"}, {"only": "linear__ecoh"}))

    assert "4 tools" in wide.each("#places")[0] and "4 tools" in wide.each("#servers li")[0]
    assert "1 tool" in reader.each("#places")[0] and "1 tool," in reader.each("#servers li")[0]
    assert "The nearest is linear__echo." in typo.words
    assert "read_only" not in reader.page.select_one("main form")["action"]


@pytest.mark.parametrize("query", ["read_only=on&tools=all", "tools=servers&server=a&server=b&lifetime_seconds=60"])
def test_the_choices_survive_the_trip_to_connect_an_account(query):
    choices, carried = LimitChoices.given_in(QueryDict(query)), QueryDict(mutable=True)
    for name, value in choices.as_query().items():
        carried.setlist(name, value if isinstance(value, list) else [value])

    assert carried == QueryDict(query)


def test_the_start_page_takes_limits_and_every_page_shows_them(hub, ada):
    start = Visitor(hub).open("/sessions/start/")
    assert "has no qualifier" in start.press("Start the Session", only="echo").words

    started = start.press("Start the Session", only="linear__e*", read_only="on", lifetime_seconds="3600")

    session = Session.objects.get()
    assert (session.repo.name, session.limits_in_words) == (REPO, "read-only, only linear__e*, for 1 hour")
    assert started.each("dd code") == ["linear__e*"] and "Time limit" in started.words
    assert "Read-only Some tools Ends in" in Visitor(hub).open("/sessions/").words
    for path in ["", f"{session.pk}/change/"]:
        assert session.limits_in_words in hub.browser().get(f"{hub.url}/admin/agent_sessions/session/{path}").text
