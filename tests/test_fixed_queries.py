"""No page, admin page or API reply makes more queries for more rows."""

import pytest
from django.utils import timezone

from installations.models import Installation
from packages.models import Draft, Server
from sessions.lifecycle import restart, start_session
from tests.support.furnished import Furnished, furnish_the_hub
from tests.support.oauth_client import OAuthClient
from tests.support.queries import captured_queries
from tests.support.routes import requests_about
from tests.test_every_route import client_of
from workspaces.models import ApiToken
from workspaces.people.api_tokens import create_token

pytestmark = pytest.mark.slow


def grow(hub, server, acme, batch):
    """More of everything, in the Workspace and on the things that the routes name."""
    more = Furnished(hub, server, batch=batch, hosted=True)
    Server.objects.update(added_by=acme.maintainer.user)
    Draft.objects.update(reader=acme.member.user)
    acme.installation.repos.add(more.repo)
    more.installation.repos.add(acme.repo)
    more.installation.tool_pins.update(installation=acme.installation)
    for each in (acme.server, acme.oauth_server):
        Installation.objects.create(
            server=each, name=batch, qualifier=f"{batch}-{len(each.pk)}", scope="workspace", workspace=acme.workspace
        )
    hub.person(acme.member.name, f"team-{batch}")
    start_session(more.repo, actor=acme.member.user)
    OAuthClient(hub.url, redirect_uris=["https://allowed.example/callback"]).sign_in(acme.member, more.repo.name)
    OAuthClient(hub.url, redirect_uris=[f"https://{batch}.example/callback"]).ask(acme.member)
    restart(acme.session, actor=hub.user)
    for person in (hub, acme.member):
        create_token(person.user, batch, "full")


def test_every_get_route_makes_a_fixed_number_of_queries(hub, oauth_server):
    furnish_the_hub()
    acme = Furnished(hub, oauth_server, hosted=True)
    # Past the sizes at which a list is empty, or has its only row.
    grow(hub, oauth_server, acme, "a")
    clients = {person.name: client_of(person) for person in (hub, acme.member)}
    reads = [each for each in requests_about(acme, clients[hub.name]) if each.method == "GET"]
    reads = [each for each in reads if not each.route.endswith(("callback/<issuer_hash>/", "schema/"))]

    def counted():
        ApiToken.objects.update(last_used_at=timezone.now())
        counts = {}
        for name, client in clients.items():
            for request in reads:
                if name == hub.name or not request.route.startswith("admin/"):
                    with captured_queries() as made:
                        request.send(client)
                    counts[name, request.path, str(request.body)] = len(made)
        return counts

    few = counted()
    grow(hub, oauth_server, acme, "b")
    grow(hub, oauth_server, acme, "c")

    assert len(few) > 250
    assert {key: (few[key], count) for key, count in counted().items() if count > few[key]} == {}
