"""The Workspaces and limits of a hosted server, which all its builds share, so that no change of build sheds them."""

from __future__ import annotations

from typing import Any

from packages.models import Server
from policy.editing.fields import TIGHTENING_FIELDS
from policy.endpoints.lookups import build_endpoints
from policy.models import Endpoint
from workspaces.models import Workspace


def restrictions_of(endpoint: Endpoint) -> dict[str, Any]:
    """As changes that would give another Endpoint the same."""
    workspaces = None if endpoint.all_workspaces else list(endpoint.workspaces.order_by("name"))
    return {"workspaces": workspaces} | {name: getattr(endpoint, name) for name in TIGHTENING_FIELDS}


def restrictions_for_new_build(server_id: str) -> dict[str, Any]:
    """As changes to a new Endpoint. Empty unless an operator has restricted the server."""
    if builds := build_endpoints(server_id):
        found = restrictions_of(builds[0])
    else:
        found = Server.objects.filter(pk=server_id).values_list("last_restrictions", flat=True).first() or {}
        if found.get("workspaces") is not None:
            found["workspaces"] = list(Workspace.objects.filter(pk__in=found["workspaces"]).order_by("name"))
    unrestricted = restrictions_of(Endpoint())
    return {name: found[name] for name, default in unrestricted.items() if found.get(name, default) != default}


def remember_restrictions(endpoint: Endpoint) -> None:
    """One step of withdrawing a build, which may be the server's only one."""
    kept = restrictions_of(endpoint)
    kept["workspaces"] = kept["workspaces"] and [each.pk for each in kept["workspaces"]]
    Server.objects.filter(pk=endpoint.server_id).update(last_restrictions=kept)
