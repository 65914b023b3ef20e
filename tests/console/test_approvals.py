"""The pages on which people read and decide calls that wait."""

import json
from urllib.parse import parse_qs, urlsplit

import pytest
from bs4 import BeautifulSoup

from console.approvals.argument_markup import MAX_DEPTH, MAX_MARKS, MAX_VALUES, name_warnings, shown_arguments
from tests.gateway.rules.held import NOW, ONE_URL, Caller, ask_about
from tests.support.approvals import stored_approval
from tests.support.loopback import eventually
from tests.support.mcp_server import tool
from tests.support.node import web
from tests.support.visitor import Visitor


@pytest.fixture
def ada(hub, server):
    hub.set_up(server)
    return hub.person("ada")


def opened(person, approval):
    return Visitor(person).open(f"/approvals/{approval.pk}/")


def polled(person, page):
    url = person.url + page.select_one("[hx-get]")["hx-get"]
    return person.browser().get(url, headers={"HX-Request": "true"})


def laid_out(arguments):
    shown = shown_arguments(arguments if isinstance(arguments, str) else json.dumps(arguments))
    return BeautifulSoup(shown.html, "html.parser"), shown.warnings


def test_types_are_told_apart_and_numbers_are_as_written():
    html, warnings = laid_out('{"a":"true","b":true,"c":"1","d":1.0000000000000000001,"e":null,"f":[{}],"":""}')

    assert [each.text for each in html.select(".kind")] == [
        *("text", "boolean", "text", "number", "null", "list of 1", "object", "text, 0 characters")
    ]
    assert [each.text for each in html.select(".literal")] == ["true", "1.0000000000000000001", "null", "{}"]
    assert not warnings


def test_nothing_hides_in_a_key_or_a_value():
    html, warnings = laid_out({"pa\u200bth": {"<b>": "a\u202eb\u00a0c\x1b\r\n</code>\U000e0041 "}, "to": "m\u0430in"})

    marks = ["U+200B", "U+202E", "U+00A0", "U+001B U+000D", "hidden text: A"]
    assert [each.text for each in html.select("mark")] == marks
    assert not html.select("b") and "</code>" in html.text
    assert len(html.select(".spaces")) == len(html.select(".line-break")) == 1
    assert "draw nothing" in warnings[0] and "U+0430 CYRILLIC SMALL LETTER A" in warnings[1]
    assert "U+0435" in name_warnings("d\u0435lete")[0] and not name_warnings("delete_issue")


@pytest.mark.parametrize(
    "value",
    [[0] * MAX_VALUES, "a\u200b" * (MAX_MARKS + 1), json.loads("[" * (MAX_DEPTH + 2) + "]" * (MAX_DEPTH + 2))],
    ids=["many", "marked", "deep"],
)
def test_what_is_too_much_to_lay_out_is_shown_whole_as_json(value):
    html, (warning,) = laid_out({"value": value})

    assert json.loads(html.text) == {"value": value} and html.text.isascii() and "all their JSON" in warning


def test_a_long_text_is_not_cut():
    text = "a" + " " * 500_000 + "the end"

    assert laid_out({"body": text})[0].select_one(".text").text == text


def test_the_link_leads_through_sign_in_and_the_page_is_neither_framed_nor_cached(ada):
    path = f"/approvals/{stored_approval(ada.start_session()).pk}/"

    sent_to = urlsplit(web().get(ada.url + path, allow_redirects=False).headers["Location"])
    headers = ada.browser().get(ada.url + path).headers

    assert (sent_to.path, parse_qs(sent_to.query)) == ("/accounts/login/", {"next": [path]})
    assert "no-store" in headers["Cache-Control"] and "frame-ancestors 'none'" in headers["Content-Security-Policy"]


def test_a_second_decision_is_told_of_the_first_and_keeps_its_reason(hub, ada):
    approval = stored_approval(ada.start_session(), tool="pu\u200bsh")
    mine, theirs = opened(ada, approval), opened(hub, approval)
    assert mine.each("h1") == ["puU+200Bsh"] and mine.each(".value") == ["main"]
    assert not theirs.each(".value") and theirs.each("[name=decision]") == ["No, don't run it"]

    assert "ada said yes" in mine.press("Yes, run it once").words
    theirs.press("No, don't run it", reason="Not on Friday")

    assert "no longer waits" in theirs.words and "Your reason was not sent: Not on Friday" in theirs.words
    assert "ada took the yes back" in mine.press("Take the yes back").words


def test_the_list_keeps_its_rows_in_place_and_adds_new_ones_last(ada):
    agent = ada.start_session()
    first, _ = stored_approval(agent, tool="first"), stored_approval(agent, tool="second")
    listed = Visitor(ada).open("/approvals/")

    opened(ada, first).press("No, don't run it")
    stored_approval(agent, tool="third")
    rows = BeautifulSoup(polled(ada, listed.page).text, "html.parser").select(".call-row")

    states = [(row.select_one(".title").text, row.select_one(".badge").text) for row in rows]
    assert states == [("first", "No"), ("second", "Waiting"), ("third", "Waiting")]
    assert listed.follow("Decided or lapsed").each(".call-row .title") == ["first"]


def test_the_inbox_and_the_count_hold_what_the_person_can_say_yes_to(hub, ada):
    agent = ada.start_session()
    stored_approval(agent, tool="mine")
    for name in ("theirs", "theirs_too"):
        stored_approval(agent, tool=name, approvers="maintainers")

    member, operator = Visitor(ada).open("/requests/"), Visitor(hub).open("/requests/")

    assert (member.each(".count"), operator.each(".count")) == (["1"], ["2"])
    assert member.each("[aria-labelledby=calls] .title") == ["mine"]
    assert member.each("[aria-labelledby=awaited_calls] .title") == operator.each("[aria-labelledby=calls] .title")


def test_a_real_call_shows_its_rule_its_tool_and_what_became_of_it(hub, server):
    server.tools = [tool("push", description="Pushes\u200b a branch.")]
    ask_about(hub, hub.set_up(server), "push", when='args.branch == "main"')
    held = Caller(agent := hub.start_session(), ONE_URL).held()

    visitor = Visitor(hub).open(f"/{agent.path}").follow("push")
    for fact in (server.url, 'when args.branch == "main"', "PushesU+200B a branch.", "May destroy things"):
        assert fact in visitor.words
    visitor.press("Yes, run it once")
    held.answer()
    eventually(lambda: "its outcome was ok." in visitor.open(f"/approvals/{held.id}/").words)

    held = Caller(agent, ONE_URL).held()
    visitor.open(f"/approvals/{held.id}/").press("Yes, for the rest of the Session")
    held.answer()
    assert "no longer ask operator" in visitor.open(f"/{agent.path}").words
    assert "no longer ask operator" not in visitor.press("Take the yes back").words
    assert Caller(agent, ONE_URL).push(headers=NOW).error == "approval_pending" and len(server.calls) == 2
