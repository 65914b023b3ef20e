"""Each way in which the Hub proves who it is, against a TLS server that checks it."""

from datetime import timedelta

import pytest
import trustme
from django.db.models import F
from joserfc import jws
from joserfc.jwk import ECKey, RSAKey

from policy.identity import workload_tokens
from policy.models import SigningKey
from tests.policy.identity.verifiers import (
    JWT_BEARER,
    WHO_MAY_USE,
    TakesMachineTokens,
    TrustsTheHub,
    WantsACertificate,
    basic_credentials,
    from_the_hub,
    published_keys,
    verified,
)
from tests.support.hub import SECRET
from tests.support.loopback import eventually
from tests.support.mcp_server import text_result
from tests.support.packages import NO_AUTH, OAUTH
from tests.support.visitor import Visitor

CLIENT_SECRET = "cs_of:the-hub-itself"


def set_up_identity(hub, server, state="ready", **endpoint):
    hub.stock(server.url, auth=NO_AUTH)
    hub.endpoint = f"endpoints/{hub.approve(server.origin, **WHO_MAY_USE | endpoint)['id']}/"
    return hub.wait_until(hub.install(scope="workspace", workspace="acme"), state)


def as_a_client(hub, server, state="ready", **endpoint):
    fields = {"auth": "client_credentials", "auth_issuer": server.issuer.url, "client_id": "hub"}
    return set_up_identity(hub, server, state, **fields | endpoint)


def test_a_workload_token_is_short_lived_and_names_the_server_and_the_caller(hub, closing):
    server = closing(TrustsTheHub(hub))
    set_up_identity(hub, server, auth="workload_identity")
    server.on["tools/call"] = lambda visit, message: visit.answer(200, text_result(message, str(visit.headers)))
    ada, bob = hub.person("ada").start_session(), hub.person("bob").start_session(workspace="acme")

    assert "Bearer [masked]" in ada.call().said and bob.call().error is None

    adas, bobs = map(server.claims, server.calls)
    assert [adas[name] for name in ("workspace", "repo", "member", "session")] == ["acme", "acme/web", "ada", ada.id]
    assert (bobs["sub"], bobs["session"], "repo" in bobs) == ("workspace:acme:member:bob", bob.id, False)
    assert adas["exp"] - adas["iat"] == 300 and server.claims(server.got("tools/list")[0])["sub"] == "check"
    assert from_the_hub(hub, server.calls[0].headers["Authorization"][7:], f"{server.origin}/other") is None


def test_a_workload_token_is_traded_by_the_jwt_bearer_grant_for_each_session(hub, closing):
    def identify(visit, form):
        return form["grant_type"] == JWT_BEARER and from_the_hub(hub, form["assertion"], server.issuer.url)["sub"]

    server = closing(TakesMachineTokens(identify))
    set_up_identity(hub, server, auth="workload_identity", auth_issuer=server.issuer.url, auth_scopes=["mcp"])
    ada, bob = hub.person("ada").start_session(), hub.person("bob").start_session()

    for agent in (ada, bob, ada):
        assert agent.call().said == "echo ran"

    assert server.accounts_calling() == [f"workspace:acme:member:{name}" for name in ("ada", "bob", "ada")]
    traded = server.issuer.got["token"]
    assert {(form["resource"], form["scope"]) for form in traded} == {(server.url, "mcp")}
    assert not any(server.saw(form["assertion"]) for form in traded)

    def calls_without_a_trade():
        before = len(server.issuer.got["token"])
        assert [agent.call().said for agent in (ada, bob)] == ["echo ran"] * 2
        return len(server.issuer.got["token"]) == before

    # The Gateway may hear late that the check is over, and then drops the tokens once.
    eventually(calls_without_a_trade)


@pytest.mark.both_databases
def test_a_key_is_published_before_it_signs_and_after(hub):
    def after(days):
        SigningKey.objects.update(signs_from=F("signs_from") - timedelta(days=days, minutes=1))
        workload_tokens.rotate_if_due()
        token = workload_tokens.identity_token(workload_tokens.Caller(None, ""), "https://a.example")
        assert from_the_hub(hub, token, "https://a.example")
        signer = jws.extract_compact(token.encode()).protected["kid"]
        return signer, {key["kid"] for key in published_keys(hub)["keys"]}

    workload_tokens.replace_keys(actor=hub.user)
    old, published = after(29)
    assert published == {old}

    signer, published = after(1)
    [new] = published - {old}

    assert [(signer, published), after(1), after(1)] == [(old, {old, new}), (new, {old, new}), (new, {new})]
    assert set(published_keys(hub)["keys"][0]) == {"kty", "n", "e", "kid", "use", "alg"}
    assert not hub.has_written("BEGIN PRIVATE KEY")


def test_replacing_a_leaked_key_voids_its_tokens_and_sessions_carry_on(hub, closing):
    server = closing(TrustsTheHub(hub))
    set_up_identity(hub, server, auth="workload_identity")
    agent = hub.start_session()
    agent.call()

    workload_tokens.replace_keys(actor=hub.user)

    assert server.claims(server.calls[0]) is None
    eventually(lambda: agent.call().error is None)


