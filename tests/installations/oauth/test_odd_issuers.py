"""Servers and issuers that bend the rules, as real ones do."""

import pytest

from tests.installations.oauth.steps import refused_connect
from tests.support.issuer import OAuthMcpServer
from tests.support.packages import SERVER_ID

pytestmark = pytest.mark.slow

OVERRIDE = f"servers/{SERVER_ID}/oauth-override/"


def works_across_a_refresh(hub, server, installation):
    hub.connect(installation)
    hub.wait_until(installation)
    server.issuer.expire_access_tokens()
    return hub.start_session().call().said == "echo ran" and len(server.issuer.refreshes) == 1


def resources_sent(issuer):
    return [form.get("resource") for form in issuer.got["authorization"] + issuer.got["token"]]


def test_metadata_that_names_the_bare_origin_of_a_tenant_needs_an_operators_override(hub, closing):
    server = closing(OAuthMcpServer(issuer_path="/tenant"))
    issuer = server.issuer
    issuer.metadata |= {"issuer": issuer.origin, "authorization_response_iss_parameter_supported": True}
    installation = hub.set_up_oauth(server)

    said = refused_connect(hub, installation)
    assert f"'{issuer.url}'" in said and f"'{issuer.origin}'" in said and "An operator can override" in said
    hub.person("ada", maintainer=True).refused("PUT", OVERRIDE, {"accept_issuer_mismatch": True}, status=403)
    hub.put(OVERRIDE, {"accept_issuer_mismatch": True})

    assert "its issuer's metadata may name another issuer" in hub.log()[0]
    assert "iss is not" in hub.refused("GET", hub.authorize(installation) + "%2Fanother-tenant")
    assert works_across_a_refresh(hub, server, installation)


def test_with_no_resource_metadata_the_origins_own_issuer_is_used(hub, closing):
    server = closing(OAuthMcpServer(own_issuer=True))
    server.resource_metadata, server.challenge = None, "Bearer"

    assert works_across_a_refresh(hub, server, hub.set_up_oauth(server, endpoint={"issuers": []}))


def test_the_hub_registers_where_path_scoped_metadata_says(hub, closing):
    server = closing(OAuthMcpServer(issuer_path="/tenant"))

    assert works_across_a_refresh(hub, server, hub.set_up_oauth(server))
    assert server.issuer_host.saw("/tenant/registration")


def test_a_bare_origin_is_sent_as_the_resource_byte_for_byte(hub, server, issuer, installation):
    server.resource_metadata["resource"] = server.origin

    assert works_across_a_refresh(hub, server, installation)
    assert resources_sent(issuer) == [server.origin] * 3


@pytest.mark.parametrize(
    ("override", "sent"), [({"omit_resource": True}, None), ({"resource": "api://linear"}, "api://linear")]
)
def test_an_operator_can_omit_or_replace_a_resource_that_the_issuer_refuses(
    hub, server, issuer, installation, override, sent
):
    issuer.before["token"] = lambda visit, form: (
        form.get("resource") != sent and not visit.answer(400, {"error": "invalid_target"})
    )
    assert "An operator can override" in hub.refused("GET", hub.authorize(installation))

    hub.put(OVERRIDE, override)

    assert works_across_a_refresh(hub, server, installation)
    assert resources_sent(issuer).count(sent) == 3


def test_the_resource_may_differ_by_a_last_slash_but_not_by_its_origin(hub, server, issuer):
    installation = hub.set_up_oauth(server, url=f"{server.url}/")
    assert works_across_a_refresh(hub, server, installation)
    assert resources_sent(issuer) == [server.url] * 3

    server.resource_metadata["resource"] = f"{issuer.origin}/mcp"

    assert "is for a different resource" in refused_connect(hub, installation)


def test_the_token_endpoint_is_asked_for_json(hub, server, installation):
    assert works_across_a_refresh(hub, server, installation)
    asked = [seen.headers["Accept"] for seen in server.issuer_host.seen if seen.path == "/token"]
    assert asked == ["application/json"] * 2


def test_a_callback_that_promised_its_iss_must_carry_the_right_one(hub, issuer, installation):
    issuer.metadata["authorization_response_iss_parameter_supported"] = True

    assert "has no iss" in hub.refused("GET", hub.authorize(installation).partition("&iss=")[0])
    assert "iss is not" in hub.refused("GET", hub.authorize(installation) + "%2Fother")

    assert issuer.got["token"] == []
    hub.connect(installation)


@pytest.mark.parametrize("url", ["javascript:alert(1)", "http://user:password@127.0.0.1/authorize"])
def test_a_browser_is_sent_to_no_strange_address(hub, issuer, installation, url):
    issuer.metadata["authorization_endpoint"] = url

    assert "URL" in refused_connect(hub, installation)
