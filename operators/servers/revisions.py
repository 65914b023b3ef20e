"""Admin for the Revisions of MCP servers, which are read-only."""

from __future__ import annotations

import json

from django.contrib import admin

from formats.hosted.origins import origin_label
from operators.common.base import HubAdmin
from operators.common.display import preformatted
from packages.models import Revision


@admin.register(Revision)
class RevisionAdmin(HubAdmin[Revision]):
    list_display = ["__str__", "number", "display_name", "runs_at", "made_by", "made_at"]
    list_filter = ["made_at", "server__source_kind"]
    search_fields = ["server__id", "display_name", "origin", "version", "commit"]
    fields = ["server", "number", "version", "git_ref", "commit", "made_by", "made_at", "kndl_json"]

    @admin.display(description="Origin", ordering="origin")
    def runs_at(self, revision: Revision) -> str:
        return origin_label(revision.origin)

    @admin.display(description="kndl.json")
    def kndl_json(self, revision: Revision) -> str:
        return preformatted(json.dumps(revision.manifest, indent=2, ensure_ascii=False))
