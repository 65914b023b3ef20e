"""Reads the OAuth override that an operator has set for an MCP server."""

from __future__ import annotations

from installations.models import OAuthOverride
from packages.models import Server


def stored_override(server: Server) -> OAuthOverride:
    """For a server that has none, an unsaved override that changes nothing."""
    return OAuthOverride.objects.filter(server=server).first() or OAuthOverride(origin=server.revision.origin)
