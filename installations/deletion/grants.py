"""Finds the release rules and other grants that name a server, a plugin, a secret or a Workspace."""

from __future__ import annotations

from collections.abc import Collection
from functools import partial

from core.changes import EVERYTHING, expire
from installations.models import OAuthOverride, SignIn
from packages.drafts import requests_for
from packages.models import Server
from policy.endpoints.lookups import build_endpoints, origin_subject
from policy.models import Endpoint, Tier
from policy.release_rules.patterns import workspace_secret
from workspaces.deletion.grants import Grant, NameInPatterns
from workspaces.models import Workspace
from workspaces.permissions import Permissions


def grants_naming_server(server: Server) -> list[Grant]:
    longer = Server.objects.filter(pk__startswith=server.pk).values_list("pk", flat=True)
    requests = [
        Grant(f"The request of {draft.reader} to upgrade {server}", draft.delete, draft.pk)
        for draft in requests_for(server).select_related("reader")
    ]
    name = NameInPatterns(f"server:{server.pk}", "#", [f"server:{pk}" for pk in longer])
    # The Endpoint of a build goes whole, so its release rules are not listed.
    builds = build_endpoints(server.pk)
    approvals = [Grant(f"The approval of {each}", partial(_end_approval, each), each.pk) for each in builds]
    return [*approvals, *_release_rules(name, but_of=builds), *oauth_overrides_of(server), *requests]


def oauth_overrides_of(server: Server, *, but_at: str = "") -> list[Grant]:
    """An override holds for one origin, so it also ends when the server moves."""
    overrides = OAuthOverride.objects.filter(server=server).exclude(origin=but_at)
    return [Grant(f"The OAuth override of {server} at {each.origin}", each.delete) for each in overrides]


def grants_naming_plugin(workspace: Workspace, plugin: str) -> list[Grant]:
    """The release rules for the plugin as a whole, and for any of its servers, installed or not."""
    start = f"server:plugin:{workspace.name}/"
    others = [start + name for name in workspace.plugins.values_list("name", flat=True)]
    return _release_rules(NameInPatterns(start + plugin, "/", others))


def grants_naming_secret(workspace: Workspace, secret: str) -> list[Grant]:
    others = [workspace_secret(workspace.name, name) for name in workspace.secrets.values_list("name", flat=True)]
    return _release_rules(NameInPatterns(workspace_secret(workspace.name, secret), "", others))


def grants_naming_workspace(workspace: Workspace) -> list[Grant]:
    longer = list(Workspace.objects.filter(name__startswith=workspace.name).values_list("name", flat=True))
    names = (
        NameInPatterns(kind + workspace.name, "/", [kind + name for name in longer])
        for kind in ("secret:", "server:plugin:")
    )
    endpoint_grants = [
        Grant(f"The place of {workspace} at the Endpoint {endpoint}", partial(endpoint.workspaces.remove, workspace))
        for endpoint in workspace.endpoints.all()
    ]
    git_grants = [
        Grant(f"The right of {workspace} to use {grant.credential}", grant.delete)
        for grant in workspace.git_grants.select_related("credential").order_by("pk")
    ]
    return [*_release_rules(*names), *endpoint_grants, *git_grants]


def cancel_sign_ins(user_id: int) -> None:
    """Deletes a person's unfinished OAuth sign-ins wherever they may no longer connect an account."""
    for row in SignIn.objects.filter(member=user_id).select_related("installation", "member"):
        if not Permissions.of(row.member).may(row.installation.right_to_connect, row.installation.workspace_id):
            row.delete()


def _end_approval(endpoint: Endpoint) -> None:
    Endpoint.objects.filter(pk=endpoint.pk).delete()
    expire(origin_subject(endpoint.origin))


def _release_rules(*names: NameInPatterns, but_of: Collection[Endpoint] = ()) -> list[Grant]:
    """Searches every Endpoint and tier: a server may have moved, or a release rule may anticipate a move."""
    holders: list[Endpoint | Tier] = [*Endpoint.objects.only("origin", "release"), *Tier.objects.only("release")]
    return [
        Grant(
            f"The release rule {pattern} of {_describe_holder(holder)}{name.caveat(pattern)}",
            partial(_remove_release_rule, holder, name, pattern),
        )
        for holder in holders
        if holder not in but_of
        for name in names
        for pattern in filter(name.is_named_by, holder.release)
    ]


def _describe_holder(holder: Endpoint | Tier) -> str:
    return f"the Endpoint {holder}" if isinstance(holder, Endpoint) else f"the {holder} tier"


def _remove_release_rule(holder: Endpoint | Tier, name: NameInPatterns, pattern: str) -> None:
    holder.refresh_from_db(fields=["release"])
    holder.release = name.without(pattern, holder.release)
    holder.save(update_fields=["release"])
    expire(origin_subject(holder.origin) if isinstance(holder, Endpoint) else EVERYTHING)
