"""What removing an Installation or deleting a server destroys, for the pages that ask first."""

from __future__ import annotations

from django.db.models import Count, QuerySet

from core.text import counted
from installations.models import Installation
from packages.models import Server

_HELD = {"values": "value", "connections": "connected account", "oauthclients": "OAuth client", "tool_pins": "tool pin"}


def of_installation(installation: Installation) -> list[str]:
    return _held(Installation.objects.filter(pk=installation.pk)).get(installation.pk, [])


def of_installations(installations: QuerySet[Installation]) -> list[str]:
    held, losses = _held(installations), []
    for each in installations.select_related("workspace"):
        place = f"in {each.workspace}" if each.workspace else "global"
        holding = f", with {', '.join(held[each.pk])}" if each.pk in held else ""
        losses.append(f"The Installation {each} ({place}){holding}")
    return losses


def of_server(server: Server) -> list[str]:
    """For an operator: it names Installations in every Workspace."""
    return [f"Its {counted(server.revisions.count(), 'Revision')}", *of_installations(server.installations.all())]


def _held(installations: QuerySet[Installation]) -> dict[int, list[str]]:
    held: dict[int, list[str]] = {}
    # Counted apart: one query would multiply them.
    for related, noun in _HELD.items():
        for pk, count in installations.annotate(count=Count(related)).filter(count__gt=0).values_list("pk", "count"):
            held.setdefault(pk, []).append(counted(count, noun))
    return held
