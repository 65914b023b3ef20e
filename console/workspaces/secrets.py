"""A Workspace's secrets: who gets each, and setting, mounting and deleting them."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from django import forms
from django.contrib import messages
from django.core import signing
from django.db.models import Max
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import path, reverse
from django.views.decorators.debug import sensitive_post_parameters

from console.common.forms import LITERAL, literal
from console.common.pages import Request, ask_first, errors_as_messages, errors_on, page, paged, posted, view
from console.workspaces.overview import workspace_with_id
from core.changes import change
from formats.refusal import Conflict
from plugins import deletion_previews, secrets
from plugins.environment.mounts import mounts
from workspaces.access import Action, Standing, require
from workspaces.models import Workspace

_SALT = "console.secrets"


class _PastedValue(forms.Textarea):
    """A password field would turn a key's line breaks into spaces. Like one, this is never filled in."""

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
        self._secrets = workspace.secrets

    def shown_token(self) -> str:
        """When the newest value was set. A form that is refused comes back with the page's list as it is now."""
        newest = self._secrets.aggregate(newest=Max("set_at"))["newest"]
        return signing.dumps(newest.timestamp() if newest else 0, salt=_SALT)

    def refuse_unseen_value(self) -> None:
        """Inside the change that saves. A value is replaced only if it was already there when the page was made."""
        stored = self._secrets.filter(name=self.cleaned_data["name"]).first()
        shown_up_to = 0
        with suppress(signing.BadSignature):
            shown_up_to = signing.loads(self.data.get("shown", ""), salt=_SALT)
        if stored and self.cleaned_data["value"] and stored.set_at.timestamp() > shown_up_to:
            advice = "Enter yours again to replace theirs"
            raise Conflict(f"{stored.set_by} set {stored} while this page was open. {advice}.", field="value")

    def clean_value(self) -> str | None:
        # A browser sends each line break as CRLF, whatever was pasted.
        return str(self.cleaned_data["value"]).replace("\r\n", "\n") or None


@sensitive_post_parameters("value")
@view("GET", "POST")
def secrets_page(request: Request, pk: int) -> HttpResponse:
    workspace = workspace_with_id(request, pk)
    form = SecretForm(posted(request), workspace, {key: request.GET.get(key, "") for key in ("name", "masked")})
    if form.is_valid():
        require(request.user, Action.MANAGE_SECRETS, pk)
        with errors_on(form), change():
            form.refuse_unseen_value()
            saved = secrets.set_secret(workspace, **form.cleaned_data, actor=request.user)
            is_entered = form.cleaned_data["value"] is not None
            done = f"Saved {saved}. The Hub will never show it again." if is_entered else f"{saved} is now masked."
            messages.success(request, done)
            return redirect("console:secrets", pk)
    stored = {each.name: each for each in workspace.secrets.all()}
    mounted = {mount.name: mount for mount in mounts(workspace)}
    users = secrets.plugins_by_variable(workspace)

    def urgent_first(name: str) -> tuple[bool, str]:
        return name in stored and not stored[name].needs_replacing, name

    names = paged(request, sorted({*stored, *mounted, *secrets.sent_by_the_gateway(workspace)}, key=urgent_first))
    return page(
        request,
        "workspaces/secrets",
        workspace=workspace,
        form=form,
        names=names,
        rows=[(name, stored.get(name), mounted.get(name), users.get(name, [])) for name in names],
        masked=secrets.masked_secrets([stored[name] for name in names if name in stored]),
        manages=Standing.of(request.user).may(Action.MANAGE_SECRETS, pk),
    )


@view("POST")
def set_mounted(request: Request, pk: int, secret: str, mounted: bool) -> HttpResponse:
    with errors_as_messages(request):
        secrets.set_mounted(workspace_with_id(request, pk), secret, mounted=mounted, actor=request.user)
        messages.success(request, f"{'Mounted' if mounted else 'Unmounted'} {secret}, for agents that start from now.")
    return redirect("console:secrets", pk)


@view("GET", "POST")
def delete(request: Request, pk: int, secret: str) -> HttpResponse:
    workspace = workspace_with_id(request, pk)
    require(request.user, Action.MANAGE_SECRETS, pk)

    def act() -> HttpResponse:
        secrets.delete_secret(workspace, secret, actor=request.user)
        messages.success(request, f"Deleted {secret}.")
        return redirect("console:secrets", pk)

    return ask_first(
        request,
        f"Delete {secret}?",
        losses=lambda: deletion_previews.of_secret(workspace, secret),
        act=act,
        button="Delete the secret",
        back=reverse("console:secrets", args=[pk]),
    )


urlpatterns = [
    path("workspaces/<int:pk>/secrets/", secrets_page, name="secrets"),
    path("workspaces/<int:pk>/secrets/<slug:secret>/mount/", set_mounted, {"mounted": True}, name="mount_secret"),
    path("workspaces/<int:pk>/secrets/<slug:secret>/unmount/", set_mounted, {"mounted": False}, name="unmount_secret"),
    path("workspaces/<int:pk>/secrets/<slug:secret>/delete/", delete, name="delete_secret"),
]
