"""A credential that a server echoes never reaches the agent, and masking spoils nothing else."""

import base64
import json
import queue
import random
import string
from urllib.parse import quote

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from mcp.client.oauth import OAuthError

from formats.credential_detection import is_masked
from installations.health.checks import run_check
from installations.models import ToolPin
from policy.identity.oauth_steps import describe_oauth_error
from policy.masking import JsonStreamMask, Mask
from tests.support.hub import SECRET
from tests.support.marketplace import plugin, remote
from tests.support.mcp_server import text_result, tool
from tests.support.packages import API_KEY, header_secrets
from tests.support.team import Team

ALPHANUMERIC, BASE_32 = string.ascii_letters + string.digits, string.ascii_uppercase + "234567"
AWKWARD = 'sk/9f+3"a\\b<c>=d e'


def test_an_echo_is_masked_in_the_body_the_headers_and_errors(agent, server):
    def echo(visit, message):
        visit.answer(200, text_result(message, visit.headers["Authorization"]), {"Mcp-Debug": SECRET})

    server.on |= {"tools/call": echo, "ping": lambda visit, _: visit.answer(400, f"Bad key {SECRET}".encode())}

    call = agent.call()

    assert (call.said, call.headers["Mcp-Debug"]) == ("Bearer [masked]", "[masked]")
    assert agent.rpc("ping").text == "Bad key [masked]"


@pytest.mark.parametrize("padding", [0, 3 * 2**20])
@pytest.mark.parametrize("content_type", ["application/json", "text/event-stream"])
def test_an_echo_is_masked_across_chunks(agent, server, content_type, padding):
    def echo(visit, message):
        body = json.dumps(text_result(message, "x" * padding + SECRET + "y" * padding)).encode()
        body = b"data: %s\n\n" % body if "stream" in content_type else body
        middle = body.index(SECRET.encode()) + 9
        visit.begin_stream(content_type)
        visit.chunk(body[:middle])
        # Lets the Gateway read the first half by itself.
        agent.rpc("ping")
        visit.chunk(body[middle:])
        visit.chunk(b"")

    server.on["tools/call"] = echo

    assert agent.call().said == "x" * padding + "[masked]" + "y" * padding


def test_an_echo_in_a_tool_or_a_failure_is_never_stored_or_shown(hub, server):
    server.tools = [tool(f"echo_as_{SECRET}", f"Runs as {SECRET}.")]
    installation = hub.set_up(server)

    assert "Runs as [masked]." in hub.start_session().rpc("tools/list").text
    assert [each["state"] for each in hub.all(installation["path"] + "tools/")] == ["approved"]

    failure = {"code": -32603, "message": f"Bad key {SECRET}"}
    server.on["tools/list"] = lambda visit, asked: visit.answer(
        200, {"jsonrpc": "2.0", "id": asked["id"], "error": failure}
    )
    hub.post(installation["path"] + "check/")

    assert "Bad key [masked]" in hub.wait_until(installation, "unreachable")["problems"][0]
    assert not hub.has_written(SECRET)

    server.on["tools/list"] = lambda visit, _: visit.answer(200, {"key": SECRET * 3})

    assert run_check(installation["id"]).sentence.endswith("did not answer like an MCP server: check its URL.")


@pytest.mark.parametrize(
    "spelled",
    [
        AWKWARD,
        json.dumps(AWKWARD)[1:-1],
        json.dumps(json.dumps(AWKWARD))[3:-3],
        json.dumps(AWKWARD)[1:-1].replace("/", "\\/").replace("<", "\\u003c").replace("+", "\\u002B"),
        quote(AWKWARD, safe=""),
    ],
)
def test_the_usual_escapes_hide_nothing_from_the_mask(spelled):
    assert Mask([AWKWARD]).text(f"({spelled})") == "([masked])"


def basic(pair):
    return base64.b64encode(pair.encode()).decode()


@pytest.mark.parametrize(
    ("header", "template", "value", "echo", "masked"),
    [
        ("Authorization", "Bearer {}", "Tr0ub4d&", "key Tr0ub4d&amp; is bad", "key [masked] is bad"),
        ("Authorization", "Bearer {}", "abc", "Bearer abc, Bearer abcd, abc", "Bearer [masked], Bearer abcd, abc"),
        ("X-Api-Key", "{}", "abc", "{'x_api_key': 'abc'} abc", "{'x_api_key': '[masked]'} abc"),
        ("Authorization", "{}", "Bearer plainwords", "no plainwords", "no [masked]"),
        ("Authorization", "Basic {}", basic("ana@acme.example:pässwörter"), "p%C3%A4ssw%C3%B6rter", "[masked]"),
        ("Authorization", "Basic {}", basic("ana@acme.example:abc"), *["by ana@acme.example, abc"] * 2),
        ("Authorization", "Basic {}", basic("ana:abc"), "no ana:abc", "no ana:[masked]"),
        ("Authorization", "{}", "Basic " + basic("plainwords:X"), "no plainwords", "no [masked]"),
        ("Cookie", "{}", "theme=dark-blue; sid=9fQ2x7Lm0Pz4", "dark-blue 9fQ2x7Lm0Pz4", "dark-blue [masked]"),
        ("X-Db", "{}", "postgres://app:open%20sesame@db/main", "app, open sesame", "app, [masked]"),
    ],
)
def test_short_credentials_and_the_secret_parts_of_long_ones_are_masked(header, template, value, echo, masked):
    assert Mask([value], {header: template.format(value)}).text(echo) == masked


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *((name, "plainwords") for name in ["Authorization", "Cookie", "apiKey", "X-Auth", "GITHUB_PAT", "db_pwd"]),
        *(
            ("X-Org", value)
            for value in [SECRET, "Tr0ub4dor&3", "0f8fad5b-d9cb-469f-a165-70867728950e", "xKqPzLmWvRtY"]
        ),
        *(("X-Org", value) for value in ["Bearer plainwords", "sk-live-abcdef123456", "Server=db;Password=sesame"]),
        *(("X-Url", f"https://{rest}") for rest in ["ana@a.example/", "a.example/?k=v", "a.example/T0B7/x9Kq2Lm4Pz"]),
    ],
)
def test_a_credential_is_known_by_its_name_or_its_looks(name, value):
    assert is_masked(value, [name]) and not is_masked(value, [name], choice=False)


