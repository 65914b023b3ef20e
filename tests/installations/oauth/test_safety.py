"""Where tokens may go, and where they must never be."""

import pytest
from mcp.client.oauth import Tokens

from core.vault import Unopenable
from installations.models import Connection, OAuthClient, OAuthOverride, SignIn
from installations.oauth.sealed import unseal_row
from tests.installations.oauth.steps import refused_connect
from tests.support.issuer import OAuthMcpServer
from tests.support.loopback import LoopbackServer
from tests.support.mcp_server import text_result
from tests.support.packages import NO_AUTH, OAUTH, SERVER_ID, package
from tests.support.visitor import Visitor

pytestmark = pytest.mark.slow


@pytest.fixture
def elsewhere(closing):
    return closing(OAuthMcpServer())


@pytest.fixture
def private(closing):
    return closing(LoopbackServer(lambda visit: visit.answer(404), host="127.0.0.2"))


def requests_of(person):
    return Visitor(person).open("/requests/").words


def test_tokens_go_to_the_server_only_under_an_oauth_release_rule(hub, server, issuer):
    installation = hub.set_up_oauth(server, endpoint={"release": [f"server:{SERVER_ID}#apiKey"]})
    hub.connect(installation)
    agent = hub.start_session()

    reply = agent.call()
    assert reply.error == "not_released" and f"server:{SERVER_ID}#oauth" in reply.said
    assert not server.saw(issuer.issued[0])

    hub.patch(hub.endpoint, {"release": [f"server:{SERVER_ID}#oauth"]})
    assert agent.call().said == "echo ran"


def test_an_unlisted_issuer_is_refused_and_waits_for_an_operator(hub, server, issuer):
    installation = hub.set_up_oauth(server, endpoint={"issuers": []})
    ada = hub.person("ada", maintainer=True)
    assert issuer.url not in requests_of(hub)

    for _ in range(2):
        assert f"signs people in at {issuer.url}, which is not among" in refused_connect(ada, installation)

    assert not any(issuer.got.values())
    assert issuer.url in requests_of(hub) and issuer.url in requests_of(ada)
    assert hub.log().count(f"asked for the issuer {issuer.url} for Linear") == 1
    hub.patch(hub.endpoint, {"issuers": [f"{issuer.url}/another-tenant"]})
    assert issuer.url in requests_of(hub)
    hub.patch(hub.endpoint, {"issuers": [issuer.url]})
    assert issuer.url not in requests_of(hub)
    ada.connect(installation)


def test_a_server_that_changes_its_issuer_waits_too_while_its_account_works_on(
    hub, server, installation, agent, elsewhere
):
    server.resource_metadata["authorization_servers"] = [elsewhere.issuer.url]

    refused_connect(hub, installation)

    assert elsewhere.issuer.url in requests_of(hub)
    assert agent.call().said == "echo ran"


@pytest.mark.parametrize("name", ["authorization", "token", "registration", "revocation", "device_authorization"])
def test_a_servers_own_issuer_may_not_borrow_anothers_addresses(hub, closing, elsewhere, name):
    server = closing(OAuthMcpServer(own_issuer=True))
    server.issuer.metadata[f"{name}_endpoint"] = elsewhere.issuer.metadata[f"{name}_endpoint"]

    said = refused_connect(hub, hub.set_up_oauth(server, endpoint={"issuers": []}))

    assert f"{elsewhere.issuer.origin}, which is not among" in said and elsewhere.issuer_host.seen == []


def test_unlisting_an_issuer_stops_its_tokens(hub, server, agent):
    hub.patch(hub.endpoint, {"issuers": []})

    assert agent.call().error == "not_approved" and server.calls == []


@pytest.mark.parametrize("name", ["resource metadata", "issuer", "registration", "device_authorization", "token"])
def test_a_url_that_a_server_or_issuer_names_passes_the_egress_check(hub, server, issuer, private, name):
    # Being first-party opens private addresses to the Endpoint's own origin only.
    installation = hub.set_up_oauth(server, endpoint={"tier": "first-party", "issuers": [issuer.url, private.origin]})
    if name == "resource metadata":
        server.challenge = f'Bearer resource_metadata="{private.origin}/metadata"'
    elif name == "issuer":
        server.resource_metadata["authorization_servers"] = [private.origin]
    else:
        issuer.metadata[f"{name}_endpoint"] = f"{private.origin}/{name}"

    if name == "token":
        said = hub.refused("GET", hub.authorize(installation))
    else:
        said = hub.refused("POST", installation["path"] + "connect/device/")

    assert "127.0.0.2 is not a public address" in said and private.seen == []


