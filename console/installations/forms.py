"""Forms for an Installation's scope and values."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, cast

from django import forms
from django.db.models import Q

from console.common.forms import literal, secret
from console.common.pickers import PickSeveral
from core.edit_forms import EditForm
from formats.refusal import Refusal
from installations.credentials.masking_fields import masking_choices, masking_field
from installations.credentials.multiline_input import MultilineSecretInput
from installations.credentials.shown_places import where_values_go
from installations.credentials.values import masking_sentence, value_version
from installations.editing.install import Fields
from installations.models import Installation
from installations.scoping.visibility import fresh_installation
from installations.users.form_fields import who_field
from packages.models import Server
from workspaces.models import Group, Repo, User, Workspace
from workspaces.permissions import Permissions
from workspaces.teams.repos import find_or_create_repos

Scope = Installation.Scope
_KEY_CHOICES = [
    (Installation.Accounts.SHARED, "Shared keys, which a maintainer enters"),
    (Installation.Accounts.PERSONAL, "Each member enters their own, and their Sessions use only those"),
]


class ValuesForm(forms.Form):
    # Pages write the current Revision's number, never the posted one: the fields beside it are the current one's.
    revision = forms.IntegerField(widget=forms.HiddenInput, min_value=1, max_value=2**31 - 1)
    server_url = forms.CharField(widget=forms.HiddenInput, required=False)

    def __init__(self, data: Any, server: Server) -> None:
        super().__init__(data)
        self.server = server
        for each in server.definition.secrets:
            field = self.fields[f"values.{each.key}"] = secret(each.title, required=False)
            if server.definition.program:
                field.widget, field.strip = MultilineSecretInput(each.title, field.widget.attrs), False

    def value_fields(self) -> list[forms.BoundField]:
        return [self[f"values.{each.key}"] for each in self.server.definition.secrets]

    def values(self) -> Fields:
        typed = {each.key: self.cleaned_data[f"values.{each.key}"] for each in self.server.definition.secrets}
        return {
            "values": {key: text for key, text in typed.items() if text},
            "revision": self.cleaned_data["revision"],
            "server_url": self.cleaned_data["server_url"] or None,
        }


class StoredValuesForm(EditForm, ValuesForm):
    """Replaces an Installation's shared values or the person's own, and says which are masked."""

    def __init__(self, data: Any, installation: Installation, person: User) -> None:
        super().__init__(data, installation.server)
        self.person = person
        self.installation, secrets = installation, installation.server.definition.secrets
        self.field_groups = tuple((f"values.{each.key}", f"masked.{each.key}") for each in secrets)
        # A hosted server's secrets are always masked.
        for each in () if installation.server.definition.program else secrets:
            self.fields[f"masked.{each.key}"] = masking_field(each.title)

    def stored(self) -> dict[str, Any]:
        return {f"values.{each.key}": value_version(each) for each in self.installation.values_seen_by(self.person)}

    def shown_facts(self) -> dict[str, str]:
        installation = fresh_installation(self.installation)
        used_by = "only you" if installation.is_personal else "everyone"
        return where_values_go(installation.server.definition) | {"Who uses these values": used_by}

    def rows(self) -> list[dict[str, Any]]:
        """The context of parts/value_fields.html."""
        definition = self.server.definition
        stored = {value.slot: value for value in self.installation.values_seen_by(self.person)}
        return [
            {
                "secret": each,
                "stored": stored.get(slot),
                "masking": masking_sentence(stored[slot], definition) if slot in stored else "",
                "field": self[f"values.{each.key}"],
                "masking_field": None if definition.program else self[f"masked.{each.key}"],
            }
            for slot, each in definition.slots.items()
        ]

    def edits(self) -> Fields:
        """The fields that the person changed. Call it inside the change that saves them."""
        fields, masked = self.values(), masking_choices(self.changes())
        if not (fields["values"] or masked):
            raise Refusal("Type a value to save.")
        return fields | {"masked": masked}


class ScopeForm(forms.Form):
    name = forms.CharField(widget=forms.TextInput({"autocomplete": "off"}), help_text="As the Hub's pages show it.")
    qualifier = literal("Qualifier", required=False, help_text="Its name in the Gateway's URL and in tool names.")
    workspace = forms.ModelChoiceField(Workspace.objects.none(), required=False, empty_label=None)
    scope = forms.ChoiceField(label="On for", widget=forms.RadioSelect)
    repos = PickSeveral(Repo.objects.none(), required=False)
    new_repos = literal(
        "New Repo",
        required=False,
        placeholder="acme/web",
        help_text="As owner/name or a clone URL. Separate several with spaces.",
    )
    accounts = forms.ChoiceField(
        required=False,
        widget=forms.RadioSelect,
        choices=[
            (Installation.Accounts.SHARED, "One shared account, which a maintainer connects"),
            (Installation.Accounts.PERSONAL, "Each member connects their own, and their Sessions act as them"),
        ],
    )
    who = who_field()
    user_members = PickSeveral(User.objects.all(), label="Members", required=False, searches=("username",))
    user_groups = PickSeveral(Group.objects.all(), label="Groups", required=False, help_text="Operators keep groups.")

    def set_choices(
        self, server: Server, permissions: Permissions, workspace: Workspace | None, scopes: list[Scope]
    ) -> None:
        self.actor, self.chosen_workspace = permissions.user, workspace
        fields: Any = self.fields
        fields["scope"].choices = [(scope.value, scope.label) for scope in scopes]
        fields["repos"].queryset = Repo.objects.filter(workspace=workspace)
        if not server.definition.may_be_personal:
            del self.fields["accounts"]
        elif server.definition.secrets:
            fields["accounts"].label, fields["accounts"].choices = "Keys", _KEY_CHOICES

    def offer_members(self, workspace: Workspace, others: Q) -> None:
        """Limits `user_members` to the Workspace's members, the actor and `others`."""
        members = Q(pk__in=workspace.memberships.values("user")) | Q(pk=self.actor.pk)
        self.fields["user_members"].queryset = User.objects.filter(members | others)  # type: ignore[attr-defined]

    def has_repos(self) -> bool:
        return Repo.objects.filter(workspace=self.chosen_workspace).exists()

    def chosen_fields(self, typed: Mapping[str, Any]) -> Fields:
        """The name and scope, with the Repos that were picked."""
        fields = cast(
            Fields, {name: typed[name] for name in ("name", "qualifier", "scope", "accounts") if name in typed}
        )
        if not fields.get("accounts"):
            fields.pop("accounts", None)
        if typed.get("scope") != Scope.GLOBAL:
            fields["workspace"] = self.chosen_workspace
        if "scope" in typed:
            fields["repos"] = list(typed["repos"]) if typed["scope"] == Scope.REPOS else []
        return fields

    def typed_repos(self, typed: Mapping[str, Any]) -> list[str]:
        return re.findall(r"[^\s,]+", self.cleaned_data["new_repos"]) if typed.get("scope") == Scope.REPOS else []

    def scope_fields(self, typed: Mapping[str, Any]) -> Fields:
        """The name and scope to save. Call it inside the change that saves them, since it makes any new Repos."""
        fields = self.chosen_fields(typed)
        if names := self.typed_repos(typed):
            new = find_or_create_repos(names, self.chosen_workspace, field="new_repos", actor=self.actor)
            fields["repos"] = {*fields["repos"], *new}
        return fields