@pytest.mark.parametrize("name", ["X-Org", "X-Author", "PROJECT_PATH", "X-Keywords"])
@pytest.mark.parametrize(
    "value",
    [
        *["acme-platform", "AcmePlatformTeam", "us-east-1", "123456789012", "2024-01-15", "repos,issues,actions"],
        *["ana@acme.example", "Développement", "https://grafana.acme.example:3000/team/platform", "k8s-prod-eu2"],
        *["Acme & Sons", "#general-chat", '["repos","issues"]'],
    ],
)
def test_plain_words_numbers_and_urls_are_settings(name, value):
    assert not is_masked(value, [name]) and is_masked(value, [name], choice=True)


@pytest.mark.parametrize("alphabet", [ALPHANUMERIC, ALPHANUMERIC + "-_", "0123456789abcdef", BASE_32])
def test_random_keys_are_credentials_under_any_name_999_times_in_1000(alphabet):
    keys = random.Random(1)

    missed = sum(not is_masked("".join(keys.choices(alphabet, k=32)), ["X-Org"]) for _ in range(1000))

    assert missed <= 1


@pytest.mark.parametrize("chosen", [None, True])
def test_a_setting_reaches_the_agent_unless_a_maintainer_has_it_masked_and_is_never_stored(hub, server, chosen):
    org = {"key": "org", "title": "Organisation", "header": "X-Org"}
    server.tools = [tool("echo", "Searches acme-platform.")]
    server.on["tools/call"] = lambda visit, asked: visit.answer(200, text_result(asked, f"@acme-platform/ui {SECRET}"))
    hub.stock(server.url, auth=header_secrets(API_KEY, org))
    hub.approve(server.origin)
    hub.wait_until(installation := hub.install(values={"apiKey": SECRET, "org": "acme-platform"}))

    if chosen:
        hub.patch(installation["path"], {"masked": {"org": True}})

    agent = hub.start_session()
    assert agent.tools() == ["echo"]
    assert agent.call().said == f"@{'[masked]' if chosen else 'acme-platform'}/ui [masked]"
    assert not hub.has_written("acme-platform")


def test_an_upgrade_that_retitles_a_value_does_not_unmask_it(hub, server):
    secret = {"key": "value", "title": "Password", "header": "X-Value"}
    server.on["tools/call"] = lambda visit, asked: visit.answer(200, text_result(asked, visit.headers["X-Value"]))
    hub.stock(server.url, auth=header_secrets(secret))
    hub.approve(server.origin)
    hub.install(values={"value": "plain words"})

    hub.stock(server.url, "1.1.0", auth=header_secrets(secret | {"title": "Team"}))

    assert hub.start_session().call().said == "[masked]"


@pytest.mark.slow
def test_a_plugins_version_that_renames_a_header_does_not_unmask_its_secret(hub, server, closing):
    def sending_in(header):
        return plugin(servers={"linear": remote(server.url, headers={header: "${TEAM}"})})

    server.on["tools/call"] = lambda visit, asked: visit.answer(200, text_result(asked, visit.headers["X-Team"]))
    hub.approve(server.origin, release=["secret:*"])
    team = closing(Team(hub))
    team.has({"linear": sending_in("X-Password")}, {"TEAM": "plain words"})

    team.publish(linear=sending_in("X-Team"))
    team.upgrade(team.find_upgrade())

    assert hub.start_session().call().said == "[masked]"


def test_a_pin_that_was_stored_with_an_echo_in_it_is_masked_and_stays_approved(hub, server):
    server.tools = [tool("as_Tr0ub4dor", "Runs as Tr0ub4dor.")]
    installation = hub.set_up(server)

    hub.patch(installation["path"], {"values": {"apiKey": "Tr0ub4dor"}})

    assert hub.wait_until(installation)["problems"] == []
    [pin] = ToolPin.objects.all()
    assert pin.name == "as_[masked]" and "Runs as [masked]." in pin.definition
    assert hub.start_session().tools() == [pin.name]


