"""The notices that a Repo's stricter override can be sidestepped."""

from __future__ import annotations

from typing import Any

from django import template

from installations.models import Installation
from installations.users.sidesteps import sidesteps_of, sidesteps_on
from workspaces.models import Repo
from workspaces.permissions import Action, Permissions

register = template.Library()
_MOST_SHOWN = 10


@register.inclusion_tag("console/parts/sidesteps.html", takes_context=True)
def sidesteps(context: template.Context, subject: Installation | Repo) -> dict[str, Any]:
    found = sidesteps_on(subject) if isinstance(subject, Repo) else sidesteps_of(subject)
    found.sort(key=lambda each: not each.wider.is_for_everyone)
    permissions = Permissions.of(context["request"].user)
    return {
        "rows": [
            (each, permissions.may(Action.MANAGE_INSTALLATIONS, each.wider.workspace_id))
            for each in found[:_MOST_SHOWN]
        ],
        "more": max(0, len(found) - _MOST_SHOWN),
        "is_open": any(each.wider.is_for_everyone for each in found),
    }
