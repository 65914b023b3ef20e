"""Beginning a Draft: to add a server, to upgrade one, or to edit a Hub-only one."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import path, reverse
from django.views.decorators.debug import sensitive_post_parameters

from console.common.pages import Request, errors_on, page, view
from console.servers.definition_form import DefinitionForm
from console.servers.source_forms import ArchiveForm, FolderForm, GitForm, PasteForm, SourceForm
from formats.refusal import NotFound
from installations.upgrades.previews import may_change_server
from packages.catalogue import refuse_if_of_a_plugin, server_with_id
from packages.drafts import live_drafts
from packages.models import Draft, SourceKind


@dataclass(frozen=True)
class Way:
    slug: str
    label: str
    form: type[SourceForm]
    source_kind: str


WAYS = [
    Way("git", "Git repo", GitForm, SourceKind.GIT),
    Way("archive", "Archive", ArchiveForm, SourceKind.UPLOAD),
    Way("folder", "Folder", FolderForm, SourceKind.UPLOAD),
    Way("form", "Hub-only", DefinitionForm, SourceKind.HUB),
    Way("paste", "Paste JSON", PasteForm, ""),
]


@sensitive_post_parameters("snippet", "url", "icon")
@view("GET", "POST")
def begin(request: Request, server_id: str | None = None) -> HttpResponse:
    server = server_with_id(server_id, viewer=request.user) if server_id else None
    if server:
        refuse_if_of_a_plugin(server)
    ways = [way for way in WAYS if server is None or way.source_kind == server.source_kind]
    way = next((way for way in ways if way.slug == request.GET.get("from", ways[0].slug)), None)
    if way is None:
        raise NotFound("An Upgrade comes only from the server's own source." if server else "There is no such source.")
    data = (request.POST, request.FILES) if request.method == "POST" else ()
    earlier = _earlier(request)
    form = way.form(*data, server=server, earlier=earlier)
    if form.is_valid():
        with errors_on(form):
            if made := form.read(request.user):
                if earlier:
                    earlier.delete()
                if form.notes:
                    messages.info(request, "\n".join(form.notes))
                return redirect("console:draft", made[0].pk) if len(made) == 1 else redirect("console:drafts")
    only_asks = server is not None and not may_change_server(request.user, server)
    return page(request, "servers/add", server=server, ways=ways, way=way, form=form, only_asks=only_asks)


def again(draft: Draft) -> str:
    """The address of the form that made the Draft, filled in as it was."""
    way = next(way for way in WAYS if way.source_kind == draft.source_kind)
    form = reverse("console:upgrade", args=[draft.meant_for]) if draft.meant_for else reverse("console:add")
    return f"{form}?from={way.slug}&draft={draft.pk}"


def _earlier(request: Request) -> Draft | None:
    with suppress(ValueError):
        return (
            live_drafts().filter(pk=UUID(request.GET.get("draft", "")), reader=request.user, requested_at=None).first()
        )
    return None


urlpatterns = [
    path("mcp/add/", begin, name="add"),
    path("mcp/servers/<server_id:server_id>/upgrade/", begin, name="upgrade"),
]