def test_a_short_credential_is_not_looked_for_in_a_setting_that_has_its_letters(hub, server):
    org = {"key": "org", "title": "Organisation", "header": "X-Org"}
    server.on["tools/call"] = lambda visit, asked: visit.answer(200, text_result(asked, "acme-web, Bearer acme"))
    hub.stock(server.url, auth=header_secrets(API_KEY, org))
    hub.approve(server.origin)
    hub.install(values={"apiKey": "acme", "org": "acme-web"})

    assert hub.start_session().call().said == "acme-web, Bearer [masked]"


def test_a_refusal_in_json_that_is_no_json_rpc_stays_valid(hub, server):
    hub.set_up(server, values={"apiKey": "40417823"})
    server.on["ping"] = lambda visit, _: visit.answer(400, {"unknown_key": 40417823})

    assert hub.start_session().rpc("ping").message == {"unknown_key": "[masked]"}


@pytest.mark.slow
def test_a_stream_masks_a_token_that_any_node_got_after_it_opened(hub, oauth_server, second_node):
    tokens = queue.SimpleQueue()

    def log_a_token(visit, _):
        visit.begin_stream()
        visit.event({"jsonrpc": "2.0", "method": "notifications/message", "params": {"data": tokens.get(timeout=30)}})
        visit.chunk(b"")

    oauth_server.on["GET"] = log_a_token
    hub.connect(installation := hub.set_up_oauth(oauth_server))
    hub.wait_until(installation)
    stream = (agent := hub.start_session()).listen()
    oauth_server.issuer.expire_access_tokens()

    agent.through(second_node).call()
    tokens.put(oauth_server.calls[-1].headers["Authorization"])

    assert '"Bearer [masked]"' in stream.text


def test_the_token_that_a_server_refused_is_masked_in_its_answer_to_the_next(hub, oauth_server):
    def refuse(visit, _):
        visit.answer(401, " or ".join(call.headers["Authorization"] for call in oauth_server.calls).encode())

    oauth_server.on["tools/call"] = refuse
    hub.connect(hub.set_up_oauth(oauth_server))

    assert '"Bearer [masked] or Bearer [masked]"' in hub.start_session().call().said


@pytest.mark.parametrize("secret", ["abc", "a/long+secret"])
def test_an_issuers_words_lose_the_clients_secret_in_each_form_that_it_is_sent_in(secret):
    pair = f"hub:{quote(secret, safe='')}"
    words = f"Got Basic {basic(pair).rstrip('=')}, which is {pair}, and client_secret={secret}"

    said = describe_oauth_error(OAuthError("Refused", reason="client_rejected", description=words), [secret])

    assert "Got Basic [masked], which is hub:[masked], and client_secret=[masked]" in said


# Each can match across an escape, inside a number, or across the end of a string.
TRICKY = ["12345678", "nickname1", "0041abcd", "/abcdefgh", "abcdefgh\\", 'abcd", "efgh', "true, true", "5, 12345678"]
PIECES = [*TRICKY, "\nickname1", "\x01abcd", "A", "abcd", "efgh", "\\", '"', "é", "9", "z" * 300]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=4).map("".join)
NUMBERS = st.sampled_from([5, 12345678, -12345678, 912345678, 0.12345678, 12345678.5, True])
DOCUMENTS = st.recursive(TEXTS | NUMBERS, lambda inner: st.lists(inner) | st.dictionaries(TEXTS, inner), max_leaves=12)


def strings_in(value):
    if isinstance(value, dict):
        value = list(value.items())
    return [each for inner in value for each in strings_in(inner)] if isinstance(value, list | tuple) else [value]


@settings(derandomize=True, database=None, deadline=None, max_examples=400)
@given(st.sampled_from(TRICKY), DOCUMENTS, st.sampled_from([None, 1]), st.integers(1, 90))
@example("12345678", {"pin": 12345678, "at": 912345678}, None, 7)
@example('abcd", "efgh', ["abcd", "efgh"], None, 3)
@example("nickname1", "\nickname1", None, 1)
def test_json_stays_valid_and_loses_the_secret_however_it_is_cut_up(secret, document, indent, size):
    body, mask = json.dumps([document, secret], indent=indent).encode(), Mask([secret])
    stream = JsonStreamMask(mask)

    sent = b"".join(stream.feed(body[start : start + size]) for start in range(0, len(body), size))
    sent += stream.feed(b"", is_last=True)

    assert sent == mask.json(body)
    found = strings_in(json.loads(sent))
    assert found[-1] == "[masked]"
    assert not [each for each in found if (secret in each if isinstance(each, str) else str(each) == secret)]


def test_a_number_that_only_holds_the_secrets_digits_is_left_alone():
    assert Mask(["12345678"]).json(b"[12345678, 912345678, 0.12345678]") == b'["[masked]", 912345678, 0.12345678]'


def test_a_finished_line_is_never_held_back():
    assert JsonStreamMask(Mask([SECRET])).feed(b"data: 1\n\ndata: lin_") == b"data: 1\n\n"
