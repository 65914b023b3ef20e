"""Who may use the Hub's identity at an Endpoint, and what the Endpoint must have first."""

import pytest

from policy.release_rules.traffic_decision import EndpointPolicy, Limits, Traffic, denials
from tests.policy.identity.verifiers import WHO_MAY_USE
from tests.support.packages import NO_AUTH, OAUTH, SERVER_ID, package

WORKLOAD = WHO_MAY_USE | {"auth": "workload_identity"}
CLIENT = WHO_MAY_USE | {"auth": "client_credentials", "auth_issuer": "https://id.example", "client_id": "hub"}


@pytest.fixture
def endpoint(hub, server):
    return f"endpoints/{hub.approve(server.origin, **WORKLOAD)['id']}/"


def test_the_identity_is_only_for_the_listed_workspaces_even_by_a_global_installation(hub, server, endpoint):
    hub.stock(server.url, auth=NO_AUTH)
    hub.wait_until(hub.install(scope="global"))
    outsider = hub.person("eve", "research").start_session(workspace="research")

    reply = outsider.call()

    assert reply.error == "not_approved" and "does not list this Workspace" in reply.said and server.calls == []
    assert hub.start_session().call().error is None


def test_the_identity_is_only_for_the_listed_paths(hub, server, endpoint):
    hub.stock(f"{server.origin}/mcp-admin", auth=NO_AUTH)

    [problem] = hub.install()["problems"]

    assert "does not lend the Hub's identity to the path /mcp-admin" in problem
    assert hub.start_session().call().error == "not_approved" and server.seen == []


@pytest.mark.parametrize(
    ("path", "is_inside"),
    [
        *((path, True) for path in ("/mcp", "/mcp/", "/mcp/v2", "/mcp?a=/admin")),
        *(
            (path, False)
            for path in ("", "/mcpx", "/MCP", "//mcp", "/admin?/mcp", "/mcp/../admin", "/mcp/%2e%2e/admin")
        ),
        *((path, False) for path in ("/mcp/..%2fadmin", "/mcp/%252e%252e/admin", "/mcp/..;/admin", "/mcp/%5cadmin")),
    ],
)
def test_a_path_that_any_server_could_read_as_leaving_the_prefix_is_outside_it(path, is_inside):
    rule = EndpointPolicy("https://a.example", "first-party", Limits(1, 1, 1, True), paths=("/mcp",))

    assert (not denials(rule, Traffic(rule.origin + path, 1))) == is_inside


def test_the_identity_is_only_for_the_listed_tools_whatever_a_maintainer_allows(hub, server, endpoint):
    hub.patch(endpoint, {"tools": ["ech*"]})
    hub.stock(server.url, auth=NO_AUTH)
    hub.wait_until(hub.install(allowed_tools=["*"]))
    agent = hub.start_session()

    assert agent.tools() == ["echo"] and "which an operator sets" in agent.call("delete_issue").said
    assert agent.rpc("resources/list").error == "tool_denied"
    assert server.calls == server.got("resources/list") == []


def test_two_things_that_claim_one_header_are_refused_whichever_comes_last(hub, server, endpoint):
    hub.stock(server.url, auth=NO_AUTH)
    hub.stock(server.url, name="with-a-key")
    hub.install()
    with_a_key = {"server": "with-a-key", "name": "Keyed", "repos": ["acme/web"]}
    clash = "sends the Hub's identity in Authorization"

    assert clash in hub.refused("POST", "installations/", with_a_key, status=409)
    upgrade = hub.upload(package(server.url, "2.0.0", auth=OAUTH))
    assert clash in hub.refused("POST", f"drafts/{upgrade['id']}/confirm/", status=409)
    assert hub.get(f"servers/{SERVER_ID}/")["version"] == "1.0.0"

    hub.patch(endpoint, {"auth_header": "X-Hub-Identity"})
    hub.post("installations/", with_a_key)
    assert "another header" in hub.refused("PATCH", endpoint, {"auth_header": "authorization"}, status=409)
    assert hub.get(endpoint)["auth_header"] == "X-Hub-Identity"


def test_an_endpoint_that_lacks_what_its_auth_needs_is_refused(hub):
    for fields, why in [
        (WORKLOAD | {"workspaces": None}, "list the Workspaces"),
        (WORKLOAD | {"paths": []}, "List the path prefixes"),
        (WORKLOAD | {"paths": ["/mcp/*"]}, "Each path is a prefix"),
        (WORKLOAD | {"tools": []}, "List the tools"),
        (WORKLOAD | {"auth_header": "Host"}, "must be Authorization, or start with X-"),
        (WORKLOAD | {"auth_issuer": "http://id.example"}, "must start with https://"),
        (WORKLOAD | {"client_secret": "s"}, "takes no client_secret"),
        (WHO_MAY_USE, "they need an auth"),
        (WHO_MAY_USE | {"auth": "mtls"}, "Enter the client_certificate"),
        (WHO_MAY_USE | {"auth": "mtls", "origin": "http://a.example"}, "needs an https:// origin"),
        (WHO_MAY_USE | {"auth": "mtls", "client_certificate": "not PEM"}, "must be PEM"),
        (CLIENT, "Enter the client_secret or private_key"),
        (CLIENT | {"client_id": "", "client_secret": "s"}, "need client_id"),
        (CLIENT | {"private_key": "not PEM"}, "must be PEM"),
        (CLIENT | {"private_key": "k", "client_secret": "s"}, "only one of"),
    ]:
        assert why in hub.refused("POST", "endpoints/", {"origin": "https://a.example"} | fields)

    assert hub.all("endpoints/") == []