def test_mtls_presents_the_endpoints_certificate(hub, closing):
    mesh = trustme.CA()
    server = closing(WantsACertificate(mesh))
    # Signed by an intermediate, which the server learns of only from the Hub.
    pem = mesh.create_child_ca().issue_cert("hub.example").private_key_and_cert_chain_pem.bytes().decode()
    set_up_identity(hub, server, auth="mtls", client_certificate=pem)
    agent = hub.start_session()

    assert agent.call().said == "echo ran" and server.clients == {"hub.example"}
    assert "Authorization" not in server.calls[0].headers
    key_line = pem.splitlines()[1]
    assert key_line not in str(hub.get(hub.endpoint)) and not hub.has_written(key_line)

    stranger = trustme.CA().issue_cert("hub.example").private_key_and_cert_chain_pem.bytes().decode()
    hub.patch(hub.endpoint, {"client_certificate": stranger})
    assert agent.call().error and len(server.calls) == 1


@pytest.mark.both_databases
def test_looking_for_an_issuer_presents_no_certificate_at_a_path_that_is_not_listed(hub, closing):
    mesh = trustme.CA()
    server = closing(WantsACertificate(mesh))
    pem = mesh.issue_cert("hub.example").private_key_and_cert_chain_pem.bytes().decode()
    hub.approve(server.origin, **WHO_MAY_USE, auth="mtls", client_certificate=pem)

    for path, is_reached in [("/mcp-admin", False), ("/mcp", True)]:
        hub.stock(server.origin + path, name=path[1:], auth=OAUTH)
        Visitor(hub).post(f"/mcp/servers{path}/approve/issuer/")
        assert bool(server.seen) == is_reached


@pytest.mark.parametrize("method", ["client_secret_basic", "client_secret_post"])
def test_client_credentials_by_secret_get_one_token_and_another_after_a_401(hub, closing, method):
    def identify(visit, form):
        sent = (
            basic_credentials(visit) if method == "client_secret_basic" else (form["client_id"], form["client_secret"])
        )
        return form["grant_type"] == "client_credentials" and sent == ("hub", CLIENT_SECRET) and "hub"

    server = closing(TakesMachineTokens(identify))
    server.issuer.metadata["token_endpoint_auth_methods_supported"] = [method]
    as_a_client(hub, server, client_secret=CLIENT_SECRET)

    assert [hub.start_session().call().said for _ in range(2)] == ["echo ran"] * 2
    asked = len(server.issuer.got["token"])
    server.issuer.expire_access_tokens()
    assert hub.start_session().call().said == "echo ran"

    assert len({call.headers["Authorization"] for call in server.calls}) == 2
    assert len(server.issuer.got["token"]) == asked + 1
    assert not server.saw("the-hub-itself") and not hub.has_written(CLIENT_SECRET)


@pytest.mark.parametrize("key", [RSAKey.generate_key(2048), ECKey.generate_key("P-256")], ids=["RSA", "P-256"])
def test_client_credentials_by_private_key_jwt(hub, closing, key):
    def identify(visit, form):
        claims = verified(form["client_assertion"], key, iss="hub", sub="hub", aud=server.issuer.url)
        return claims and "client_secret" not in form and claims["jti"]

    server = closing(TakesMachineTokens(identify))
    as_a_client(hub, server, private_key=key.as_pem(private=True).decode())
    agent = hub.start_session()
    agent.call()
    server.issuer.expire_access_tokens()

    assert agent.call().said == "echo ran"
    assert len(set(server.accounts_calling())) == 2


def test_a_refused_client_is_named_without_its_secret_and_a_new_secret_mends_it(hub, closing):
    server = closing(TakesMachineTokens(lambda visit, form: form.get("client_secret") == CLIENT_SECRET and "hub"))
    [problem] = as_a_client(hub, server, "unreachable", client_secret=SECRET)["problems"]
    agent = hub.start_session()

    assert "invalid_client" in problem and "[masked]" in problem and not hub.has_written(SECRET)
    assert agent.call().error == "credential_refused" and server.calls == []

    hub.patch(hub.endpoint, {"client_secret": CLIENT_SECRET})
    assert agent.call().said == "echo ran"


def test_no_token_is_asked_for_on_behalf_of_a_server_with_the_wrong_key(hub, closing):
    server = closing(TakesMachineTokens(lambda *_: "hub"))
    as_a_client(hub, server, "unreachable", client_secret=CLIENT_SECRET, spki_sha256=["A" * 43 + "="])

    assert hub.start_session().call().error == "identity_mismatch"
    assert server.seen == server.issuer_host.seen == []


def test_a_header_secret_is_layered_on_the_hubs_identity(hub, closing):
    server = closing(TrustsTheHub(hub))
    server.header = "X-Hub-Identity"
    hub.set_up(server, WHO_MAY_USE | {"auth": "workload_identity", "auth_header": "X-Hub-Identity"})

    assert hub.person("ada").start_session().call(headers={"X-Hub-Identity": "Bearer forged"}).said == "echo ran"

    [call] = server.calls
    assert (call.headers["Authorization"], server.claims(call)["member"]) == (f"Bearer {SECRET}", "ada")


def test_an_oauth_account_is_layered_on_the_hubs_identity(hub, oauth_server):
    identity = WHO_MAY_USE | {"auth": "workload_identity", "auth_header": "X-Hub-Identity"}
    hub.connect(hub.set_up_oauth(oauth_server, endpoint=identity))

    assert hub.start_session().call().said == "echo ran" and oauth_server.accounts_calling() == ["team"]
    assert from_the_hub(hub, oauth_server.calls[0].headers["X-Hub-Identity"][7:], oauth_server.url)
