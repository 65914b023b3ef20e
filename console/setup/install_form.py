"""The form that chooses where and how a server is installed, for a maintainer to install or a member to request."""

from __future__ import annotations

from typing import Any
from uuid import UUID

from django import forms
from django.db.models import Q

from console.common.pages import Request
from console.installations.forms import ScopeForm, ValuesForm
from console.installations.header_field import PlainHeadersField
from installations.editing.install import default_qualifier
from installations.models import Installation, Setup
from installations.rules.presets import Preset
from installations.scoping.overlaps import inherited_installations
from installations.setup.installing import Choices
from installations.setup.lifecycle import MAX_NOTE_LENGTH, start_setup
from installations.users.form_fields import chosen_users
from packages.models import Server
from plugins.hosting.awaited import awaited_by
from workspaces.models import Repo, Workspace
from workspaces.permissions import Action, Permissions
from workspaces.teams.workspaces import visible_workspaces

Scope = Installation.Scope
BESIDE = "beside"
MAX_INHERITED_OFFERED = 10
_INSTEAD = "Instead of {0} ({1}): agents there keep the qualifier {0.qualifier}{2}, with new credentials"


class InstallForm(ScopeForm, ValuesForm):
    """The address may name a `workspace`, a `repo`, and the Installation that the new one is `instead_of`."""

    instead_of = forms.ChoiceField(label="Where it is already on", widget=forms.RadioSelect, required=False)
    preset = forms.ChoiceField(
        label="What agents may call",
        widget=forms.RadioSelect,
        choices=Preset.choices,
        required=False,
        help_text="The last two go by which tools the server marks read-only. Most servers mark none: "
        "then Read-only leaves no tool, and every call is asked about. Each tool can be switched afterwards.",
    )
    headers = PlainHeadersField()
    note = forms.CharField(
        label="Why you need it",
        required=False,
        max_length=MAX_NOTE_LENGTH,
        help_text="Optional. Whoever answers the request sees it.",
    )

    def __init__(
        self, request: Request, data: Any, server: Server, permissions: Permissions, granting: Setup | None = None
    ) -> None:
        super().__init__(data, server)
        workspaces = [granting.workspace] if granting and granting.workspace else _offered_workspaces(permissions)
        asked_for = (request.POST or request.GET).get("workspace", "")
        awaited = [] if granting else awaited_by(server, permissions.where(Action.MANAGE_PLUGINS))
        if awaited and not asked_for and not awaited[0].hosting.is_in_place:
            asked_for = str(awaited[0].plugin.workspace_id)
        workspace = next((each for each in workspaces if str(each.pk) == asked_for), next(iter(workspaces), None))
        self.awaited = next((each for each in awaited if each.plugin.workspace == workspace), None)
        may_be_global = permissions.may(Action.MANAGE_INSTALLATIONS) and not granting
        self.set_choices(
            server, permissions, workspace, [each for each in Scope if each != Scope.GLOBAL or may_be_global]
        )
        self.fields["workspace"].queryset = Workspace.objects.filter(pk__in=[each.pk for each in workspaces])  # type: ignore[attr-defined]
        self.has_several_workspaces = len(workspaces) > 1
        # The Workspaces in which the form installs, and those in which it only asks, as `data-when` lists them.
        maintained = [each for each in workspaces if permissions.may(Action.MANAGE_INSTALLATIONS, each.pk)]
        self.installs_in = " ".join(str(each.pk) for each in maintained)
        self.requests_in = " ".join(str(each.pk) for each in workspaces if each not in maintained)
        self.is_possible = bool(workspaces) or may_be_global
        self.may_choose_users = bool(maintained) or may_be_global
        if workspace and not may_be_global:
            self.offer_members(workspace, Q())
        self.may_be_request = not permissions.may(Action.MANAGE_POLICY) and not granting

        name = server.revision.display_name
        self.fields["qualifier"].widget.attrs["placeholder"] = default_qualifier(name)
        self.fields["qualifier"].help_text += " Empty makes one from the name."
        self.initial = {"name": name, "scope": Scope.REPOS, "workspace": workspace, "accounts": "shared"}
        self.initial["preset"] = (granting and granting.preset) or Preset.EVERYTHING
        self.initial["who"] = "everyone"
        self.initial["headers"] = server.definition.default_headers
        if len(workspaces) == 1 and not self.has_repos():
            # The browser then asks before sending, and a key that was typed is not lost.
            self.fields["new_repos"].widget.attrs["required"] = True
        if self.awaited and not server.installations.filter(workspace=workspace, scope=Scope.WORKSPACE).exists():
            self.initial |= {"scope": Scope.WORKSPACE, "qualifier": self.awaited.hosting.qualifier}
        else:
            self.awaited = None
        self._offer_inherited(server)
        self.initial |= self._as_requested(granting) if granting else self._as_linked(request)

    def _offer_inherited(self, server: Server) -> None:
        found = inherited_installations(server.pk, self.chosen_workspace)[:MAX_INHERITED_OFFERED]
        self.inherited = {str(each.pk): each for each in found}
        is_hosted = self.server.definition.program is not None
        kept = f", its allowed tools, {'rules and users' if is_hosted else 'rules, users and plain headers'}"
        self.fields["instead_of"].choices = [  # type: ignore[attr-defined]
            *((pk, _INSTEAD.format(each, each.workspace or "global", kept)) for pk, each in self.inherited.items()),
            (BESIDE, "As a second Installation: agents there get both, under two qualifiers"),
        ]

    def _as_requested(self, setup: Setup) -> dict[str, Any]:
        known = {repo.name.lower(): repo.pk for repo in Repo.objects.filter(workspace=setup.workspace)}
        return {name: getattr(setup, name) for name in ("name", "qualifier", "scope", "accounts", "headers")} | {
            "repos": [known[name.lower()] for name in setup.repos if name.lower() in known],
            "new_repos": " ".join(name for name in setup.repos if name.lower() not in known),
        }

    def _as_linked(self, request: Request) -> dict[str, Any]:
        some = list(Repo.objects.filter(workspace=self.chosen_workspace).values_list("pk", flat=True)[:2])
        initial: dict[str, Any] = {"repos": request.GET.getlist("repo") or (some if len(some) == 1 else [])}
        if replaced := self.inherited.get(request.GET.get("instead_of", "")):
            initial |= {"instead_of": replaced.pk, "name": replaced.name}
            initial |= {"accounts": replaced.accounts, "headers": replaced.headers}
        return initial

    @property
    def asks_about_overlap(self) -> bool:
        return bool(self.installs_in and self.inherited) or "instead_of" in self.errors or bool(self["instead_of"].data)

    def clean(self) -> None:
        typed = self.cleaned_data
        if typed.get("who") == "some" and not (typed.get("user_members") or typed.get("user_groups") or self.errors):
            self.add_error("who", "Choose at least one member or group.")
        if typed.get("scope") == Scope.REPOS and not (typed.get("repos") or typed.get("new_repos") or self.errors):
            self.add_error("new_repos", "Choose a Repo, or name a new one.")

    def start(self, server: Server, draft_id: UUID | None = None) -> None:
        self.setup = start_setup(
            server, self.choices(), note=self.cleaned_data["note"], draft_id=draft_id, actor=self.actor
        )

    def choices(self) -> Choices:
        typed = self.cleaned_data
        fields = self.chosen_fields(typed) | self.values()
        fields["preset"], overlap = typed["preset"], typed["instead_of"]
        if typed["who"] == "some":
            fields["users"] = chosen_users(typed)
        # The server's default headers, left as the form offered them, must not replace an inherited Installation's.
        is_untouched = typed["headers"] == self.initial["headers"] == self.server.definition.default_headers
        if not (overlap in self.inherited and is_untouched):
            fields["headers"] = typed["headers"]
        return Choices(fields, self.typed_repos(typed), self.inherited.get(overlap), beside=overlap == BESIDE)


def _offered_workspaces(permissions: Permissions) -> list[Workspace]:
    """Those that the person maintains come first."""
    workspaces = visible_workspaces(permissions.user)
    return sorted(workspaces, key=lambda each: not permissions.may(Action.MANAGE_INSTALLATIONS, each.pk))
