"""The plugins of someone's Workspaces, and the form that opens a marketplace."""

from __future__ import annotations

from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import path

from console.common.pages import Request, errors_on, filter_by_words, page, requested_page, search_text, view
from console.plugins.forms import MarketplaceForm
from plugins.drafts import begin_plugin_draft
from plugins.marketplaces import marketplaces_in_use
from plugins.workspace_plugins import visible_plugins

MARKETPLACES_SHOWN = 8


@view("GET")
def overview(request: Request) -> HttpResponse:
    search = search_text(request)
    found = filter_by_words(visible_plugins(request.user), search, "name", "clone_url", "workspace__name")
    listed = requested_page(request, found.order_by("name", "pk"), parameter="plugins")
    return page(request, "plugins/overview", search=search, plugins=listed)


@view("GET", "POST")
def browse(request: Request) -> HttpResponse:
    form = MarketplaceForm(request)
    if form.is_valid():
        with errors_on(form):
            typed = form.cleaned_data
            draft = begin_plugin_draft(typed["workspace"], typed["url"], typed["ref"], actor=request.user)
            return redirect("console:plugin_draft", draft.pk)
    known = requested_page(request, marketplaces_in_use(request.user), size=MARKETPLACES_SHOWN)
    return page(request, "plugins/browse", form=form, known=known)


urlpatterns = [path("plugins/", overview, name="plugins"), path("plugins/browse/", browse, name="browse_plugins")]
