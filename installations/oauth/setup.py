"""The manual parts of OAuth: entering a client, finding the issuer, and an operator's overrides."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

from mcp.client.oauth import RegisteredClient

from changelog.log import record
from core.changes import change
from core.vault import Unopenable
from formats.manifests.definition import Definition
from formats.refusal import Conflict, Refusal
from installations.editing.change_log import log_change
from installations.models import Installation, OAuthClient, OAuthOverride, SignIn
from installations.oauth import sign_ins
from installations.oauth.accounts import account_owner
from installations.oauth.context import callback_url, discovery_context
from installations.oauth.issuers import unlisted_issuers
from installations.oauth.sealed import seal_into, unseal_row
from installations.scoping.repo_installations import reached_repos
from installations.scoping.visibility import fresh_installation
from packages.catalogue import server_with_id
from packages.models import Server
from policy.editing import validators
from policy.endpoints.lookups import endpoint_at
from policy.identity.oauth_steps import run_oauth_step, steps
from workspaces.models import User
from workspaces.permissions import Action, require


@dataclass(frozen=True)
class FoundIssuer:
    issuer: str
    callback_url: str
    # What an operator must add to the Endpoint's issuers.
    unlisted: list[str]


def find_issuer(server_id: str, definition: Definition, *, actor: User) -> FoundIssuer:
    """Asks the server which issuer it uses, for the page that approves its Endpoint."""
    require(actor, Action.MANAGE_POLICY)
    endpoint = endpoint_at(definition.origin)
    with sign_ins.oauth_errors_as_refusals():
        metadata = run_oauth_step(
            steps.discover, discovery_context(server_id, definition, endpoint)
        ).authorization_server
    unlisted = unlisted_issuers(metadata, definition.origin, endpoint.issuers if endpoint else [])
    return FoundIssuer(metadata.issuer, callback_url(metadata.issuer), unlisted)


@dataclass(frozen=True)
class EnteredClient:
    """The parts of a manually entered OAuth client that may be shown. All are empty if there is no such client."""

    client_id: str = ""
    issuer: str = ""
    has_secret: bool = False
    # The row's id, which is new each time the client is saved.
    version: str = ""


class OtherIssuer(Conflict):
    """The server names another issuer than the one that the client was entered for."""

    code = "stale"

    def __init__(self, issuer: str) -> None:
        super().__init__(f"Nothing was saved: the server now names the issuer {issuer}. Enter a client of that one.")
        self.issuer = issuer


def entered_client(installation: Installation) -> EnteredClient:
    row = installation.oauthclients.filter(by_hand=True).first()
    if row is None:
        return EnteredClient()
    try:
        has_secret = bool(unseal_row(row, RegisteredClient).client_secret)
    except Unopenable:
        has_secret = True
    return EnteredClient(row.client_id, row.issuer, has_secret, str(row.pk))


def set_client(
    installation: Installation,
    client_id: str,
    client_secret: str = "",
    *,
    public: bool = False,
    shown_issuer: str = "",
    check: Callable[[], object] = lambda: None,
    actor: User,
) -> None:
    """Stores an OAuth client for the issuer that the server names now. The client is never sent to another.

    An empty secret keeps the stored one, unless `public` is set. Finding the issuer takes the network, so the caller
    can't hold a change open around this. `check` is called inside the change that saves.
    """
    installation = fresh_installation(installation)
    require(actor, Action.MANAGE_INSTALLATIONS, installation.workspace_id)
    account_owner(installation, actor)
    client_id = validators.plain_line(client_id, "client_id", what="The client id")
    client_secret = validators.plain_line(client_secret, "client_secret", what="The client secret", most=4096)
    if not client_id:
        raise Refusal("The client id is empty.", field="client_id")
    if public and client_secret:
        raise Refusal("A public client has no secret: give one or the other.", field="client_secret")
    endpoint = sign_ins.approved_endpoint(installation)
    with sign_ins.oauth_errors_as_refusals():
        context = discovery_context(installation.server_id, installation.server.definition, endpoint)
        issuer = sign_ins.discover(installation, context, endpoint, actor).authorization_server.issuer
    if shown_issuer not in ("", issuer):
        raise OtherIssuer(issuer)
    with change():
        installation = sign_ins.reload_if_unchanged(installation)
        check()
        before = entered_client(installation)
        if not (client_secret or (public and before.has_secret)):
            if (before.client_id, before.issuer) == (client_id, issuer):
                return
            if before.has_secret:
                raise Refusal(
                    f"The stored secret is only for the client {before.client_id} at {before.issuer}. "
                    "Enter this client's secret, or say that it is a public client.",
                    field="client_secret",
                )
        _drop_client(installation)
        row = OAuthClient(
            installation=installation, origin=endpoint.origin, issuer=issuer, client_id=client_id, by_hand=True
        )
        seal_into(row, RegisteredClient(issuer=issuer, client_id=client_id, client_secret=client_secret or None))
        row.save()
        if before.has_secret and not client_secret:
            log_change(installation, f"destroyed the secret of the OAuth client of {installation}", actor=actor)
        log_change(installation, f"set the OAuth client of {installation} to {client_id}, at {issuer}", actor=actor)


@change()
def clear_client(installation: Installation, *, actor: User) -> None:
    installation = fresh_installation(installation)
    require(actor, Action.MANAGE_INSTALLATIONS, installation.workspace_id)
    if _drop_client(installation):
        log_change(installation, f"cleared the OAuth client of {installation}", actor=actor)


@change()
def set_override(
    server: Server,
    *,
    accept_issuer_mismatch: bool = False,
    resource: str = "",
    omit_resource: bool = False,
    actor: User,
) -> OAuthOverride:
    require(actor, Action.MANAGE_POLICY)
    server = server_with_id(server.pk, viewer=actor)
    resource = validators.plain_line(resource, "resource", most=2048)
    if resource and omit_resource:
        raise Refusal("Either give a resource or omit it.", field="resource")
    try:
        replace(discovery_context(server.pk, server.definition, None).settings, resource=resource or None)
    except ValueError:
        raise Refusal("The resource must be a URI with no user name, fragment or dots.", field="resource") from None
    override = OAuthOverride(server=server)
    override.origin, override.resource, override.omit_resource = server.revision.origin, resource, omit_resource
    override.accept_issuer_mismatch = accept_issuer_mismatch
    override.save()
    exceptions = {
        "its issuer's metadata may name another issuer": accept_issuer_mismatch,
        f"its resource is {resource}": bool(resource),
        "no resource is sent": omit_resource,
    }
    said = "; ".join(text for text, is_set in exceptions.items() if is_set) or "none"
    repos = reached_repos(server.installations.all())
    record(f"set the OAuth overrides of {server}: {said}", actor=actor, repos=repos, for_everyone=True)
    return override


def _drop_client(installation: Installation) -> int:
    SignIn.objects.filter(installation=installation).delete()
    return OAuthClient.objects.filter(installation=installation).delete()[0]
