"""Endpoints, tiers and release rules, and the explanation that must agree with the Gateway."""

from fnmatch import fnmatchcase

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from policy.models import Endpoint, Tier
from policy.release_rules.patterns import matches
from policy.release_rules.traffic_decision import EndpointPolicy, Limits, Traffic, denials
from tests.support.hub import REPO, SECRET
from tests.support.mcp_server import McpServer
from tests.support.packages import NO_AUTH, SERVER_ID

KEY = f"server:{SERVER_ID}#apiKey"


def failed_findings(hub, installation):
    answer = hub.get(f"{installation['path']}explain/?repo={REPO}")
    failed = [finding["sentence"] for finding in answer["findings"] if not finding["passed"]]
    assert answer["allowed"] == (not failed)
    return failed


def test_nothing_is_sent_without_an_endpoint_and_no_secret_without_a_rule(hub, server):
    hub.stock(server.url)
    hub.install(values={"apiKey": SECRET})
    agent = hub.start_session()
    assert agent.call().error == "not_approved"

    endpoint = hub.post("endpoints/", {"origin": server.origin})
    assert (endpoint["tier"], endpoint["release"], agent.call().error) == ("third-party", [], "not_released")
    hub.patch(f"endpoints/{endpoint['id']}/", {"release": [f"server:{SERVER_ID}#other", "server:other#*", "secret:*"]})
    assert agent.call().error == "not_released" and server.seen == []

    hub.patch(f"endpoints/{endpoint['id']}/", {"release": [KEY]})
    assert agent.call().said == "echo ran"


def test_a_server_that_keeps_its_own_credentials_needs_no_release(hub, server):
    hub.stock(server.url, auth=NO_AUTH)
    hub.approve(server.origin, release=[])
    hub.install()

    assert hub.start_session().call().said == "echo ran" and "Authorization" not in server.calls[0].headers


def test_the_explanation_agrees_with_the_gateway_on_every_rule(hub, server):
    installation, tier = hub.set_up(server, scope="global"), "tiers/third-party/"
    hub.person("eve", "research")
    agent = hub.start_session()

    for path, field, withheld, code in [
        (hub.endpoint, "release", ["server:other#*"], "not_released"),
        (tier, "release", ["secret:*"], "not_released"),
        (hub.endpoint, "workspaces", ["research"], "not_approved"),
        (hub.endpoint, "global_installations", False, "not_approved"),
        (tier, "global_installations", False, "not_approved"),
    ]:
        before, calls = hub.get(path)[field], len(server.calls)
        hub.patch(path, {field: withheld})
        reply, [sentence] = agent.call(), failed_findings(hub, installation)
        assert reply.error == code and sentence.removesuffix(".") in reply.said and len(server.calls) == calls

        hub.patch(path, {field: before})
        assert agent.call().error is None and failed_findings(hub, installation) == []


def test_only_a_first_party_endpoint_may_be_private_and_it_can_give_that_up(hub, closing):
    server = closing(McpServer(host="127.0.0.2"))
    hub.stock(server.url)
    endpoint = f"endpoints/{hub.approve(server.origin)['id']}/"
    installation, agent = hub.install(values={"apiKey": SECRET}), hub.start_session()

    def is_refused():
        seen = len(server.seen)
        hub.wait_until(installation, "needs_approval")
        [sentence] = failed_findings(hub, installation)
        return "not a public address" in sentence and agent.call().error == "not_approved" and not server.seen[seen:]

    assert is_refused() and server.seen == []
    hub.patch(endpoint, {"tier": "first-party"})
    hub.wait_until(installation)
    assert agent.call().error is None and failed_findings(hub, installation) == []
    hub.patch(endpoint, {"private_addresses": False})
    assert is_refused()
    hub.patch("tiers/first-party/", {"private_addresses": False})
    hub.patch(endpoint, {"private_addresses": True})
    assert is_refused()


@pytest.mark.parametrize(
    ("origin", "excepted", "passes"),
    [("http://a.example", False, False), ("http://a.example", True, True), ("http://localhost:81", False, True)],
)
def test_plain_http_is_for_loopback_or_by_exception(origin, excepted, passes):
    rule = EndpointPolicy(origin, "first-party", Limits(1, 1, 1, True), plain_http=excepted)

    assert (not denials(rule, Traffic(f"{origin}/mcp", 1))) == passes


def test_an_endpoint_tightens_its_tier_and_never_loosens_it():
    def limits(tier_on_drift, **fields):
        tier = Tier("third-party", on_drift=tier_on_drift, deadline_seconds=60, calls_per_minute=60, max_reply_bytes=60)
        return Endpoint(tier=tier, **fields).policy().limits

    def each(number):
        return dict.fromkeys(["deadline_seconds", "calls_per_minute", "max_reply_bytes"], number)

    assert limits("log") == Limits(60, 60, 60, blocks_drift=False)
    assert limits("log", on_drift="block", **each(5)) == Limits(5, 5, 5, blocks_drift=True)
    assert limits("block", on_drift="log", **each(500)) == Limits(60, 60, 60, blocks_drift=True)


def test_tiers_start_closed_to_drift_and_only_an_operator_changes_policy(hub):
    tiers = {tier["name"]: (tier["on_drift"], tier["private_addresses"]) for tier in hub.all("tiers/")}
    assert tiers == {
        "local": ("block", True),
        "hosted": ("block", True),
        "first-party": ("block", True),
        "third-party": ("block", False),
    }
    ada = hub.person("ada", maintainer=True)

    ada.refused("PATCH", "tiers/third-party/", {"on_drift": "log"}, status=403)
    ada.refused("POST", "endpoints/", {"origin": "https://a.example"}, status=403)
    assert "between 1 and" in hub.refused("PATCH", "tiers/third-party/", {"deadline_seconds": 0})
    assert "can match no secret" in hub.refused("PATCH", "tiers/third-party/", {"release": ["apiKey"]})
    hub.patch("tiers/third-party/", {"on_drift": "log"})

    assert hub.all("changelog/")[0]["text"] == "changed the third-party tier: on_drift from block to log"


def test_an_origin_has_one_endpoint_however_it_is_spelled(hub):
    endpoint = hub.approve("HTTPS://Bücher.Example:443/mcp")

    assert endpoint["origin"] == "https://xn--bcher-kva.example"
    hub.refused("POST", "endpoints/", {"origin": "https://xn--bcher-kva.example/"}, status=409)
    assert "can't change" in hub.refused("PATCH", f"endpoints/{endpoint['id']}/", {"origin": "https://b.example"})
    assert "first-party, third-party" in hub.refused("PATCH", f"endpoints/{endpoint['id']}/", {"tier": "local"})


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.text("ab*#", max_size=7), st.text("ab#", max_size=7))
def test_a_pattern_matches_like_a_shells_glob(pattern, text):
    assert matches(pattern, text) == fnmatchcase(text, pattern)
