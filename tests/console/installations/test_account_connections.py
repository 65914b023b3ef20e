import pytest

from installations.models import Connection, OAuthOverride
from tests.support.packages import SERVER_ID
from tests.support.visitor import Visitor

pytestmark = pytest.mark.both_databases


def test_an_issuer_that_registers_nobody_leads_to_the_client_form_with_its_callback_url(hub, oauth_server):
    issuer = oauth_server.issuer
    issuer.metadata["registration_endpoint"], issuer.clients["by-hand"] = None, "cs_typed_by_a_person"
    installation = hub.set_up_oauth(oauth_server)

    visitor = Visitor(hub).open(f"/mcp/{installation['path']}").press("Connect")
    [callback] = visitor.each("pre")
    visitor.press("Save the client", client_id="by-hand", client_secret="cs_typed_by_a_person")
    visitor.press("Connect").follow("Continue")

    assert issuer.got["authorization"][0]["redirect_uri"] == callback
    assert "Shared account Connected" in visitor.words
    assert not hub.has_written("cs_typed_by_a_person")


def test_members_connect_and_see_only_their_own_personal_accounts(hub, oauth_server):
    installation = hub.set_up_oauth(oauth_server, accounts="personal")
    hub.person("ada").connect(installation)
    adas = f"/mcp/{installation['path']}accounts/{Connection.objects.get().pk}/disconnect/"
    hub.wait_until(installation, "needs_connection")

    bob = Visitor(hub.person("bob")).open("/mcp/").press("Connect").follow("Continue")

    assert "Your account Connected" in bob.words and "by ada" not in bob.words
    assert bob.post(adas).status_code == 404
    Visitor(hub).open(adas).press("Disconnect")
    assert Connection.objects.get().member.username == "bob"


def test_an_account_that_needs_more_access_is_reconnected_from_the_mcp_page(hub, oauth_server):
    installation = hub.set_up_oauth(oauth_server)
    hub.connect(installation)
    hub.wait_until(installation)
    Connection.objects.update(wanted_scopes=["admin"])

    visitor = Visitor(hub).open("/mcp/")
    assert "needs more access (admin)" in visitor.words

    assert "Scopes: admin" in visitor.press("Reconnect").follow("Continue").words


def test_an_unlisted_issuer_is_explained_on_the_installations_page(hub, oauth_server):
    installation = hub.set_up_oauth(oauth_server, endpoint={"issuers": []})

    visitor = Visitor(hub).open(f"/mcp/{installation['path']}").press("Connect")

    assert "not among its Endpoint's issuers" in visitor.each("[role=alert]")[0]


def test_an_operator_sets_oauth_overrides_from_the_servers_page(hub, oauth_server):
    hub.set_up_oauth(oauth_server)
    visitor = Visitor(hub).open(f"/mcp/servers/{SERVER_ID}/").follow("OAuth overrides")

    assert "or omit it" in visitor.press("Save", omit_resource=True, resource="urn:a").error_beside("resource")
    visitor.press("Save", resource="")

    assert OAuthOverride.objects.get().omit_resource
    assert visitor.follow("OAuth overrides").page.select("[name=omit_resource][checked]")


def test_the_page_says_who_connected_the_account_when_and_with_which_scopes(hub, oauth_server):
    installation = hub.set_up_oauth(oauth_server, auth={"type": "oauth", "scopes": ["read", "write"]})
    hub.person("ada", maintainer=True).connect(installation)

    bob = Visitor(hub.person("bob")).open(f"/mcp/{installation['path']}")

    [account] = bob.page.select("[aria-labelledby=accounts] li")
    assert "Connected by ada" in account.text and "Scopes: read write" in account.text
    assert account.time["datetime"].startswith(f"{Connection.objects.get().connected_at:%Y-%m-%dT%H:%M}")
