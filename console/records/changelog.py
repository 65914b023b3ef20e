"""The page that lists and searches the change log."""

from __future__ import annotations

from django import forms
from django.http import HttpResponse
from django.urls import path

from console.common.forms import literal
from console.common.pages import Request, errors_on, filter_by_words, page, requested_page, search_text, view
from workspaces.teams.log_access import visible_entries, with_some_repos

# A change to a global Installation is in every Repo's log.
REPOS_NAMED = 3


class LogFilter(forms.Form):
    q = forms.CharField(label="Words", required=False)
    repo = literal("Repo", placeholder="owner/name", required=False)


@view("GET")
def changelog(request: Request) -> HttpResponse:
    form, found = LogFilter(request.GET), None
    if form.is_valid():
        repo = form.cleaned_data["repo"]
        with errors_on(form):
            entries = filter_by_words(visible_entries(request.user, repo), search_text(request), "text", "actor")
            if not repo:
                entries = with_some_repos(entries, REPOS_NAMED + 1, viewer=request.user)
            found = requested_page(request, entries, parameter="log")
    return page(request, "changelog", form=form, entries=found, named=REPOS_NAMED)


urlpatterns = [path("changelog/", changelog, name="changelog")]
