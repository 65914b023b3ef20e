"""What removing an Installation or deleting a server destroys, for the pages that ask first."""

from __future__ import annotations

from core.text import counted
from installations.models import Installation
from packages.models import Server


def of_installation(installation: Installation) -> list[str]:
    counts = {
        "value": installation.values.count(),
        "connected account": installation.connections.count(),
        "OAuth client": installation.oauthclients.count(),
        "tool pin": installation.tool_pins.count(),
    }
    return [counted(count, noun) for noun, count in counts.items() if count]


def of_server(server: Server) -> list[str]:
    """For an operator: it names Installations in every Workspace."""
    losses = [f"Its {counted(server.revisions.count(), 'Revision')}"]
    for installation in server.installations.select_related("workspace"):
        held = ", ".join(of_installation(installation))
        place = f"in {installation.workspace}" if installation.workspace else "global"
        losses.append(f"The Installation {installation} ({place}){f', with {held}' if held else ''}")
    return losses
