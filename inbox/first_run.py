"""How far a new Hub has come on the way to its first tool call."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import timedelta

from django.utils import timezone

from gateway.models import Call
from installations.models import Installation
from installations.scoping.visibility import visible_installations
from packages.catalogue import visible_servers
from packages.models import Server
from policy.models import Endpoint
from sessions.lifecycle import visible_sessions
from sessions.models import Session
from workspaces.models import User

# Call records expire, so their absence says nothing about a Hub that has had Sessions for this long.
NEW_FOR = timedelta(days=1)


@dataclass(frozen=True)
class FirstRun:
    # The server and the Installation to go on with, of those that the person may see.
    server: Server | None
    is_approved: bool
    installation: Installation | None
    has_called: bool
    has_own_session: bool


def first_run(user: User) -> FirstRun | None:
    """None once a tool has been called and a Session runs, or the Hub is no longer new."""
    if Session.objects.filter(started_at__lt=timezone.now() - NEW_FOR).exists():
        return None
    has_called = Call.objects.filter(method="tools/call", outcome="ok").exists()
    if has_called and Session.objects.filter(ended_at=None).exists():
        return None
    servers = visible_servers(user)
    approved = servers.filter(current__origin__in=Endpoint.objects.values("origin")).first()
    return FirstRun(
        server=approved or servers.first(),
        is_approved=approved is not None,
        installation=visible_installations(user).first(),
        has_called=has_called,
        has_own_session=visible_sessions(user).filter(member=user, ended_at=None).exists(),
    )
