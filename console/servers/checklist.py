"""The checklist on the MCP page, which leads from an empty Hub to its first tool call."""

from __future__ import annotations

from dataclasses import dataclass

from django.urls import reverse

from inbox.first_run import first_run
from installations.models import Installation
from packages.models import Server
from workspaces.permissions import Action, Permissions


@dataclass(frozen=True)
class Step:
    title: str
    text: str
    done: bool
    action: str
    # Empty if the step is not this person's to take.
    url: str


def first_steps(permissions: Permissions) -> list[Step]:
    """Empty once the first run is over."""
    if (progress := first_run(permissions.user)) is None:
        return []
    server, installation = progress.server, progress.installation
    may_install = permissions.may_anywhere(Action.MANAGE_INSTALLATIONS)

    def link(name: str, subject: Server | Installation | None, allowed: bool = True) -> str:
        return reverse(f"console:{name}", args=[subject.pk]) if subject and allowed else ""

    return [
        Step(
            "Add an MCP server",
            "From a git repo, an upload, a form, or the mcp.json that you already have.",
            server is not None,
            "Add a server",
            reverse("console:add"),
        ),
        Step(
            "Approve its Endpoint",
            "The Gateway sends nothing to an origin until an operator has approved it.",
            progress.is_approved,
            "Approve",
            link("approve_server", server, permissions.may(Action.MANAGE_POLICY)),
        ),
        Step(
            "Install it on a Repo",
            "A maintainer enters its credentials once. The Hub holds them, and no agent sees them.",
            installation is not None,
            "Install",
            link("install", server, may_install),
        ),
        Step(
            "Try a tool",
            "From the browser, through the Gateway, just as an agent would call it.",
            progress.has_called,
            "Try a tool",
            link("try", installation),
        ),
        Step(
            "Start a Session for your agent",
            "It gives one agent a token, and the configuration to paste into it.",
            progress.has_own_session,
            "Start a Session",
            reverse("console:start_session"),
        ),
    ]
