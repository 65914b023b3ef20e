"""Admin for the Revisions of MCP servers, which are read-only."""

from __future__ import annotations

import json
from typing import Any

from django.contrib import admin
from django.http import HttpRequest

from formats.hosted.origins import origin_label, server_and_digest
from formats.hosted.reader import hosted_data
from operators.common.base import HubAdmin
from operators.common.display import preformatted
from packages.hosted.locks import lock_of
from packages.models import Revision


@admin.register(Revision)
class RevisionAdmin(HubAdmin[Revision]):
    list_display = ["__str__", "number", "display_name", "runs_at", "made_by", "made_at"]
    list_filter = ["made_at", "server__source_kind"]
    search_fields = ["server__id", "display_name", "origin", "version", "commit"]
    fields = ["server", "number", "version", "git_ref", "commit", "made_by", "made_at", "kndl_json"]

    def get_fields(self, request: HttpRequest, obj: Revision | None = None) -> Any:
        if obj and obj.definition.program:
            return ["server", "number", "version", "made_by", "made_at", "digest", "hosted", "dependencies"]
        return super().get_fields(request, obj)

    def digest(self, revision: Revision) -> str:
        return server_and_digest(revision.origin)[1]

    @admin.display(description="What it runs")
    def hosted(self, revision: Revision) -> str:
        return preformatted(json.dumps(hosted_data(revision.definition), indent=2, ensure_ascii=False))

    def dependencies(self, revision: Revision) -> str:
        assert revision.definition.program
        tree = lock_of(revision.definition.program).packages
        return preformatted("\n".join(f"{each.name} {each.version} {' '.join(each.hashes)}" for each in tree))

    @admin.display(description="Origin", ordering="origin")
    def runs_at(self, revision: Revision) -> str:
        return origin_label(revision.origin)

    @admin.display(description="kndl.json")
    def kndl_json(self, revision: Revision) -> str:
        return preformatted(json.dumps(revision.manifest, indent=2, ensure_ascii=False))
