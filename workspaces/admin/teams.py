from __future__ import annotations

from typing import Any

from django.contrib import admin
from django.db.models import Count, QuerySet
from django.http import HttpRequest

from core.admin.base import HubAdmin
from core.admin.display import list_link
from core.admin.forms import Lines, ServiceForm
from core.confirmations import Loss
from core.refusal import Conflict
from workspaces import losses, repos, teams
from workspaces.access import Role
from workspaces.models import Membership, Repo, User, Workspace


class WorkspaceForm(ServiceForm):
    sets = ("members", "maintainers")

    members = Lines("User names, one a line. Taking someone out ends their Sessions here.")
    maintainers = Lines("User names, one a line. They are members too.")

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.row:
            memberships = self.row.memberships.select_related("user").order_by("user__username")
            self.initial["members"] = [str(each.user) for each in memberships]
            self.initial["maintainers"] = [str(each.user) for each in memberships if each.is_maintainer]

    def clean_members(self) -> list[str]:
        return [name.lower() for name in self.cleaned_data["members"]]

    def clean_maintainers(self) -> list[str]:
        return [name.lower() for name in self.cleaned_data["maintainers"]]

    def changes(self) -> dict[str, Any]:
        changes = super().changes()
        removed = set(self.shown_value("members") or ()) - set(self.initial.get("members", ()))
        # Promoting them would add them back.
        if gone := ", ".join(sorted(removed.intersection(changes.get("maintainers", ())))):
            raise Conflict(f"Someone else removed {gone} while this page was open: reload it.", field="maintainers")
        return changes


@admin.register(Workspace)
class WorkspaceAdmin(HubAdmin[Workspace]):
    form = WorkspaceForm
    list_display = ["name", "member_count", "repo_count", "created_at"]
    list_filter = ["created_at"]
    search_fields = ["name", "=memberships__user__username"]
    fields = ["name", "members", "maintainers"]
    fixed_fields = ("name",)
    ordering = ["name"]
    delete_warning = losses.AFTER_WORKSPACE

    def get_queryset(self, request: HttpRequest) -> QuerySet[Workspace]:
        counts = {"members": Count("memberships", distinct=True), "repo_total": Count("repos", distinct=True)}
        return super().get_queryset(request).annotate(**counts)

    def create(self, values: dict[str, Any], actor: User) -> Workspace:
        return teams.create_workspace(**values, actor=actor)

    def update(self, workspace: Workspace, changes: dict[str, Any], actor: User) -> None:
        teams.set_members(workspace, changes.get("members"), changes.get("maintainers"), actor=actor)

    def destroy(self, workspace: Workspace, actor: User) -> None:
        teams.delete_workspace(workspace, actor=actor)

    def losses(self, row: Workspace) -> list[Loss]:
        return losses.of_workspace(row)

    def losses_of_update(self, row: Workspace, changes: dict[str, Any]) -> list[Loss]:
        members = set(row.memberships.values_list("user__username", flat=True))
        return losses.of_leaving(row, members - {*changes.get("members", members), *changes.get("maintainers", ())})

    @admin.display(description="Members", ordering="members")
    def member_count(self, workspace: Any) -> str:
        return list_link(Membership, workspace.members, workspace__id__exact=workspace.pk)

    @admin.display(description="Repos", ordering="repo_total")
    def repo_count(self, workspace: Any) -> str:
        return list_link(Repo, workspace.repo_total, workspace__id__exact=workspace.pk)


@admin.register(Membership)
class MembershipAdmin(HubAdmin[Membership]):
    list_display = ["user", "workspace", "is_maintainer"]
    list_filter = ["is_maintainer", "workspace"]
    list_select_related = ["user", "workspace"]
    search_fields = ["user__username", "workspace__name"]
    ordering = ["workspace__name", "user__username"]
    fixed_fields = ("user", "workspace")
    autocomplete_fields = ["user"]
    delete_label = "Remove from the Workspace"
    delete_warning = "Unless they are an operator, they lose sight of the Workspace at once."

    def create(self, values: dict[str, Any], actor: User) -> Membership:
        workspace, user = values["workspace"], values["user"]
        if workspace.memberships.filter(user=user).exists():
            raise Conflict(f"{user} is already in {workspace}.", field="user")
        teams.set_role(workspace, user, _role(values["is_maintainer"]), actor=actor)
        return Membership.objects.get(workspace=workspace, user=user)

    def update(self, membership: Membership, changes: dict[str, Any], actor: User) -> None:
        role = _role(changes.get("is_maintainer", membership.is_maintainer))
        teams.set_role(membership.workspace, membership.user, role, actor=actor)

    def destroy(self, membership: Membership, actor: User) -> None:
        teams.set_role(membership.workspace, membership.user, Role.NOBODY, actor=actor)

    def losses(self, row: Membership) -> list[Loss]:
        return losses.of_membership(row)


@admin.register(Repo)
class RepoAdmin(HubAdmin[Repo]):
    list_display = ["name", "workspace", "created_at"]
    list_filter = ["workspace"]
    list_select_related = ["workspace"]
    search_fields = ["name"]
    add_fields = ("name", "workspace")
    delete_label = "Remove"
    delete_warning = losses.AFTER_REPO

    def create(self, values: dict[str, Any], actor: User) -> Repo:
        return repos.create_repo(**values, actor=actor)

    def destroy(self, repo: Repo, actor: User) -> None:
        repos.delete_repo(repo, actor=actor)

    def losses(self, row: Repo) -> list[Loss]:
        return losses.of_repo(row)


def _role(is_maintainer: bool) -> Role:
    return Role.MAINTAINER if is_maintainer else Role.MEMBER
