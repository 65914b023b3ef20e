"""Admin pages for values, OAuth accounts, clients and overrides. They never show a credential itself."""

from __future__ import annotations

from typing import Any

from django import forms
from django.contrib import admin
from django.db import transaction

from core.confirmations import DestroyedItem
from formats.refusal import Conflict
from installations.credentials.personal_keys import remove_member_values
from installations.credentials.values import value_is_masked
from installations.deletion import deletion_previews
from installations.editing.install import change_installation
from installations.models import Connection, OAuthClient, OAuthOverride, SignIn, Value
from installations.oauth.authorization_params import params_as_lines, params_from_lines
from installations.oauth.disconnect import disconnect, revoke
from installations.oauth.overrides import FIELDS, set_override
from installations.oauth.setup import clear_client
from operators.common.base import HubAdmin
from operators.common.display import lines
from operators.common.forms import ServiceForm
from workspaces.models import User


@admin.register(Value)
class ValueAdmin(HubAdmin[Value]):
    list_display = ["key", "installation", "member", "goes_to", "header", "masking", "set_by", "set_at"]
    list_filter = ["installation__workspace", "set_at"]
    list_select_related = ["installation__server__current", "member"]
    search_fields = ["key", "installation__name", "origin", "set_by"]
    delete_label = "Clear"
    delete_warning = (
        "The value is destroyed, and its Installation stops working until someone enters a new one. "
        "A member's own values go together, and stop it for that member alone."
    )

    def destroy(self, value: Value, actor: User) -> None:
        if value.member:
            remove_member_values(value.installation, value.member, actor=actor)
        else:
            change_installation(value.installation, values={value.key: None}, actor=actor)

    def destroyed(self, row: Value) -> list[DestroyedItem]:
        return deletion_previews.destroyed_with_values(
            row.installation, None if row.member else row.key, member=row.member
        )

    @admin.display(ordering="origin")
    def goes_to(self, value: Value) -> str:
        program = value.installation.server.definition.program
        return f"{program.package}, hosted" if program else value.origin

    @admin.display(boolean=True, description="Masked")
    def masking(self, value: Value) -> bool:
        return value_is_masked(value, value.installation.server.definition)


@admin.register(Connection)
class ConnectionAdmin(HubAdmin[Connection]):
    list_display = ["installation", "account", "issuer", "connected_by", "connected_at", "works"]
    list_filter = [("lost", admin.EmptyFieldListFilter), "installation__accounts", "installation__workspace"]
    list_select_related = ["installation", "member"]
    search_fields = ["installation__name", "member__username", "connected_by", "issuer"]
    details = ("origin", "granted_scopes", "lost", "refresh_problem", "ends_at", "retry_until")
    delete_label = "Disconnect"
    delete_warning = "The tokens are destroyed, and revoked if the issuer offers that. Sessions lose the account."

    def destroy(self, connection: Connection, actor: User) -> None:
        revocations = disconnect(connection.installation, member=connection.member, actor=actor)
        transaction.on_commit(lambda: revoke(revocations))

    def destroyed(self, row: Connection) -> list[DestroyedItem]:
        return deletion_previews.destroyed_with_accounts(row.installation, member=row.member)

    def account(self, connection: Connection) -> str:
        return str(connection.member or "shared")

    @admin.display(boolean=True)
    def works(self, connection: Connection) -> bool:
        return not connection.lost

    def granted_scopes(self, connection: Connection) -> str:
        return lines(connection.scopes)


@admin.register(OAuthClient)
class OAuthClientAdmin(HubAdmin[OAuthClient]):
    list_display = ["installation", "client_id", "issuer", "origin", "by_hand"]
    list_filter = ["by_hand", "installation__workspace"]
    list_select_related = ["installation"]
    search_fields = ["installation__name", "client_id", "issuer"]
    delete_label = "Clear"
    delete_warning = "The client's secret is destroyed, and unfinished sign-ins end. Connected accounts stay."

    def destroy(self, client: OAuthClient, actor: User) -> None:
        clear_client(client.installation, actor=actor)

    def destroyed(self, row: OAuthClient) -> list[DestroyedItem]:
        return deletion_previews.destroyed_with_client(row.installation)


@admin.register(SignIn)
class SignInAdmin(HubAdmin[SignIn]):
    list_display = ["installation", "member", "issuer", "expires_at"]
    list_filter = ["installation__workspace"]
    list_select_related = ["installation", "member"]
    search_fields = ["installation__name", "member__username", "issuer"]


class OverrideForm(ServiceForm):
    field_groups = (("resource", "omit_resource"),)

    authorization_params = forms.CharField(
        label="Authorization parameters",
        required=False,
        help_text="One name=value a line. An empty value leaves out a parameter that the Hub adds.",
        widget=forms.Textarea({"rows": 3, "class": "vLargeTextField", "spellcheck": "false"}),
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.initial["authorization_params"] = params_as_lines(self.instance.authorization_params)

    def changes(self) -> dict[str, Any]:
        changes = super().changes()
        if "authorization_params" in changes:
            changes["authorization_params"] = params_from_lines(changes["authorization_params"])
        return changes

    def shown_facts(self) -> dict[str, str]:
        return {"The server's origin": self.row.origin} if self.row else {}


@admin.register(OAuthOverride)
class OAuthOverrideAdmin(HubAdmin[OAuthOverride]):
    form = OverrideForm
    add_fields = ("server", *FIELDS)
    fields = ("server", "origin", *FIELDS)
    list_display = ["server", "origin", "accept_issuer_mismatch", "assume_pkce", "resource", "omit_resource"]
    list_filter = ["accept_issuer_mismatch", "assume_pkce", "omit_resource"]
    list_select_related = ["server"]
    search_fields = ["server__id", "origin"]
    readonly_fields = ["origin"]
    fixed_fields = ("server",)
    autocomplete_fields = ["server"]

    def create(self, values: dict[str, Any], actor: User) -> OAuthOverride:
        if OAuthOverride.objects.filter(server=values["server"]).exists():
            raise Conflict(f"{values['server']} already has an OAuth override: change that one.", field="server")
        return set_override(**values, actor=actor)

    def update(self, override: OAuthOverride, changes: dict[str, Any], actor: User) -> None:
        set_override(**{name: getattr(override, name) for name in self.add_fields} | changes, actor=actor)
