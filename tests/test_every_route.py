"""Nothing of a Workspace shows to those outside it, or changes at their request, on any route.

The requests go through the whole URLconf and middleware in this process, so that each can be rolled back. They skip
the CSRF check, which would otherwise refuse them before the checks under test.
"""

import re
from collections import Counter
from datetime import timedelta
from urllib.parse import unquote

import pytest
from django.apps import apps
from django.db import transaction
from django.db.models import F
from django.test import Client
from django.utils import timezone

from core.hubctl_wheel import current_wheel
from core.models import Job
from tests.settings import SERVICES
from tests.support.furnished import PRIVATE, Furnished, furnish_the_hub
from tests.support.hub import SECRET
from tests.support.oauth_client import OAuthClient
from tests.support.queries import captured_queries
from tests.support.routes import requests_about
from workspaces.models import ApiToken

pytestmark = pytest.mark.slow

PUBLIC = {
    "accounts/login/",
    "accounts/logout/",
    "accounts/inactive/",
    "api/v1/schema/",
    "api/v1/kndl.schema.json",
    "client-metadata.json",
    "download/",
    "oauth/device-authorization/",
    f"download/{current_wheel().filename}",
    ".well-known/openid-configuration",
    ".well-known/jwks.json",
    ".well-known/oauth-authorization-server",
    ".well-known/oauth-protected-resource",
    ".well-known/oauth-protected-resource<path>",
    "oauth/register/",
    "oauth/revoke/",
    "oauth/token/",
}
FOR_SESSION_TOKENS = {"agent/heartbeat", "agent/plugins/<sha256>"}
# Every member sees the catalogue, and may read a package or ask for an Upgrade.
CATALOGUE = re.compile(
    r"GET (icons/.*|api/v1/servers/<pk>/.*|mcp/servers/<server_id>/(install/)?)$"
    r"|\w+ (mcp/servers/<server_id>/(upgrade|revisions/<number>|install|check|newer)|api/v1/servers/<pk>/check)/$"
)
# Every maintainer picks from all groups, but sees no member of another Workspace in them.
FOR_MAINTAINERS = {"GET api/v1/groups/<name>/", "GET groups/<pk>/"}
# What an outsider may add for themselves, with the Entry that logs a token.
OWN = {
    "POST api/v1/tokens/": {"ApiToken", "Entry"},
    "POST account/": {"ApiToken", "Entry"},
    "POST api/v1/drafts/": {"Draft"},
    "POST api/v1/drafts/paste/": {"Draft"},
    "POST mcp/servers/<server_id>/revisions/<number>/": {"Draft"},
}
# Even those who may are refused these, for want of something that the walk does not arrange.
NEVER_SUCCEED = {
    "GET api/": "it answers for routes that don't exist",
    "POST api/": "the same",
    "GET join/<token>/": "an invitation's link is itself the right to, so the walk guesses one",
    "POST join/<token>/": "the same",
    "DELETE api/v1/workspaces/<name>/": "acme has Repos",
    "GET oauth/callback/<issuer_hash>/": "the issuer gave no code",
    "POST device/": "no code is sent",
    "POST oauth/device-authorization/": "the walk is not hubctl",
    "POST oauth/register/": "no metadata is sent",
    "POST oauth/token/": "no code is sent",
    "POST oauth/revoke/": "no token is sent",
    "POST agent/heartbeat": "it takes a Session's token",
    "GET agent/plugins/<sha256>": "the same",
    "POST api/v1/sessions/<pk>/github-tokens/": "the Session is not confined",
    "GET api/v1/registry/": "the Registry is off",
    "POST api/v1/servers/<pk>/check/": "the server is not from git",
    "POST mcp/installations/<pk>/use-redirect/": "the server does not redirect",
    "POST mcp/add/": "no package is sent",
    "POST mcp/servers/<server_id>/upgrade/": "the same",
}
if SERVICES:
    NEVER_SUCCEED["POST api/v1/drafts/example/"] = "a Hub with Redis has no example"

_MODELS = [m for m in apps.get_models(include_auto_created=True) if not m.__module__.startswith(("django", "allauth"))]


@pytest.fixture
def acme(hub, oauth_server):
    furnish_the_hub()
    return Furnished(hub, oauth_server, plugin_server=True, hosted=True)


@pytest.fixture
def outsider(hub):
    return hub.person("outsider", "beta")


@pytest.fixture
def no_jobs_are_due(acme):
    """A walk holds the write lock almost without a break, so a job of the Hub's could give up waiting for it."""
    Job.objects.filter(periodic=False).update(due_at=F("due_at") + timedelta(hours=1))
    Job.objects.filter(periodic=True).update(state="done")
    yield
    Job.objects.filter(periodic=True).update(state="waiting")


