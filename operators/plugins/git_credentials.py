"""Admin for the git credentials with which the Hub reads private marketplaces."""

from __future__ import annotations

from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from core.confirmations import DestroyedItem
from formats.refusal import Refusal
from operators.common.base import HubAdmin
from operators.common.display import lines
from operators.common.forms import LinesField, ServiceForm, WriteOnlyField
from plugins import deletion_previews
from plugins.git.credentials import delete_git_credential, git_credentials, save_git_credential
from plugins.models import GitCredential
from workspaces.models import User, Workspace
from workspaces.teams.workspaces import workspace_named


class GitCredentialForm(ServiceForm):
    field_groups = (("prefix", "token", "username", "app_id", "private_key", "api_url"),)
    unordered_lists = ("granted",)

    token = WriteOnlyField("One that can read the repos. Empty keeps the stored one.")
    private_key = WriteOnlyField("The App's .pem file. Empty keeps the stored one.", pem=True)
    granted = LinesField(
        "One Workspace a line. For a GitHub App, follow it with the repos that its confined Sessions may write to, "
        "such as: platform your-org/web your-org/api-*",
        label="Workspaces",
    )

    class Meta:
        help_texts = {
            "prefix": "Such as https://github.com/your-org. The credential is sent only to repos under this.",
            "username": "For a host that wants a particular one with the token.",
            "api_url": "By default, that of the prefix's host.",
        }

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.initial["granted"] = _grant_lines(self.row) if self.row else []
        if self.row:
            self.initial["token"] = self.initial["private_key"] = str(self.row.set_at)


@admin.register(GitCredential)
class GitCredentialAdmin(HubAdmin[GitCredential]):
    form = GitCredentialForm
    fieldsets = [
        (None, {"fields": ["prefix", "granted"]}),
        ("Either a token", {"fields": ["token", "username"]}),
        ("Or a GitHub App", {"fields": ["app_id", "private_key", "api_url"]}),
    ]
    list_display = ["prefix", "app_id", "workspaces", "set_at"]
    list_filter = ["grants__workspace"]
    search_fields = ["prefix", "app_id"]
    delete_warning = "Plugins under its prefix stay in use, but the Hub can read no new version of a private one."

    def get_queryset(self, request: HttpRequest) -> QuerySet[GitCredential]:
        return git_credentials()

    def workspaces(self, credential: GitCredential) -> str:
        return lines(_grant_lines(credential))

    def create(self, values: dict[str, Any], actor: User) -> GitCredential:
        return self.update(None, values, actor)

    def update(self, credential: GitCredential | None, changes: dict[str, Any], actor: User) -> GitCredential:
        if "granted" in changes:
            changes["grants"] = _grants(changes.pop("granted"), actor)
        return save_git_credential(credential, **changes, actor=actor)

    def destroyed(self, credential: GitCredential) -> list[DestroyedItem]:
        return deletion_previews.destroyed_with_git_credential(credential)

    def destroy(self, credential: GitCredential, actor: User) -> None:
        delete_git_credential(credential, actor=actor)


def _grant_lines(credential: GitCredential) -> list[str]:
    return sorted(" ".join([grant.workspace.name, *grant.session_repos]) for grant in credential.grants.all())


def _grants(typed: list[str], actor: User) -> dict[Workspace, list[str]]:
    grants: dict[Workspace, list[str]] = {}
    for name, *repos in filter(None, (line.replace(",", " ").split() for line in typed)):
        try:
            grants.setdefault(workspace_named(name, viewer=actor), []).extend(repos)
        except Refusal as refusal:
            raise Refusal(*refusal.problems, field="granted") from None
    return grants
