"""What version 0.1.0 left standing is ended when its Hub is opened, from the log entries that it wrote."""

from datetime import timedelta
from importlib import import_module

import pytest
from django.apps import apps
from django.utils import timezone

from changelog.models import Entry
from packages.models import Draft, Server
from plugins.models import GitCredential
from policy.models import Endpoint, Tier
from workspaces.models import Invitation, User, Workspace

pytestmark = pytest.mark.both_databases

ENDINGS = import_module("changelog.migrations.0002_end_what_outlived_its_subject")
BASES = import_module("packages.migrations.0003_bases_of_waiting_edits")
ORIGIN = "https://tools.example"


def logged(*texts, actor="operator"):
    acme = Workspace.objects.get(name="acme")
    Entry.objects.bulk_create(Entry(text=text, actor=actor, workspace="acme", workspace_id=acme.pk) for text in texts)


def test_a_rule_for_something_deleted_goes_and_one_written_ahead_or_in_use_stays(hub):
    dead = ["server:gone#key", "server:@acme/gone*", "secret:acme/GONE", "server:plugin:acme/gone/*", "secret:old/KEY"]
    alive = ["server:*", "server:ahead#key", "server:back#key", "secret:acme/*"]
    again = "server:gone#oauth"
    Server.objects.create(id="back")
    Endpoint.objects.create(origin=ORIGIN, tier_id="third-party", release=[*dead, *alive, again])
    Tier.objects.filter(pk="local").update(release=["secret:acme/GONE"])
    logged(
        f"approved the Endpoint {ORIGIN}: tier to third-party; release to {', '.join(dead + alive)}; plain_http to on",
        "changed the local tier: release to secret:acme/GONE",
        *(f"deleted the MCP server A (b) ({name})" for name in ["gone", "@acme/gone", "back"]),
        "deleted the secret GONE",
        "removed the plugin gone",
        "deleted the Workspace old",
        f"changed the Endpoint {ORIGIN}: release to {', '.join([*dead, *alive, again])}",
    )

    ENDINGS.end_release_rules(apps, None)

    assert (Endpoint.objects.get().release, Tier.objects.get(pk="local").release) == ([*alive, again], [])
    assert Entry.objects.filter(text__startswith="took away the release rule").count() == len(dead) + 1
    assert "server:back#key" in Entry.objects.get(text__startswith="kept the release rule").text


def test_a_removed_repo_leaves_its_git_grant(hub):
    app = GitCredential.objects.create(prefix="https://github.com/acme", app_id="1", sealed=b"")
    grant = app.grants.create(workspace=Workspace.objects.get(), session_repos=["acme/gone", "acme/ahead"])
    logged(f"added {app}, for acme acme/gone acme/ahead", "removed the Repo acme/Gone")

    ENDINGS.end_git_grants(apps, None)

    assert app.grants.get(pk=grant.pk).session_repos == ["acme/ahead"]


def test_revived_sign_ins_and_overtaken_reset_links_end(hub):
    ada, bo = (User.objects.create(username=name) for name in ["ada", "bo"])
    logged("changed their password", actor="bo")
    for person in (ada, bo):
        Invitation.objects.create(digest=person.pk, person=person, expires_at=timezone.now() + timedelta(hours=24))
    logged("deactivated ada", "reactivated ada", "set the password of ada")

    ENDINGS.end_sign_ins(apps, None)

    assert [each.username for each in User.objects.filter(sign_in_generation=1)] == ["ada"]
    assert Invitation.objects.get().person == bo


def test_an_edit_that_was_waiting_does_not_undo_a_later_one(hub):
    wiki = {"displayName": "Wiki", "mcp": {"url": f"{ORIGIN}/mcp"}}
    hub.confirm(hub.post("drafts/", {"manifest": wiki}))
    waiting = hub.post("drafts/", {"server": "hub:wiki", "manifest": wiki | {"description": "Ours."}})
    hub.confirm(hub.post("drafts/", {"server": "hub:wiki", "manifest": wiki | {"displayName": "Handbook"}}))
    Draft.objects.update(base=None)

    BASES.find_bases(apps, None)

    assert [each["field"] for each in hub.get(f"drafts/{waiting['id']}/")["changes"]] == ["description"]
