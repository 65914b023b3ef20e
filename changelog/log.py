"""Writing and reading the change log."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import Protocol

from django.db import connection
from django.db.models import Q, QuerySet

from changelog.models import Entry, RepoEntry

# Actors that are no person.
THE_HUB = "the Hub"
THE_COMMAND_LINE = "hubctl manage"


class Named(Protocol):
    @property
    def pk(self) -> int: ...
    @property
    def name(self) -> str: ...


class InWorkspace(Named, Protocol):
    @property
    def workspace_id(self) -> int: ...


def record(
    text: str,
    *,
    actor: object = THE_HUB,
    workspace: Named | None = None,
    repos: Iterable[InWorkspace] = (),
    for_everyone: bool = False,
) -> None:
    """The text reads on from the actor's name: "installed Linear"."""
    assert connection.in_atomic_block, "an entry commits together with its change"
    entry = Entry.objects.create(
        text=text,
        actor=str(actor),
        for_everyone=for_everyone,
        workspace_id=workspace.pk if workspace else None,
        workspace=workspace.name if workspace else "",
    )
    RepoEntry.objects.bulk_create(
        RepoEntry(entry=entry, repo=repo.name.lower(), workspace_id=repo.workspace_id) for repo in repos
    )


def entries(workspace_ids: Collection[int] | None, repo: str = "") -> QuerySet[Entry]:
    """What a member of these Workspaces may read, newest first. None is an operator."""
    if repo:
        in_repo = RepoEntry.objects.filter(repo=repo.lower())
        if workspace_ids is not None:
            in_repo = in_repo.filter(workspace_id__in=workspace_ids)
        return Entry.objects.filter(pk__in=in_repo.values("entry"))
    if workspace_ids is None:
        return Entry.objects.all()
    return Entry.objects.filter(Q(for_everyone=True) | Q(workspace_id__in=workspace_ids))
