"""Every page of the URLconf, and the states of a page that no address leads to."""

from collections import defaultdict
from urllib.parse import urlencode

from django.contrib import admin
from django.test import Client

from packages.models import Draft
from sessions.hubctl_login import device_codes
from sessions.hubctl_login.tokens import Wanted
from sessions.models import Pin, Site
from tests.browser.steps import press, sees, sign_in
from tests.sessions.test_hubctl_login import consent_path
from tests.support.hosted.unbuilt import add_unbuilt, unbuilt_draft
from tests.support.oauth_client import OAuthClient
from tests.support.routes import requests_about
from workspaces.people.invitations import reset_link

# GET routes that give a person no page of their own. Any other must, or `addresses` fails.
NOT_PAGES = {
    "": "a redirect",
    "accounts/login/": "seen signed out, below",
    "accounts/oidc/callback/": "a redirect, or a refusal like those below",
    "agent/plugins/<sha256>": "a download, for a Session's token",
    "join/<token>/": "seen signed out, below",
    "oauth/callback/<issuer_hash>/": "a redirect, or a refusal like those below",
}


def addresses(people, acme):
    """For each of the people, the addresses that none before them could open."""
    clients = [Client() for _ in people]
    for client, person in zip(clients, people, strict=True):
        client.force_login(person.user)
    found, missed = defaultdict(list), set()
    for request in requests_about(acme, clients[0]):
        if request.method != "GET" or request.route.startswith("api/"):
            continue
        for client, person in zip(clients, people, strict=True):
            if (response := request.send(client)).status_code == 200:
                if response.content.lstrip()[:9].lower() == b"<!doctype":
                    found[person].append(f"{request.path}?{urlencode(request.body)}".rstrip("?"))
                break
        else:
            missed.add(request.route)
    # Admin has routes for what it then forbids, such as adding a call record.
    unexpected = {route for route in missed if not route.startswith("admin/")} ^ set(NOT_PAGES)
    assert not unexpected, unexpected
    assert sum(path.startswith("/admin/") for path in found[people[0]]) > 2 * len(admin.site._registry)
    return found


