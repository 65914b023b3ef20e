"""The page that starts a Draft: to add a server, to upgrade one, or to edit a Hub-only one."""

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
from console.servers.hosted_form import HostedForm
from console.servers.registry import choose, search_context
from console.servers.source_forms import ArchiveForm, EntryForm, FolderForm, GitForm, SourceForm
from formats.refusal import NotFound
from installations.upgrades.previews import may_change_server
from packages.catalogue import refuse_plugin_server, server_with_id
from packages.drafts import live_drafts, replace_draft
from packages.models import Draft, SourceKind


@dataclass(frozen=True)
class SourceTab:
    slug: str
    label: str
    form: type[SourceForm]
    source_kind: str


TABS = [
    SourceTab("paste", "URL or snippet", EntryForm, ""),
    SourceTab("hosted", "npm or PyPI", HostedForm, SourceKind.HUB),
    SourceTab("git", "Git repo", GitForm, SourceKind.GIT),
    SourceTab("archive", "Archive", ArchiveForm, SourceKind.UPLOAD),
    SourceTab("folder", "Folder", FolderForm, SourceKind.UPLOAD),
    SourceTab("form", "Full form", DefinitionForm, SourceKind.HUB),
]


@sensitive_post_parameters()
@view("GET", "POST")
def start_draft(request: Request, server_id: str | None = None) -> HttpResponse:
    server = server_with_id(server_id, viewer=request.user) if server_id else None
    if server:
        refuse_plugin_server(server)
    tabs = [tab for tab in TABS if server is None or _serves(tab, server.source_kind, bool(server.definition.program))]
    tab = next((tab for tab in tabs if tab.slug == request.GET.get("from", tabs[0].slug)), None)
    if tab is None:
        raise NotFound("An Upgrade comes only from the server's own source." if server else "There is no such source.")
    data = (request.POST, request.FILES) if request.method == "POST" else ()
    earlier = _earlier_draft(request)
    form = tab.form(*data, server=server, earlier=earlier)
    if form.is_valid():
        with errors_on(form):
            if made := form.read(request.user):
                if earlier:
                    replace_draft(earlier, made)
                if form.notes and len(made) > 1:
                    messages.info(request, "\n".join(form.notes))
                return redirect("console:draft", made[0].pk) if len(made) == 1 else redirect("console:drafts")
    if form.search:
        return redirect(reverse("console:add", query={"q": form.search}))
    form.forget_keys()
    shown = search_context(request) if tab.form is EntryForm and not data and request.GET.get("q") else {}
    if shown:
        form.initial = {"entry": shown["search"]}
    only_asks = server is not None and not may_change_server(request.user, server)
    shown["verb"] = "Edit" if tab.source_kind == SourceKind.HUB else "Upgrade"
    if isinstance(form, HostedForm) and not data:
        shown["new_hosts"] = form.propose_hosts(request.GET.getlist("host"))
    return page(request, "servers/add", server=server, tabs=tabs, tab=tab, form=form, only_asks=only_asks, **shown)


def edit_again_url(draft: Draft) -> str:
    """The address of the form that made the Draft, filled in as it was. A probed server gets the full form."""
    slug = next(tab.slug for tab in TABS if _serves(tab, draft.source_kind, draft.is_hosted))
    if draft.entered_as == Draft.EnteredAs.FOLDER:
        slug = "folder"
    elif slug == "form" and draft.state == Draft.State.REFUSED:
        slug = "paste"
    form = reverse("console:upgrade", args=[draft.meant_for]) if draft.meant_for else reverse("console:add")
    return f"{form}?from={slug}&draft={draft.pk}"


def _serves(tab: SourceTab, source_kind: str, is_hosted: bool) -> bool:
    return tab.source_kind == source_kind and (tab.form is HostedForm) == is_hosted


def _earlier_draft(request: Request) -> Draft | None:
    with suppress(ValueError):
        return (
            live_drafts().filter(pk=UUID(request.GET.get("draft", "")), reader=request.user, requested_at=None).first()
        )
    return None


urlpatterns = [
    path("mcp/add/", start_draft, name="add"),
    path("mcp/add/registry/", choose, name="add_from_registry"),
    path("mcp/servers/<server_id:server_id>/upgrade/", start_draft, name="upgrade"),
]
