"""Workload identity with the platform's token, against an issuer that verifies it."""

import time
from pathlib import Path

import jwt
import pytest
from django.conf import settings

from formats.refusal import Refusal
from installations.policy.changes import save_endpoint
from tests.support.issuer import OAuthMcpServer
from tests.support.packages import NO_AUTH

pytestmark = pytest.mark.slow

PLATFORM_KEY = "the platform's own signing key, 32 bytes or more"
JWT_BEARER = "urn:ietf:params:oauth:grant-type:jwt-bearer"
WHO_MAY_USE = {"auth": "workload_identity", "workspaces": ["acme"], "paths": ["/mcp"], "tools": ["*"]}


@pytest.fixture
def token_file():
    file = Path(settings.HUB_WORKLOAD_TOKEN_FILE)
    file.parent.mkdir(exist_ok=True)
    yield file
    file.unlink(missing_ok=True)


@pytest.fixture
def server(oauth_server):
    issuer = oauth_server.issuer

    def trade(visit, form):
        try:
            claims = jwt.decode(form["assertion"], PLATFORM_KEY, ["HS256"], audience=issuer.url)
        except jwt.InvalidTokenError:
            visit.answer(400, {"error": "invalid_grant", "error_description": f"Not ours: {form['assertion']}"})
        else:
            token = f"access-token-of-{claims['sub']}"
            issuer.access_tokens[token] = ({"account": claims["sub"]}, time.time() + 600)
            visit.answer(200, {"access_token": token, "token_type": "Bearer", "expires_in": 600})
        return True

    issuer.before["token"] = trade
    return oauth_server


def platform_token(server, subject, key=PLATFORM_KEY):
    return jwt.encode({"sub": subject, "aud": server.issuer.url}, key, "HS256")


def install(hub, server, **endpoint):
    hub.add(server.url, auth=NO_AUTH)
    approved = hub.approve(server.origin, **WHO_MAY_USE | {"auth_issuer": server.issuer.url} | endpoint)
    assert approved["platform_token"] == endpoint.get("platform_token", False)
    return hub.install()


def test_the_token_is_traded_at_the_issuer_and_read_afresh_each_time(hub, server, token_file):
    first, second = platform_token(server, "first-pod"), platform_token(server, "second-pod")
    token_file.write_text(f"{first}\n")
    hub.wait_until(install(hub, server, platform_token=True))
    agent = hub.start_session()
    agent.call()
    hub.start_session().call()

    token_file.write_bytes(f"\ufeff{second}\r\n".encode())
    server.issuer.access_tokens["access-token-of-first-pod"] = ({"account": "first-pod"}, 0)

    assert agent.call().said == "echo ran"
    assert server.accounts_calling() == ["first-pod"] * 3 + ["second-pod"]
    traded = [(form["grant_type"], form["assertion"], form["resource"]) for form in server.issuer.got["token"]]
    # A worker in a process of its own trades for its check too.
    processes = 2 if hub.node.worker else 1
    assert traded == [(JWT_BEARER, first, server.url)] * processes + [(JWT_BEARER, second, server.url)]
    assert not server.saw(first) and not hub.has_written(first)


def test_an_issuer_that_the_server_names_gets_nothing(hub, server, token_file, closing):
    other = closing(OAuthMcpServer())
    server.resource_metadata["authorization_servers"] = [other.issuer.url]
    token_file.write_text(platform_token(server, "pod"))

    hub.wait_until(install(hub, server, platform_token=True))

    assert other.issuer_host.seen == []


def test_an_endpoint_that_did_not_choose_it_never_presents_it(hub, server, token_file):
    token_file.write_text(token := platform_token(server, "pod"))

    hub.wait_until(install(hub, server), "unreachable")

    assert server.issuer.got["token"] and not server.issuer_host.saw(token)


def test_a_refused_token_is_not_tried_again_or_shown(hub, server, token_file):
    token_file.write_text(token := platform_token(server, "pod", key="the signing key of some other platform"))

    [problem] = hub.wait_until(install(hub, server, platform_token=True), "unreachable")["problems"]

    assert "Not ours" in problem and token not in problem and not hub.has_written(token)
    assert len(server.issuer.got["token"]) == 1


@pytest.mark.parametrize(
    ("content", "why"),
    [(None, "can't be read"), ("user:password", "does not hold one JWT"), ("a.b." + "c" * 65533, "at most 64 KiB")],
    ids=["missing", "another file", "too large"],
)
def test_a_file_without_a_token_is_named_and_sent_nowhere(hub, server, token_file, content, why):
    if content:
        token_file.write_text(content)

    [problem] = hub.wait_until(install(hub, server, platform_token=True), "unreachable")["problems"]

    assert "HUB_WORKLOAD_TOKEN_FILE" in problem and why in problem
    assert server.issuer_host.seen == []
    token_file.write_text(platform_token(server, "pod"))
    assert hub.start_session().call().said == "echo ran"


def test_choosing_it_needs_workload_identity_an_issuer_and_the_setting(hub, server, settings):
    chosen = WHO_MAY_USE | {"origin": server.origin, "platform_token": True, "auth_issuer": server.issuer.url}

    assert "give auth_issuer" in hub.refused("POST", "endpoints/", chosen | {"auth_issuer": ""})
    assert "needs the auth workload_identity" in hub.refused("POST", "endpoints/", chosen | {"auth": "mtls"})
    settings.HUB_WORKLOAD_TOKEN_FILE = ""
    with pytest.raises(Refusal, match="needs the setting HUB_WORKLOAD_TOKEN_FILE"):
        save_endpoint(None, chosen | {"workspaces": None}, actor=hub.user)