def test_neither_a_revocation_nor_a_redirect_carries_a_token_to_another_host(
    hub, issuer, installation, private, elsewhere
):
    issuer.metadata["revocation_endpoint"] = f"{private.origin}/revoke"
    hub.connect(installation)
    hub.wait_until(installation)
    issuer.before["token"] = lambda visit, _: not visit.answer(307, headers={"Location": elsewhere.origin})
    issuer.expire_access_tokens()

    assert "HTTP 307" in hub.start_session().call().said
    assert hub.post(installation["path"] + "disconnect/", {}) == {"revoked": False}
    assert private.seen == elsewhere.seen == []


@pytest.mark.parametrize("change", ["origin", "auth.type"])
def test_an_upgrade_clears_tokens_client_and_sign_ins(hub, server, issuer, installation, agent, elsewhere, change):
    late = hub.authorize(installation)
    hub.approve(elsewhere.origin, issuers=[issuer.url])
    hub.put(f"servers/{SERVER_ID}/oauth-override/", {"omit_resource": True})

    url, auth = (elsewhere.url, OAUTH) if change == "origin" else (server.url, NO_AUTH)
    hub.add(url, "2.0.0", auth=auth)

    assert not any(model.objects.exists() for model in (Connection, OAuthClient, SignIn))
    assert OAuthOverride.objects.exists() == (change != "origin")
    assert "cleared OAuth account, OAuth client of Linear" in hub.log()
    assert "an Upgrade cancelled it" in hub.refused("GET", late)
    assert agent.call().error == "restart_needed"
    assert len(issuer.got["token"]) == 1 and not elsewhere.saw(issuer.issued[0])


def test_an_upgrade_within_the_origin_keeps_the_account(hub, server, agent):
    hub.add(f"{server.url}/v2", "2.0.0", auth=OAUTH | {"scopes": ["read"]})

    assert hub.start_session().call().said == agent.call().said == "echo ran"


@pytest.mark.parametrize("step", ["registration", "token"])
def test_a_sign_in_that_an_origin_move_overtakes_stores_nothing(hub, issuer, installation, elsewhere, step):
    draft = hub.upload(package(elsewhere.url, "2.0.0", auth=OAUTH))
    issuer.before[step] = lambda visit, form: hub.get(f"drafts/{draft['id']}/") and not hub.confirm(draft)

    if step == "token":
        assert "an Upgrade cancelled it" in hub.refused("GET", hub.authorize(installation))
    else:
        assert "changed a moment ago" in refused_connect(hub, installation, status=409)

    assert not any(model.objects.exists() for model in (Connection, OAuthClient, SignIn))


def test_tokens_open_only_for_their_own_installation_origin_and_issuer(issuer, agent):
    assert unseal_row(Connection.objects.get(), Tokens).access_token == issuer.issued[0]

    for column, value in [("installation_id", 0), ("origin", "https://a.example"), ("issuer", "https://a.example")]:
        row = Connection.objects.get()
        setattr(row, column, value)
        with pytest.raises(Unopenable):
            unseal_row(row, Tokens)


def test_no_token_is_in_any_reply_page_log_or_file(hub, server, issuer, installation, agent):
    server.on["tools/call"] = lambda visit, message: visit.answer(200, text_result(message, str(visit.headers)))
    issuer.expire_access_tokens()
    shown = [agent.call().text]
    issuer.before["token"] = lambda visit, form: (
        not visit.answer(400, {"error": "invalid_grant", "error_description": str(form)})
    )
    issuer.expire_access_tokens()
    shown += [agent.call().text, hub.refused("GET", hub.authorize(installation))]

    for path in (installation["path"], installation["path"] + "connections/", "changelog/", "calls/", agent.path):
        shown.append(hub.request("GET", path).text)
    row = Connection.objects.get()
    for path in ("/mcp/", f"/mcp/{installation['path']}", f"/admin/installations/connection/{row.pk}/change/"):
        shown.append(Visitor(hub).open(path).response.text)

    assert all("[masked]" in text for text in shown[:3])
    redeemed = [form[name] for form in issuer.got["token"] for name in ("code", "code_verifier") if name in form]
    for secret in [*issuer.issued, *issuer.clients.values(), *redeemed]:
        assert secret not in "".join(shown) and not hub.has_written(secret)
