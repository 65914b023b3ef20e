"""Plugins and secrets are changed in the console. Git credentials are the operators', and are made here."""

from __future__ import annotations

from typing import Any

from django.contrib import admin
from django.contrib.admin.views.main import ChangeList
from django.db.models import QuerySet
from django.http import HttpRequest

from core.confirmations import Loss
from formats.refusal import Refusal
from operators.common.actions import for_each
from operators.common.base import HubAdmin
from operators.common.display import lines
from operators.common.forms import Lines, ServiceForm, WriteOnly
from operators.servers.servers import BaseDraftAdmin
from plugins import deletion_previews
from plugins.drafts import discard_plugin_draft
from plugins.git.credentials import delete_git_credential, git_credentials, save_git_credential
from plugins.health import Health, health_of
from plugins.models import GitCredential, Plugin, PluginDraft, PluginVersion
from plugins.secrets import delete_secret, masked_secrets, set_secret
from plugins.workspace_plugins import check_plugin, remove_plugin
from workspaces.members import workspace_named
from workspaces.models import Secret, User, Workspace
from workspaces.secrets.exposure import exposure_problem


@admin.register(Plugin)
class PluginAdmin(HubAdmin[Plugin]):
    list_display = ["name", "workspace", "state", "its_health", "current", "waiting", "follow", "read_at"]
    list_filter = ["workspace", "follow", ("waiting", admin.EmptyFieldListFilter)]
    list_select_related = ["workspace", "current", "waiting"]
    search_fields = ["name", "clone_url"]
    details = ("clone_url", "ref", "replace", "its_problems")
    actions = ["look_again"]
    delete_label = "Remove"
    delete_warning = deletion_previews.AFTER_PLUGIN

    def get_changelist_instance(self, request: HttpRequest) -> ChangeList:
        shown = super().get_changelist_instance(request)
        found = health_of(shown.result_list, request.user.pk)
        for plugin in shown.result_list:
            plugin.health = found[plugin.pk]
        return shown

    @admin.display(description="Health")
    def its_health(self, plugin: Plugin) -> str:
        return _health(plugin).condition.replace("_", " ")

    def its_problems(self, plugin: Plugin) -> str:
        health = _health(plugin)
        return lines([*health.problems, *(f"{each.name}: {text}" for each in health.servers for text in each.problems)])

    def losses(self, plugin: Plugin) -> list[Loss]:
        return deletion_previews.of_plugin(plugin)

    def destroy(self, plugin: Plugin, actor: User) -> None:
        remove_plugin(plugin, actor=actor)

    @for_each("Check for a new version", "Checking")
    def look_again(self, plugin: Plugin, actor: User) -> None:
        check_plugin(plugin, actor=actor)


def _health(plugin: Plugin) -> Health:
    """A list has judged all its rows at once."""
    return getattr(plugin, "health", None) or health_of([plugin], None)[plugin.pk]


@admin.register(PluginVersion)
class PluginVersionAdmin(HubAdmin[PluginVersion]):
    list_display = ["plugin", "marketplace", "url", "read_at"]
    list_filter = ["read_at"]
    search_fields = ["marketplace", "url", "commit", "sha256"]
    details = ("commit", "sha256")

    def plugin(self, version: PluginVersion) -> str:
        return str(version)


@admin.register(PluginDraft)
class PluginDraftAdmin(BaseDraftAdmin[PluginDraft]):
    list_display = ["clone_url", "name", "workspace", "reader", "state", "requested_at", "expires_at"]
    list_filter = ["state", "workspace"]
    list_select_related = ["workspace", "reader"]
    search_fields = ["clone_url", "name", "reader__username"]
    details = ("why_refused",)

    def destroy(self, draft: PluginDraft, actor: User) -> None:
        discard_plugin_draft(draft, actor=actor)


@admin.register(Secret)
class SecretAdmin(HubAdmin[Secret]):
    list_display = ["name", "workspace", "is_withheld", "must_be_replaced", "is_masked"]
    list_filter = ["workspace", "is_withheld", "was_given"]
    details = ("its_problem", "set_by", "set_at")
    actions = ["mask"]
    list_select_related = ["workspace"]
    search_fields = ["name", "set_by"]
    delete_warning = "The value is destroyed and unmounted. Plugins that name it go without until it is set again."

    def get_changelist_instance(self, request: HttpRequest) -> ChangeList:
        shown = super().get_changelist_instance(request)
        masked = masked_secrets(shown.result_list)
        for secret in shown.result_list:
            secret.is_masked = secret in masked
        return shown

    @admin.display(description="Masked", boolean=True)
    def is_masked(self, secret: Secret) -> bool:
        known: bool | None = getattr(secret, "is_masked", None)
        return bool(masked_secrets([secret])) if known is None else known

    @admin.display(description="Needs replacing")
    def must_be_replaced(self, secret: Secret) -> str:
        return "Yes: agents have had it" if secret.needs_replacing else "No"

    @admin.display(description="Problem")
    def its_problem(self, secret: Secret) -> str:
        return exposure_problem(secret.name) if secret.needs_replacing else "None"

    @for_each("Mask its echoes", "Masked")
    def mask(self, secret: Secret, actor: User) -> None:
        set_secret(secret.workspace, secret.name, masked=True, actor=actor)

    def losses(self, secret: Secret) -> list[Loss]:
        return deletion_previews.of_secret(secret.workspace, secret.name)

    def destroy(self, secret: Secret, actor: User) -> None:
        delete_secret(secret.workspace, secret.name, actor=actor)


class GitCredentialForm(ServiceForm):
    together = (("prefix", "token", "username", "app_id", "private_key", "api_url"),)
    sets = ("granted",)

    token = WriteOnly("One that can read the repos. Empty keeps the stored one.")
    private_key = WriteOnly("The App's .pem file. Empty keeps the stored one.", pem=True)
    granted = Lines(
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

    def losses(self, credential: GitCredential) -> list[Loss]:
        return deletion_previews.of_git_credential(credential)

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
