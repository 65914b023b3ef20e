"""Admin for Workspaces' secrets, whose values are set in the console."""

from __future__ import annotations

from django.contrib import admin
from django.contrib.admin.views.main import ChangeList
from django.http import HttpRequest

from core.confirmations import DestroyedItem
from operators.common.actions import action_for_each_row
from operators.common.base import HubAdmin
from plugins import deletion_previews
from plugins.secret_changes import delete_secret, set_secret
from plugins.secret_usage import headers_in_use
from workspaces.models import Secret, User
from workspaces.secrets.exposure import exposure_problem
from workspaces.secrets.masking import masked_secrets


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
        masked = masked_secrets(shown.result_list, headers_in_use({each.workspace_id for each in shown.result_list}))
        for secret in shown.result_list:
            secret.is_masked = secret in masked
        return shown

    @admin.display(description="Masked", boolean=True)
    def is_masked(self, secret: Secret) -> bool:
        known: bool | None = getattr(secret, "is_masked", None)
        return bool(masked_secrets([secret], headers_in_use([secret.workspace_id]))) if known is None else known

    @admin.display(description="Needs replacing")
    def must_be_replaced(self, secret: Secret) -> str:
        return "Yes: agents have had it" if secret.needs_replacing else "No"

    @admin.display(description="Problem")
    def its_problem(self, secret: Secret) -> str:
        return exposure_problem(secret.name) if secret.needs_replacing else "None"

    @action_for_each_row("Mask its echoes", "Masked")
    def mask(self, secret: Secret, actor: User) -> None:
        set_secret(secret.workspace, secret.name, masked=True, actor=actor)

    def destroyed(self, secret: Secret) -> list[DestroyedItem]:
        return deletion_previews.destroyed_with_secret(secret.workspace, secret.name)

    def destroy(self, secret: Secret, actor: User) -> None:
        delete_secret(secret.workspace, secret.name, actor=actor)
