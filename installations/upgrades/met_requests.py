"""Ends the requests for an Upgrade or an edit that a server's new Revision has met."""

from __future__ import annotations

from packages import draft_lifecycle
from packages.catalogue import definition_to_apply
from packages.drafts import requests_for
from packages.models import Draft, Revision, Server, SourceKind


def end_met_requests(server: Server, before: Revision, actor: object) -> None:
    """One step of the change that replaced the Revision `before`."""
    met = [draft for draft in requests_for(server).select_related("base", "reader") if _is_met(draft, server, before)]
    is_edit = server.source_kind == SourceKind.HUB and before.version == server.revision.version
    how = "made the same edit" if is_edit else f"upgraded {server} to {server.revision.pin}"
    draft_lifecycle.end_as_met(met, how, actor=actor)


def _is_met(draft: Draft, server: Server, before: Revision) -> bool:
    now = server.revision
    if draft.manifest is None or definition_to_apply(draft, server) != now.definition:
        return False
    # A Hub-only server's version, if it has one, is part of its definition.
    if server.source_kind == SourceKind.HUB:
        return True
    if draft.version != now.version:
        return False
    if draft.version != before.version:
        return True
    # The request was not for a new version, so it was for this commit, ref or icon.
    asked = draft.commit, draft.git_ref, draft.package().icon_file
    return asked == (now.commit, now.git_ref, now.package().icon_file)
