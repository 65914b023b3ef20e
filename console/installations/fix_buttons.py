"""Picks the one button that would mend an Installation, if this person may press it."""

from __future__ import annotations

from dataclasses import dataclass

from django.urls import reverse

from installations.health.status import State, Status
from installations.models import Installation
from packages.models import SourceKind
from policy.failures.denial import Code
from workspaces.permissions import Action, Permissions


@dataclass(frozen=True)
class FixButton:
    label: str
    url: str
    posts: bool = False
    # Whether its page takes `next`, the page to come back to.
    comes_back: bool = False


def may_use_account(installation: Installation, permissions: Permissions) -> bool:
    """Whether the person may connect, disconnect and test the Installation's account."""
    return permissions.may(installation.right_to_connect, installation.workspace_id)


def fix_button(installation: Installation, status: Status, permissions: Permissions) -> FixButton | None:
    def url(name: str) -> str:
        return reverse(f"console:{name}", args=[installation.pk])

    definition, code = installation.server.definition, status.failure
    manages = permissions.may(Action.MANAGE_INSTALLATIONS, installation.workspace_id)
    connects = definition.auth_type == "oauth" and may_use_account(installation, permissions)
    failed = status.state == State.UNREACHABLE
    refused = failed and code == Code.CREDENTIAL_REFUSED
    needs_access = status.needs_more_scopes

    if status.state == State.NEEDS_APPROVAL or (failed and code == Code.IDENTITY_MISMATCH):
        approve = FixButton("Approve", reverse("console:approve_server", args=[installation.server_id]))
        return approve if permissions.may(Action.MANAGE_POLICY) else None
    if status.has_header_clash:
        return FixButton("Remove the header", f"{url('installation_settings')}#headers") if manages else None
    if (status.state == State.NEEDS_VALUE or refused) and installation.has_personal_keys:
        own = FixButton("Replace your key" if refused else "Enter your key", url("my_values"), comes_back=True)
        return own if may_use_account(installation, permissions) else None
    if (status.state == State.NEEDS_VALUE or refused) and definition.secrets and manages:
        return FixButton("Replace the value" if refused else "Enter the value", f"{url('installation')}#values")
    if (status.state == State.NEEDS_VALUE or refused) and definition.variables and manages:
        secrets = reverse("console:secrets", args=[installation.workspace_id])
        return FixButton("Replace the secret" if refused else "Set the secret", secrets)
    if (status.state == State.NEEDS_CONNECTION or refused or needs_access) and connects:
        return FixButton("Reconnect" if refused or needs_access else "Connect", url("connect"), posts=True)
    if status.redirect_target and installation.server.source_kind == SourceKind.HUB and manages:
        return FixButton("Use the new URL", url("use_redirect"), posts=True)
    if status.waiting_tools and permissions.may(Action.APPROVE_TOOLS, installation.workspace_id):
        return FixButton("Review the tools", url("tools"))
    if status.calls_fail:
        return FixButton("Try a tool", url("try"))
    if failed and may_use_account(installation, permissions):
        return FixButton("Test again", url("test"), posts=True)
    return None
