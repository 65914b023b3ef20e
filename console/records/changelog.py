"""The change log, Hub-wide and by Repo."""

from __future__ import annotations

from collections.abc import Collection

from django import forms
from django.core.paginator import Page
from django.db.models import Prefetch
from django.http import HttpResponse
from django.urls import path

from changelog.log import entries
from changelog.models import Entry, RepoEntry
from console.common.forms import literal
from console.common.pages import PAGE_SIZE, Request, matching, page, paged, searched, view
from formats.refusal import Refusal
from workspaces.access import Standing
from workspaces.repos import repo_name

# A change to a global Installation is in every Repo's log.
REPOS_NAMED = 3


class LogFilter(forms.Form):
    q = forms.CharField(label="Words", required=False)
    repo = literal("Repo", placeholder="owner/name", required=False)

    def clean_repo(self) -> str:
        """Any name, not only a present Repo's: a log outlives its Repo."""
        try:
            return repo_name(self.cleaned_data["repo"]) if self.cleaned_data["repo"] else ""
        except Refusal as refusal:
            raise forms.ValidationError(refusal.problems) from None


@view("GET")
def changelog(request: Request) -> HttpResponse:
    form, found = LogFilter(request.GET), None
    if form.is_valid():
        workspace_ids = Standing.of(request.user).workspace_ids()
        found = log_page(request, workspace_ids, form.cleaned_data["repo"], search=searched(request))
    return page(request, "changelog", form=form, entries=found, named=REPOS_NAMED)


def log_page(
    request: Request, workspace_ids: Collection[int] | None, repo: str, *, search: str = "", size: int = PAGE_SIZE
) -> Page[Entry]:
    """Without a `repo`, each entry has `some_repos`: one more than a page names, from these Workspaces only."""
    found = matching(entries(workspace_ids, repo), search, "text", "actor")
    if not repo:
        theirs = RepoEntry.objects.order_by("repo")
        if workspace_ids is not None:
            theirs = theirs.filter(workspace_id__in=workspace_ids)
        found = found.prefetch_related(Prefetch("repos", theirs[: REPOS_NAMED + 1], to_attr="some_repos"))
    return paged(request, found, size=size, parameter="log")


urlpatterns = [path("changelog/", changelog, name="changelog")]
