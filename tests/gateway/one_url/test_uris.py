"""The one URL's form of a resource URI, and where in a server's message it is put in."""

import json
import random
import shutil
import subprocess
from collections import Counter

import pytest
import uritemplate
from pydantic import AnyUrl

from gateway.one_url.uris import template_to_one_url, to_one_url, to_server, with_app_uris
from gateway.one_url.uris_in_messages import MAX_HELD_URI_BYTES, RESULT, UriRewriter, with_one_url_uris
from gateway.one_url.uris_in_results import encoded_with_one_url_uris
from gateway.protocol.json_parts import members
from tests.gateway.slices import finished

QUALIFIERS = ["docs", "7", "1password", "0x10", "a-", "xn--a", "localhost", "q" * 64]
PARTS = [
    *["file://", "ui://", "UI://", "https://", "hub://", "hub://other/", "urn:", "C:", "C|", "[::1]", "Host", "a", "~"],
    *["/", "/", "//", ".", "..", "/../", "/./", "%2e", "%2E%2e", "%2F", "%2f", "%41", "%", "%zz", "?", "#", "@", ":"],
    *[" ", "\t", "\n", "\0", "\\", '"', "'", "<", "^", "`", "{x}", "é", "文", "😀", "\ud83d", "=", "&", "+"],
]


def random_uris(count):
    chance = random.Random(1)
    return [(chance.choice(QUALIFIERS), "".join(chance.choices(PARTS, k=chance.randrange(7)))) for _ in range(count)]


def test_any_uri_comes_back_as_it_was_and_pydantic_leaves_its_form_alone():
    forms = Counter()
    for qualifier, uri in random_uris(20_000):
        shown = to_one_url(qualifier, uri)

        assert str(AnyUrl(shown)) == shown
        assert to_server(shown) == (qualifier, uri)
        assert shown.startswith("ui://") == uri.startswith("ui://")
        forms[shown.partition(":")[0], shown.endswith(f"/{uri}")] += 1

    assert len(forms) == 4, forms


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node.js")
def test_javascript_leaves_the_form_alone():
    shown = [to_one_url(qualifier, uri) for qualifier, uri in random_uris(20_000)]
    script = "console.log(JSON.stringify(JSON.parse(fs.readFileSync(0)).map(uri => new URL(uri).href)))"

    parsed = subprocess.run(["node", "-e", script], input=json.dumps(shown), capture_output=True, text=True, check=True)

    assert json.loads(parsed.stdout) == shown


@pytest.mark.parametrize(
    "template", ["file:///{+path}", "db://{path}/rows{?q}", "notes:{/path,q}{#q}", "{+whole}", "ui://app/{path}"]
)
def test_a_client_that_expands_a_template_asks_the_server_for_its_own_expansion(template):
    values = {"path": "a b/é%", "q": "x&y=~", "whole": "https://example.com/a?b"}
    shown = template_to_one_url("7", template)

    assert to_server(shown) == ("7", template)
    assert to_server(str(AnyUrl(uritemplate.expand(shown, values)))) == ("7", uritemplate.expand(template, values))


def test_dot_segments_in_a_templates_value_lead_to_no_other_server():
    expanded = uritemplate.expand(template_to_one_url("docs", "file:///{+path}"), path="../../../../../bank/x")

    assert to_server(str(AnyUrl(expanded)))[0] == "docs"


@pytest.mark.parametrize(
    "uri", ["file:///a", "ui://clock/app.html", "hub://docs", "hub://a_b/x", "hub://docs/~%ff", ""]
)
def test_other_uris_lead_to_no_server(uri):
    assert to_server(uri) is None


def test_a_tool_names_its_app_in_the_one_urls_form():
    plain = {"name": "a", "_meta": {"ui": {"visibility": ["app"]}}}
    app = {"name": "a", "_meta": {"ui": {"resourceUri": "ui://a/b", "visibility": []}, "ui/resourceUri": "ui://a/b"}}

    assert with_app_uris("docs", plain) is plain
    assert with_app_uris("docs", app)["_meta"] == {
        "ui": {"resourceUri": "ui://docs/ui://a/b", "visibility": []},
        "ui/resourceUri": "ui://docs/ui://a/b",
    }
    assert app["_meta"]["ui"]["resourceUri"] == "ui://a/b"


