"""Fetches an MCP server's icon, and stores it if the Revision is still the current one."""

from __future__ import annotations

import hashlib

from core.changes import change
from core.jobs import enqueue
from core.outbound import default_egress
from formats.refusal import Refusal
from packages.catalogue import servers
from packages.icons.discovery import find_icon
from packages.models import Icon, Server


def queue_icon_fetch(server: Server) -> None:
    if server.definition.program:
        raise Refusal("It is a hosted server, which has no website to take an icon from.")
    enqueue("packages.fetch_icon", revision_id=server.revision.pk)


def fetch_and_store_icon(revision_id: int) -> None:
    still_current = servers().filter(current=revision_id)
    if (server := still_current.first()) is None:
        return
    image = find_icon(server.definition, server.revision.package().icon_file, default_egress())
    with change():
        if not still_current.update(icon_sha256=hashlib.sha256(image.content).hexdigest() if image else ""):
            return
        Icon.objects.filter(server=server).delete()
        if image:
            Icon.objects.create(server=server, content=image.content, content_type=image.content_type)
