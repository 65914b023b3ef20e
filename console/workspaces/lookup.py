"""Finds the Workspace that a page's URL names."""

from __future__ import annotations

from console.common.pages import Request, row_or_404
from workspaces.models import Workspace
from workspaces.teams.workspaces import visible_workspaces


def workspace_with_id(request: Request, pk: int) -> Workspace:
    return row_or_404(visible_workspaces(request.user), "Workspace", pk=pk)
