"""The page of a Workspace's secrets: who gets each, and setting, mounting and deleting them."""

from __future__ import annotations

from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from django import forms
from django.contrib import messages
from django.core import signing
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import path, reverse
from django.views.decorators.debug import sensitive_post_parameters

from console.common.forms import LITERAL, literal
from console.common.pages import (
    Request,
    confirmation_page,
    errors_as_messages,
    errors_on,
    page,
    posted_data,
    requested_page,
    view,
)
from console.workspaces.lookup import workspace_with_id
from plugins import deletion_previews
from plugins.secret_changes import delete_secret, set_secret
from plugins.secret_usage import headers_in_use, mount_limits, plugins_by_variable, sent_by_the_gateway
from workspaces.models import Workspace
from workspaces.permissions import Action, Permissions, require
from workspaces.secrets.agent_environment import mounts
from workspaces.secrets.masking import masked_secrets
from workspaces.secrets.mounts import set_mounted
from workspaces.secrets.values import last_set_at

_SALT = "console.secrets"


class _PastedValue(forms.Textarea):
    """A password field would turn a key's line breaks into spaces. This field, too, is never filled in."""

    def format_value(self, value: object) -> None:
        return None


class SecretForm(forms.Form):
    name = literal("Name", placeholder="LINEAR_TOKEN", help_text="As a plugin names it. An existing one is replaced.")
    value = forms.CharField(
        required=False,
        strip=False,
        widget=_PastedValue(LITERAL | {"rows": 2, "class": "mono concealed"}),
        help_text="Line breaks are kept. Nobody can read it back from the Hub.",
    )
    masked = forms.TypedChoiceField(
        label="If a remote server echoes it",
        required=False,
        choices=[("", "Mask it if it is a credential"), ("yes", "Always mask it"), ("no", "Don't mask it")],
        coerce=lambda choice: choice == "yes",
        empty_value=None,
        help_text="The Hub tells by its name, its headers and how it looks. A secret that is always masked stays so "
        "until you choose not to mask it, and enter its value.",
    )
    mount = forms.BooleanField(
        label="Mount automatically",
        required=False,
        help_text="Puts it in every agent's environment, where the agent can read it. Local servers need that. "
        "Remote servers don't: a secret that one names stays with the Gateway, mounted or not.",
    )

    def __init__(self, data: Any, workspace: Workspace, initial: dict[str, str]) -> None:
        super().__init__(data, initial=initial)
        self._workspace = workspace

    def shown_token(self) -> str:
        """Signs the time of the newest value that the page lists. A refused form comes back with a fresh token."""
        newest = last_set_at(self._workspace)
        return signing.dumps(newest.timestamp() if newest else 0, salt=_SALT)

    def seen_until(self) -> datetime:
        timestamp = 0
        with suppress(signing.BadSignature):
            timestamp = signing.loads(self.data.get("shown", ""), salt=_SALT)
        return datetime.fromtimestamp(timestamp, UTC)

    def clean_value(self) -> str | None:
        # A browser sends each line break as CRLF, whatever was pasted.
        return str(self.cleaned_data["value"]).replace("\r\n", "\n") or None


@sensitive_post_parameters("value")
@view("GET", "POST")
def secrets_page(request: Request, pk: int) -> HttpResponse:
    workspace = workspace_with_id(request, pk)
    form = SecretForm(posted_data(request), workspace, {key: request.GET.get(key, "") for key in ("name", "masked")})
    if form.is_valid():
        with errors_on(form):
            saved = set_secret(workspace, **form.cleaned_data, seen_until=form.seen_until(), actor=request.user)
            is_entered = form.cleaned_data["value"] is not None
            done = f"Saved {saved}. The Hub will never show it again." if is_entered else f"{saved} is now masked."
            messages.success(request, done)
            return redirect("console:secrets", pk)
    stored = {each.name: each for each in workspace.secrets.all()}
    mounted = {mount.name: mount for mount in mounts(workspace, mount_limits(workspace))}
    users = plugins_by_variable(workspace)

    def urgent_first(name: str) -> tuple[bool, str]:
        return name in stored and not stored[name].needs_replacing, name

    names = requested_page(request, sorted({*stored, *mounted, *sent_by_the_gateway(workspace)}, key=urgent_first))
    return page(
        request,
        "workspaces/secrets",
        workspace=workspace,
        form=form,
        names=names,
        rows=[(name, stored.get(name), mounted.get(name), users.get(name, [])) for name in names],
        masked=masked_secrets([stored[name] for name in names if name in stored], headers_in_use([pk])),
        manages=Permissions.of(request.user).may(Action.MANAGE_SECRETS, pk),
    )


@view("POST")
def mount_or_unmount(request: Request, pk: int, secret: str, mounted: bool) -> HttpResponse:
    with errors_as_messages(request):
        set_mounted(workspace_with_id(request, pk), secret, mounted=mounted, actor=request.user)
        messages.success(request, f"{'Mounted' if mounted else 'Unmounted'} {secret}, for agents that start from now.")
    return redirect("console:secrets", pk)


@view("GET", "POST")
def delete(request: Request, pk: int, secret: str) -> HttpResponse:
    workspace = workspace_with_id(request, pk)
    require(request.user, Action.MANAGE_SECRETS, pk)

    def act() -> HttpResponse:
        delete_secret(workspace, secret, actor=request.user)
        messages.success(request, f"Deleted {secret}.")
        return redirect("console:secrets", pk)

    return confirmation_page(
        request,
        f"Delete {secret}?",
        destroyed=lambda: deletion_previews.destroyed_with_secret(workspace, secret),
        act=act,
        button="Delete the secret",
        back=reverse("console:secrets", args=[pk]),
    )


urlpatterns = [
    path("workspaces/<int:pk>/secrets/", secrets_page, name="secrets"),
    path("workspaces/<int:pk>/secrets/<slug:secret>/mount/", mount_or_unmount, {"mounted": True}, name="mount_secret"),
    path(
        "workspaces/<int:pk>/secrets/<slug:secret>/unmount/",
        mount_or_unmount,
        {"mounted": False},
        name="unmount_secret",
    ),
    path("workspaces/<int:pk>/secrets/<slug:secret>/delete/", delete, name="delete_secret"),
]
