"""Finds the local server that waits for a hosted one, so that the forms which install that can say so."""

from __future__ import annotations

from dataclasses import dataclass

from django.db.models import Q

from packages.models import Server
from plugins.hosting.local_servers import replacement_advice
from plugins.models import Hosting, Plugin


@dataclass(frozen=True)
class Awaited:
    plugin: Plugin
    local_name: str
    hosting: Hosting

    @property
    def advice(self) -> list[str]:
        given = self.plugin.workspace.secrets.filter(name__in=self.hosting.variables, was_given=True)
        return [replacement_advice(name) for name in given.values_list("name", flat=True)]


def awaited_by(server: Server, where: Q) -> list[Awaited]:
    """`where` picks the plugins. The server may be one that a Draft would add. The latest hosting comes first."""
    if server.definition.program is None:
        return []
    plugins = Plugin.objects.filter(where).exclude(stored_hostings={}).select_related("workspace")
    found = (Awaited(each, name, hosting) for each in plugins for name, hosting in each.hostings.items())
    return sorted(
        (each for each in found if each.hosting.is_meant_for(server)), key=lambda each: -each.hosting.started_at
    )
