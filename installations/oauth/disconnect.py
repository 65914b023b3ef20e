"""Disconnects one account. The issuer is told only after the change, which must not wait for the network."""

from __future__ import annotations

from collections.abc import Iterable

from core.changes import change
from core.confirmations import DestroyedItem
from installations.deletion.deletion_previews import destroyed_with_accounts
from installations.health.checks import refresh_health
from installations.models import Installation
from installations.oauth.accounts import Revocation, account_owner, delete_connections
from installations.scoping.visibility import fresh_installation
from workspaces.models import User
from workspaces.permissions import Action, require


@change()
def disconnect(installation: Installation, *, member: User | None = None, actor: User) -> list[Revocation]:
    """Deletes the actor's own or the shared account, or for a maintainer a `member`'s. Pass the result to `revoke`."""
    installation = fresh_installation(installation)
    rows = list(installation.connections.filter(member=_owner(installation, member, actor)))
    revocations = delete_connections(installation, rows, actor)
    refresh_health([installation])
    return revocations


def revoke(revocations: Iterable[Revocation]) -> bool:
    """Call this after the change has committed. Returns whether the issuer revoked the grant."""
    return any(revocation.send() for revocation in revocations)


def destroyed_by_disconnecting(
    installation: Installation, *, member: User | None = None, actor: User
) -> list[DestroyedItem]:
    installation = fresh_installation(installation)
    return destroyed_with_accounts(installation, member=_owner(installation, member, actor))


def _owner(installation: Installation, member: User | None, actor: User) -> User | None:
    owner = account_owner(installation, actor)
    if member in (None, actor):
        return owner
    require(actor, Action.MANAGE_INSTALLATIONS, installation.workspace_id)
    return member
