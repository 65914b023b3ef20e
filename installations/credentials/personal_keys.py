"""Personal keys: a member enters their own values, and a maintainer sees who has, and can remove them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby

from core.changes import change
from core.confirmations import DestroyedItem
from formats.refusal import Conflict, NotFound
from installations.credentials.values import forget_values, store_values
from installations.deletion.deletion_previews import destroyed_with_values
from installations.health.checks import refresh_health
from installations.models import Installation
from installations.scoping.visibility import fresh_installation
from workspaces.models import User
from workspaces.permissions import Action, Permissions, require


@dataclass(frozen=True)
class KeyHolder:
    member: User
    keys_with_values: list[str]
    # When the latest of them was entered.
    set_at: datetime


@change()
def set_own_values(
    installation: Installation,
    values: Mapping[str, str | None],
    *,
    masked: Mapping[str, bool] | None = None,
    revision: int | None = None,
    server_url: str | None = None,
    actor: User,
) -> Installation:
    """None clears a value, and a key that is left out keeps its own. The rest is as for `change_installation`."""
    installation = fresh_installation(installation)
    require_personal_keys(installation, actor)
    store_values(installation, values, revision, actor, masked=masked, shown_url=server_url)
    is_complete = len(installation.values_seen_by(actor)) == len(installation.server.definition.secrets)
    refresh_health([installation], force_check=bool(values) and is_complete, member_id=actor.pk)
    return fresh_installation(installation)


def require_personal_keys(installation: Installation, actor: User) -> None:
    require(actor, Action.CONNECT_OWN_ACCOUNT, installation.workspace_id)
    if installation.has_personal_keys:
        return
    if installation.server.definition.secrets:
        why = f"its accounts are not personal, and {installation.managed_by} enters the values that everyone shares"
    else:
        why = "its server takes no header secret or hosted secret"
    raise Conflict(f"{installation} takes no values of your own: {why}.")


def key_holders(installation: Installation, viewer: User) -> list[KeyHolder]:
    """The viewer, if they have entered a value. For a maintainer, everyone who has, by name."""
    rows = installation.values.exclude(member=None).defer("sealed").select_related("member")
    if not Permissions.of(viewer).may(Action.MANAGE_INSTALLATIONS, installation.workspace_id):
        rows = rows.filter(member=viewer)
    by_member = groupby(rows.order_by("member__username", "key"), key=lambda row: row.member)
    return [
        KeyHolder(member, [each.key for each in values], max(each.set_at for each in values))
        for member, group in by_member
        if member and (values := list(group))
    ]


def holder_named(installation: Installation, name: str, viewer: User) -> User:
    """Refuses alike whether or not another member has values, so that only a maintainer learns who has."""
    if name != viewer.username:
        require(viewer, Action.MANAGE_INSTALLATIONS, installation.workspace_id)
    found = User.objects.filter(username=name, personal_values__installation=installation).first()
    if found is None:
        raise NotFound(f"Nobody of that name has values of their own at {installation}.")
    return found


@change()
def remove_member_values(installation: Installation, member: User, *, actor: User) -> None:
    installation = fresh_installation(installation)
    _require_may_remove(installation, member, actor)
    forget_values(installation, only=member, actor=actor)
    refresh_health([installation])


def destroyed_by_removing(installation: Installation, member: User, *, actor: User) -> list[DestroyedItem]:
    installation = fresh_installation(installation)
    _require_may_remove(installation, member, actor)
    return destroyed_with_values(installation, member=member)


def _require_may_remove(installation: Installation, member: User, actor: User) -> None:
    right = Action.CONNECT_OWN_ACCOUNT if member == actor else Action.MANAGE_INSTALLATIONS
    require(actor, right, installation.workspace_id)
