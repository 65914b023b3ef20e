"""Setups: one person's way from choosing a server to its first list of tools."""

from __future__ import annotations

import uuid
from collections.abc import Sequence
from enum import StrEnum

from django.db import models
from django.utils import timezone

from installations.models.installations import Installation
from packages.models import Server
from workspaces.models import User, Workspace

_REPOS_NAMED = 5


class SetupState(StrEnum):
    REQUESTED = "requested"
    INSTALLED = "installed"
    # An Installation that was made or changed for another reason serves all that was asked for.
    MET = "met"
    DECLINED = "declined"
    WITHDRAWN = "withdrawn"
    # The states below are never stored: they follow from the time, and from what has been deleted.
    EXPIRED = "expired"
    # Whoever asked has left the Workspace, or has been deactivated.
    DROPPED = "dropped"
    REMOVED = "removed"
    SERVER_DELETED = "server_deleted"


class Setup(models.Model):
    """The choices that someone made to get a server working, and what became of them."""

    # The id of the Draft that added the server, if the Setup began there, so that the Draft's address leads here.
    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    server = models.ForeignKey(Server, models.SET_NULL, null=True, related_name="setups")
    started_by = models.ForeignKey(User, models.CASCADE, related_name="setups")
    started_at = models.DateTimeField(default=timezone.now, db_index=True)
    # Whether it needed a maintainer or an operator other than the person who started it.
    is_request = models.BooleanField()
    note = models.TextField(blank=True)
    # When a request to install lapses.
    expires_at = models.DateTimeField()

    # The choices. Repos are names, because a member may name one that the Hub does not have yet.
    name = models.CharField(max_length=80)
    qualifier = models.CharField(max_length=64, blank=True)
    scope = models.CharField(max_length=10, choices=Installation.Scope)
    workspace = models.ForeignKey(Workspace, models.CASCADE, null=True, blank=True, related_name="setups")
    repos = models.JSONField(default=list, blank=True)
    accounts = models.CharField(max_length=10, choices=Installation.Accounts, default=Installation.Accounts.SHARED)
    headers = models.JSONField(default=dict, blank=True)
    # The name of a preset of rules. Empty if none was chosen.
    preset = models.CharField(max_length=20, blank=True)

    stored_state = models.CharField(max_length=10, default=SetupState.REQUESTED.value, editable=False)
    installation = models.ForeignKey(Installation, models.SET_NULL, null=True, blank=True, related_name="setups")
    decided_by = models.CharField(max_length=150, blank=True)
    decided_at = models.DateTimeField(null=True, blank=True)
    reason = models.TextField(blank=True)

    class Meta:
        ordering = ["-started_at", "id"]

    def __str__(self) -> str:
        return self.name

    @property
    def state(self) -> SetupState:
        state = SetupState(self.stored_state)
        if state in (SetupState.DECLINED, SetupState.WITHDRAWN):
            return state
        if self.server_id is None:
            return SetupState.SERVER_DELETED
        if state == SetupState.REQUESTED:
            return state if self.expires_at > timezone.now() else SetupState.EXPIRED
        return state if self.installation_id else SetupState.REMOVED

    @property
    def place(self) -> str:
        return describe_place(self.scope, self.workspace, self.repos)


def describe_place(scope: str, workspace: Workspace | None, repos: Sequence[str]) -> str:
    """Words that follow "on"."""
    if scope != Installation.Scope.REPOS:
        return f"all of {workspace}" if workspace else "every Workspace"
    more = f" and {len(repos) - _REPOS_NAMED} more" if len(repos) > _REPOS_NAMED else ""
    return f"{', '.join(repos[:_REPOS_NAMED])}{more}" or "no Repo"
