"""Finds the Installation that a page's URL names."""

from __future__ import annotations

from console.common.pages import Request, row_or_404
from installations.models import Installation
from installations.scoping.visibility import visible_installations
from workspaces.permissions import Action, require


def visible_installation(request: Request, pk: int) -> Installation:
    return row_or_404(visible_installations(request.user), "Installation", pk=pk)


def managed_installation(request: Request, pk: int) -> Installation:
    installation = visible_installation(request, pk)
    require(request.user, Action.MANAGE_INSTALLATIONS, installation.workspace_id)
    return installation