@pytest.fixture
def requests(hub, acme, outsider, no_jobs_are_due):
    # Or the first use of each token would be a write.
    ApiToken.objects.update(last_used_at=timezone.now())
    found = list(requests_about(acme, client_of(hub)))
    assert min(Counter(each.route.split("/")[0] for each in found)[face] for face in ("admin", "api", "mcp")) > 40
    return found


def client_of(person):
    """With both their cookie and their API token."""
    client = bearing(person.token)
    client.force_login(person.user)
    return client


def bearing(token):
    return Client(headers={"Authorization": f"Bearer {token}"})


def everything():
    return {(model.__name__, repr(row)) for model in _MODELS for row in model.objects.values_list()}


def walk(requests, client):
    """Each request, its response, and the models in which it changed or removed rows, and added some."""
    cookies = client.cookies.output(header="", sep=";")
    for request in requests:
        # Some routes sign out.
        client.cookies.load(cookies)
        with transaction.atomic():
            with transaction.atomic(), captured_queries() as queries:
                response = request.send(client)
                wrote = any(query["sql"].startswith(("INSERT", "UPDATE", "DELETE")) for query in queries)
                after = everything() if wrote else set()
                transaction.set_rollback(True)
            before = everything() if wrote else set()
        yield request, response, {name for name, _ in before - after}, {name for name, _ in after - before}


def leaks(request, response):
    """What it shows of acme's, other than by repeating the request."""
    body = "" if response.content == current_wheel().content else response.text
    shown = unquote(unquote(f"{response.headers} {body}"))
    for named in re.findall(rf"acme/{PRIVATE}-site|{PRIVATE}[\w-]+|acme", f"{request.path} {request.body}"):
        shown = re.sub(rf"{named}(?!/{PRIVATE})", "", shown)
    # The Hub's own examples are acme/web and acme/linear-mcp.
    return re.findall(rf".{{0,30}}(?:{PRIVATE}|{SECRET}|\bacme\b(?!/web|/linear-mcp)).{{0,30}}", shown)


def is_refused(response):
    sent_to_sign_in = re.match(r"/(accounts/login/|admin/login/|admin/$)", response.get("Location", ""))
    return bool(sent_to_sign_in) or response.status_code in (401, 403, 404)


@pytest.mark.both_databases
def test_the_same_requests_succeed_for_those_who_may(hub, acme, requests):
    """So that the refusals below are for who asked, not for a wrong id or body."""
    failing = [each for each in requests if not each.route.startswith(("admin/", "accounts/"))]
    showing = 0
    for person in (hub, acme.member):
        replies = [(request, response) for request, response, *_ in walk(failing, client_of(person))]
        failing = [request for request, response in replies if is_refused(response) or response.status_code >= 400]
        showing += sum(bool(leaks(*reply)) for reply in replies)

    assert set(map(str, failing)) == set(NEVER_SUCCEED)
    assert showing > 50


@pytest.mark.parametrize("who", ["a stranger", "a Session's token", "a signed-in client's token"])
def test_only_the_public_routes_answer(hub, acme, requests, who):
    # An operator's client, so that no route is refused for want of a right.
    tokens = {"a Session's token": acme.session_token}
    tokens["a signed-in client's token"] = OAuthClient(hub.url).sign_in(hub, acme.repo.name).token
    client = bearing(tokens[who]) if who in tokens else Client()
    answered = set()

    for request, response, changed, added in walk(requests, client):
        if not is_refused(response):
            answered.add(request.route)
        if request.route not in answered & FOR_SESSION_TOKENS:
            assert not (leaks(request, response) or changed or added), str(request)

    assert answered == (PUBLIC | FOR_SESSION_TOKENS if who == "a Session's token" else PUBLIC)


@pytest.mark.parametrize("maintains", [False, True], ids=["a member", "a maintainer"])
def test_another_workspace_sees_and_changes_nothing(outsider, requests, maintains):
    outsider.user.memberships.update(is_maintainer=maintains)
    client = client_of(outsider)

    for request, response, changed, added in walk(requests, client):
        name = str(request)
        assert not leaks(request, response), name
        assert not changed and added <= OWN.get(name, set()), name
        is_for_everyone = CATALOGUE.match(name) or request.route in PUBLIC or (maintains and name in FOR_MAINTAINERS)
        if ("<" in request.route or request.route.startswith("admin/")) and not is_for_everyone:
            assert is_refused(response) or "only they can finish it" in response.text, name


def test_even_an_operators_sessions_token_writes_nothing_but_sessions(hub, requests):
    ApiToken.objects.filter(user=hub.user).update(scope="sessions")
    writes = [each for each in requests if each.method != "GET" or not each.route.startswith(("api/", "icons/"))]

    for request, response, changed, added in walk(writes, bearing(hub.token)):
        if request.route.startswith("api/v1/sessions/") and not request.route.endswith(("launch/", "github-tokens/")):
            assert response.status_code < 300, str(request)
        else:
            assert not (changed or added) and (is_refused(response) or request.route in PUBLIC), str(request)