def other_states(page, hub, acme):
    """Brings the page into each, and yields its name."""
    installation = f"/mcp/installations/{acme.installation.pk}/"
    unread = {"reader": hub.user, "expires_at": acme.draft.expires_at, "source_kind": "git"}
    refused = Draft.objects.create(state="refused", problems=["kndl.json is missing."], **unread)
    new = Draft.objects.create(
        name="new", state="ready", version="1.0.0", manifest=acme.unapproved.revision.manifest, **unread
    )
    place = {"workspace": acme.workspace, "clone_url": acme.plugin.clone_url, "expires_at": acme.draft.expires_at}
    entries = [{"name": acme.plugin.name}, {"name": "new", "category": "tools"}, {"name": "odd", "problem": "No."}]
    plugin_drafts = [
        hub.user.plugin_drafts.create(**place, **fields)
        for fields in [
            {"state": "ready", "listing": {"name": "acme", "commit": "1" * 40, "entries": entries}},
            {"state": "refused", "problems": ["The repo has no marketplace.json."]},
            {"state": "reading"},
        ]
    ]
    new_hosted = unbuilt_draft(hub.user, name="Ledger")
    # A build that follows an approved one, and waits.
    add_unbuilt(hub.user, acme.hosted, name=acme.hosted.revision.display_name, version="2.0.0", hosts=["new.example"])
    refused_hosted = unbuilt_draft(hub.user, name="Journal")
    Draft.objects.filter(pk=refused_hosted.pk).update(state="refused", problems=["There is no sandbox."])
    for kind, text in [("stderr", "It goes on" * 40), ("exited", "It exited."), ("refused", f"{'a' * 60}.example")]:
        acme.hosted_installation.output.create(kind=kind, text=text)
    sign_in(page, hub)
    for path in [
        *(f"/plugins/drafts/{draft.pk}/" for draft in plugin_drafts),
        *(f"/mcp/add/?from={way}" for way in ("archive", "folder", "form", "git", "hosted")),
        *(f"/mcp/drafts/{draft.pk}/" for draft in (refused, new, new_hosted, refused_hosted)),
        f"/mcp/installations/{acme.hosted_installation.pk}/",
        f"/admin/installations/installation/{acme.hosted_installation.pk}/change/",
        f"/mcp/servers/{acme.hosted.pk}/upgrade/?host=wanted.example",
        f"/mcp/servers/{acme.hosted.pk}/approve/",
        f"/mcp/servers/{acme.unapproved.pk}/approve/",
        f"/mcp/installations/{acme.inherited.pk}/",
        f"/mcp/installations/{acme.personal.pk}/",
        f"/mcp/setups/{acme.granted.pk}/",
        "/mcp/add/?q=wiki",
        "/mcp/?q=nothing",
        "/mcp/drafts/",
        "/nowhere/",
    ]:
        page.goto(hub.url + path)
        yield path
    for path, typed, button, shown in [
        ("/repos/add/", {"Name": "no slash"}, "Add the Repo", "is not a Repo's name"),
        ("/mcp/add/?from=hosted", {"Package": "a b", "Hosts that it may reach": "*"}, "Preview", "can't be a pattern"),
        ("/account/", {"Name": "CI"}, "Make the token", "huba_"),
        ("/sessions/start/?" + urlencode({"repo": acme.repo.pk}), {}, "Start the Session", "hubs_"),
        (f"/workspaces/{acme.workspace.pk}/invite/", {"Who it is for": "Bo"}, "Make the link", "hubi_"),
        (f"{installation}try/?tool={acme.waiting_tool.name}", {}, "Call the tool", "The Gateway answered"),
    ]:
        page.goto(hub.url + path)
        for label, text in typed.items():
            page.get_by_label(label, exact=True).fill(text)
        press(page, button)
        sees(page, shown)
        yield f"{path} {button}"
    yield from _client_sign_in(page, hub, acme)
    page.goto(hub.url + consent_path())
    yield "hubctl's consent"
    page.goto(f"{hub.url}/device/")
    page.get_by_label("Code").fill(device_codes.issue(Wanted("laptop", manages=True), "")["user_code"])
    for button, shown in [("Continue", "Did someone send you this code?"), ("Deny", "The login was denied")]:
        press(page, button)
        sees(page, shown)
        yield f"/device/ {button}"
    sign_in(page, acme.member)
    page.goto(f"{hub.url}/workspaces/make/")
    sees(page, "You may not do that")
    yield "403"
    page.context.clear_cookies()
    for url in [
        f"{hub.url}/accounts/login/",
        f"{hub.url}/accounts/inactive/",
        acme.link,
        reset_link(hub.user, actor=""),
    ]:
        page.goto(url)
        yield url.removeprefix(hub.url)[:20]


def _client_sign_in(page, hub, acme):
    client = OAuthClient(hub.url, client_name="An-editor-with-a-name-that-goes-on-and-on-and-on-and-on-and-on")
    unknown = OAuthClient(hub.url, redirect_uris=["https://a-site-with-a-long-name.example/and/a/long/path/below/it"])
    session = client.sign_in(hub, acme.repo.name)
    # So that the Repo's page offers to restart the client.
    Pin.objects.filter(session=session.id).delete()
    for name, url in {
        "consent, with servers": client.authorize_url(),
        "consent, with no place": client.authorize_url(resource=f"{hub.url}/gateway/missing"),
        "consent, refused": client.authorize_url(client_id="unknown"),
        "an unknown site": unknown.authorize_url(),
        "a client's Session": f"{hub.url}/{session.path}",
        "a client to restart": f"{hub.url}/repos/{acme.repo.pk}/",
    }.items():
        page.goto(url)
        yield name
    page.goto(f"{hub.url}/requests/sites/{Site.objects.latest('pk').pk}/")
    yield "a site that waits"
