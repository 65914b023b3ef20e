"""Changing a tier."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from changelog.log import record
from core.changes import change, expire
from policy import validators
from policy.change_descriptions import assign
from policy.models import OnDrift, Tier
from policy.patterns import clean_release
from workspaces.access import Action, require
from workspaces.models import User

_CLEANERS: dict[str, validators.Cleaner] = {
    "release": clean_release,
    "private_addresses": validators.flag,
    "global_installations": validators.flag,
    "on_drift": validators.one_of(*OnDrift.values),
    **dict.fromkeys(validators.LIMIT_CEILINGS, validators.limit),
}


@change()
def save_tier(tier: Tier, changes: Mapping[str, Any], *, actor: User) -> None:
    """Pages, admin and API go through installations.policy_changes, which also looks at the Installations again."""
    require(actor, Action.MANAGE_POLICY)
    tier.refresh_from_db()
    if said := assign(tier, changes, _CLEANERS):
        tier.save()
        record(f"changed the {tier} tier: {'; '.join(said)}", actor=actor)
        expire()
