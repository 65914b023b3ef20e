"""The pages that change an Installation's settings, and remove it."""

from __future__ import annotations

from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import Q
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import path, reverse
from django.views.decorators.debug import sensitive_post_parameters

from console.common.forms import literal_lines
from console.common.pages import Request, confirmation_page, errors_on, page, posted_data, view
from console.installations.forms import ScopeForm
from console.installations.header_field import PlainHeadersField
from console.installations.lookup import managed_installation
from core.changes import change
from core.edit_forms import EditForm
from formats.refusal import Conflict
from installations.deletion import deletion_previews
from installations.editing.install import Fields, change_installation, remove_installation
from installations.editing.plain_headers import TOOLS_MAY_CHANGE
from installations.models import Installation
from installations.scoping.visibility import fresh_installation
from installations.tools.allow_lists import pattern_warnings
from installations.users.form_fields import USERS_FIELDS, chosen_users, stored_users
from packages.catalogue import refuse_plugin_server
from workspaces.permissions import Permissions

Scope = Installation.Scope


class SettingsForm(EditForm, ScopeForm):
    field_groups = (("scope", "repos"), ("allows", "allowed_tools"), USERS_FIELDS)

    allows = forms.ChoiceField(
        label="Agents may use",
        widget=forms.RadioSelect,
        choices=[("all", "Every approved tool"), ("some", "Only the tools listed")],
    )
    allowed_tools = literal_lines(
        "Allowed tools",
        required=False,
        placeholder="search_issues\nget_*",
        help_text="One a line. * matches any characters, and !delete_* takes tools away. "
        "Other tools are hidden and refused.",
    )
    tools_only = forms.BooleanField(
        label="Tools only", required=False, help_text="Agents get none of the server's resources or prompts."
    )
    headers = PlainHeadersField()

    def __init__(self, data: Any, installation: Installation, permissions: Permissions) -> None:
        super().__init__(data)
        # An Installation stays in its Workspace, or global.
        scopes = [Scope.REPOS, Scope.WORKSPACE] if installation.workspace else [Scope.GLOBAL]
        self.set_choices(installation.server, permissions, installation.workspace, scopes)
        del self.fields["workspace"]
        self.installation = installation
        self.initial = self.stored()
        if installation.workspace:
            self.offer_members(installation.workspace, Q(pk__in=installation.user_members.values("pk")))
        self.fields["qualifier"].help_text += " Changing it renames every agent's tools."
        self.fields["headers"].help_text += f" A change reaches running Sessions at once. {TOOLS_MAY_CHANGE}"
        if installation.server.definition.program:
            del self.fields["headers"]
        if "accounts" in self.fields:
            lost = "value" if installation.server.definition.secrets else "connected account"
            self.fields["accounts"].help_text = f"Changing this destroys every {lost} that it has now."

    def stored(self) -> dict[str, Any]:
        installation = fresh_installation(self.installation)
        copied = ("name", "qualifier", "scope", "accounts", "tools_only", "headers")
        return {name: getattr(installation, name) for name in copied} | {
            "repos": list(installation.repos.values_list("pk", flat=True)),
            "allows": "all" if installation.allowed_tools is None else "some",
            "allowed_tools": "\n".join(installation.allowed_tools or ()),
            **stored_users(installation),
        }

    def clean(self) -> None:
        super().clean()
        # A script that posts only the fields that it knows must not change who may use it.
        if not self.cleaned_data.get("who"):
            self.cleaned_data |= stored_users(fresh_installation(self.installation))

    def edits(self) -> Fields:
        """The fields that the person changed. Call it inside the change that saves them."""
        changes = self.changes()
        if "new_repos" in changes and "scope" not in changes:
            stored = fresh_installation(self.installation)
            if stored.scope != self.cleaned_data["scope"]:
                now = stored.get_scope_display()
                raise Conflict(f"Someone else chose “{now}” while this page was open: reload it.", field="scope")
            changes |= {"scope": stored.scope, "repos": stored.repos.all()}
        fields = self.scope_fields(changes)
        if "allows" in changes:
            fields["allowed_tools"] = changes["allowed_tools"].splitlines() if changes["allows"] == "some" else None
        if "tools_only" in changes:
            fields["tools_only"] = changes["tools_only"]
        if "who" in changes:
            fields["users"] = chosen_users(changes)
        if "headers" in changes:
            fields["headers"] = changes["headers"]
        return fields


@sensitive_post_parameters("headers")
@view("GET", "POST")
def settings(request: Request, pk: int) -> HttpResponse:
    installation = managed_installation(request, pk)
    form = SettingsForm(posted_data(request), installation, Permissions.of(request.user))
    if form.is_valid():
        with errors_on(form), change():
            edits = form.edits()
            destroyed = deletion_previews.destroyed_by_change(installation, edits)
            change_installation(installation, **edits, actor=request.user)
            form.confirm(destroyed)
            messages.success(
                request, f"Saved the settings. {TOOLS_MAY_CHANGE}" if "headers" in edits else "Saved the settings."
            )
            return redirect("console:installation", pk)
    warnings = pattern_warnings([installation])[pk]
    return page(
        request, "installations/settings", installation=installation, form=form, manages=True, warnings=warnings
    )


@view("GET", "POST")
def remove(request: Request, pk: int) -> HttpResponse:
    installation = managed_installation(request, pk)
    refuse_plugin_server(installation.server)

    def act() -> HttpResponse:
        remove_installation(installation, actor=request.user)
        messages.success(request, f"Removed {installation}.")
        return redirect("console:server", installation.server_id)

    return confirmation_page(
        request,
        f"Remove {installation}?",
        destroyed=lambda: deletion_previews.destroyed_with_installation(installation),
        act=act,
        note=f"Running Sessions lose {installation.qualifier} at once.",
        button="Remove the Installation",
        back=reverse("console:installation_settings", args=[pk]),
    )


urlpatterns = [
    path("mcp/installations/<int:pk>/settings/", settings, name="installation_settings"),
    path("mcp/installations/<int:pk>/remove/", remove, name="remove_installation"),
]
