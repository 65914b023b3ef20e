"""The way from an empty Hub to its first tool call."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import timedelta

from django.urls import reverse
from django.utils import timezone

from gateway.models import Call
from installations.models import Installation
from installations.scopes import visible_installations
from packages.catalogue import visible_servers
from packages.models import Server
from policy.models import Endpoint
from sessions.lifecycle import visible_sessions
from sessions.models import Session
from workspaces.access import Action, Standing

# Call records expire, so their absence says nothing of a Hub that has had Sessions for this long.
NEW_FOR = timedelta(days=1)


@dataclass(frozen=True)
class Step:
    title: str
    text: str
    done: bool
    action: str
    # Empty if the step is not this person's to take.
    url: str


def first_steps(standing: Standing) -> list[Step]:
    """Empty once the Hub has done its job."""
    if Session.objects.filter(started_at__lt=timezone.now() - NEW_FOR).exists():
        return []
    has_called = Call.objects.filter(method="tools/call", outcome="ok").exists()
    if has_called and Session.objects.filter(ended_at=None).exists():
        return []
    installation = visible_installations(standing.user).first()
    servers = visible_servers(standing.user)
    approved = servers.filter(current__origin__in=Endpoint.objects.values("origin")).first()
    server = approved or servers.first()
    session = visible_sessions(standing.user).filter(member=standing.user, ended_at=None).first()
    may_install = standing.workspace_ids(Action.MANAGE_INSTALLATIONS) != []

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
            approved is not None,
            "Approve",
            link("approve_server", server, standing.may(Action.MANAGE_POLICY)),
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
            has_called,
            "Try a tool",
            link("try", installation),
        ),
        Step(
            "Start a Session for your agent",
            "It gives one agent a token, and the configuration to paste into it.",
            session is not None,
            "Start a Session",
            reverse("console:start_session"),
        ),
    ]