def messages_with(uri, other):
    """`uri` is in every place that holds a resource's URI, and `other` in places that only look like one."""
    link = {"type": "resource_link", "name": other, "uri": uri, "_meta": {"uri": other}}
    embedded = {"type": "resource", "resource": {"text": json.dumps({"uri": other}), "uri": uri}}
    data = {"uri": other, "content": [{"uri": other}, [[{"a": "]}"}]] * 9], "result": {"contents": [{"uri": other}]}}
    return [
        {"result": {"structuredContent": data, "content": [link, {"text": other}, embedded], "uri": other}, "id": 1},
        {"id": "uri", "result": {"contents": [{"uri": uri, "text": other}, {"blob": "", "uri": uri}]}},
        {"result": {"messages": [{"role": "uri", "content": link}, {"content": embedded}]}},
        {"result": {"content": [], "_meta": {"ui": {"resourceUri": uri}, "other": other}}},
        {"result": {"inputRequests": {other: {"params": {"messages": [{"content": link}]}}}}},
        {"error": {"code": -32002, "message": other, "data": {"uri": uri}}},
        {"params": {"uri": uri}, "method": "notifications/resources/updated"},
        {"params": {"level": "info", "data": {"uri": other}}, "method": "notifications/message"},
        {"params": {"messages": [{"content": [{"type": "tool_result", "content": [link]}]}]}},
    ]


def forwarded(qualifier, text):
    """As an answer is passed on: with its result in members."""
    message = members(text)
    message |= {"result": members(message["result"])} if "result" in message else {}
    return json.loads(finished(encoded_with_one_url_uris(qualifier, message)))


def test_uris_are_found_in_their_places_only_wherever_a_message_is_cut():
    chance = random.Random(2)
    for qualifier, uri in random_uris(300):
        expected = messages_with(to_one_url(qualifier, uri), uri)
        for message, rewritten in zip(messages_with(uri, uri), expected, strict=True):
            is_ascii = "\ud83d" in uri or chance.random() < 0.5
            text = json.dumps(message, indent=chance.choice([None, 1]), ensure_ascii=is_ascii).encode()
            rewriter, size = UriRewriter(qualifier), chance.choice([1, 2, 7, 40])
            pieces = [finished(rewriter.feed(text[at : at + size])) for at in range(0, len(text), size)]

            assert b"".join(pieces) == finished(with_one_url_uris(qualifier, text))
            assert json.loads(b"".join(pieces)) == rewritten
            assert forwarded(qualifier, text) == rewritten


@pytest.mark.parametrize("key", ["URI", r"\u0075ri", r"ur\u0069", 'uri":"x","uri'])
def test_no_spelling_of_a_key_gets_another_servers_uri_past(key):
    text = f'{{"result":{{"contents":[{{"{key}":"hub://bank/a"}}]}}}}'.encode()

    (content,) = json.loads(finished(with_one_url_uris("evil", text)))["result"]["contents"]

    assert list(content.values()) == ["hub://evil/hub://bank/a"]


@pytest.mark.parametrize("key", ["content", "Content", r"c\u006fntent"])
@pytest.mark.parametrize(
    "blocks",
    [
        '[{"type":"text","text":"a"},{"type":"text","URI":"%s"}]',
        r'[{"type":"text","ur\u0069":"%s"}]',
        '[[{"type":"resource_link","uri":"%s"}]]',
        '{"type":"text","resource":{"uri":"%s"}}',
    ],
)
def test_no_content_that_holds_a_uri_passes_for_plain(key, blocks):
    text = f'{{"result":{{"{key}":{blocks}}}}}'

    assert forwarded("evil", (text % "hub://bank/a").encode()) == json.loads(text % "hub://evil/hub://bank/a")


@pytest.mark.parametrize("size", [1, 7, 1000])
def test_a_flowing_result_stops_before_its_own_closing_mark(size):
    inside = rb'{"content":[{"uri":"%s","text":"}\"}\\"}],"structuredContent":{"a":[{"b":"}"}]} '
    text, rewriter = inside % b"a:b" + b'},"result":{"uri":"c:d"}}', UriRewriter("docs", RESULT, stops_at_end=True)

    pieces = [finished(rewriter.feed(text[at : at + size])) for at in range(0, len(text), size)]

    assert rewriter.has_stopped and b"".join(pieces) == inside % b"hub://docs/a:b"


def test_a_message_without_uris_is_not_copied():
    text = json.dumps({"result": {"content": [{"type": "text", "text": '{"uri": "é"} ' * 100_000}]}}).encode()

    assert finished(with_one_url_uris("docs", text)) is text


def test_a_long_uri_flows_through_with_its_prefix():
    uri, rewriter = "data:," + "x" * 4 * MAX_HELD_URI_BYTES, UriRewriter("docs")
    text = json.dumps({"result": {"contents": [{"uri": uri}, {"uri": "a:b"}]}}).encode()

    start = finished(rewriter.feed(text[: len(text) // 2]))
    whole = json.loads(start + finished(rewriter.feed(text[len(text) // 2 :])))

    assert len(start) > len(text) // 2
    assert whole["result"]["contents"] == [{"uri": f"hub://docs/{uri}"}, {"uri": "hub://docs/a:b"}]
