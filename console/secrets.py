"""A Workspace's secrets: who gets each, and setting, mounting and deleting them."""

from __future__ import annotations

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import path, reverse
from django.views.decorators.debug import sensitive_post_parameters

from console.forms import literal, secret
from console.pages import Request, ask_before, errors_as_messages, errors_on, one, page, paged, posted, view
from console.workspaces import workspace_with_id
from plugins import secrets
from plugins.environment import mounts
from workspaces.access import Action, Standing, require


class SecretForm(forms.Form):
    name = literal("Name", placeholder="LINEAR_TOKEN", help_text="As a plugin names it. An existing one is replaced.")
    value = secret("Value", help_text="Nobody can read it back from the Hub.")
    mount = forms.BooleanField(
        label="Mount automatically",
        required=False,
        help_text="Puts it in every agent's environment, where the agent can read it. Local servers need that. "
        "Remote servers don't: a secret that one names stays with the Gateway, mounted or not.",
    )


@sensitive_post_parameters("value")
@view("GET", "POST")
def secrets_page(request: Request, pk: int) -> HttpResponse:
    workspace = workspace_with_id(request, pk)
    form = SecretForm(posted(request), initial={"name": request.GET.get("name", "")})
    if form.is_valid():
        with errors_on(form):
            saved = secrets.set_secret(workspace, **form.cleaned_data, actor=request.user)
            messages.success(request, f"Saved {saved}. The Hub will never show it again.")
            return redirect("console:secrets", pk)
    stored = {each.name: each for each in workspace.secrets.defer("sealed")}
    mounted = {mount.name: mount for mount in mounts(workspace)}
    users = secrets.plugins_by_variable(workspace)
    wanted = secrets.sent_by_the_gateway(workspace)
    names = paged(request, sorted({*stored, *mounted, *wanted}, key=lambda name: (name in stored, name)))
    return page(
        request,
        "workspaces/secrets",
        workspace=workspace,
        form=form,
        names=names,
        rows=[(name, stored.get(name), mounted.get(name), users.get(name, [])) for name in names],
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
    if request.method == "POST":
        secrets.delete_secret(workspace, secret, actor=request.user)
        messages.success(request, f"Deleted {secret}.")
        return redirect("console:secrets", pk)
    found = one(workspace.secrets.all(), "secret", name=secret)
    users = ", ".join(secrets.plugins_by_variable(workspace).get(secret, []))
    return ask_before(
        request,
        f"Delete {found}?",
        destroys=[f"The value of {found} in {workspace}"],
        note=users and f"These plugins name it, and go without until it is set again: {users}.",
        button="Delete the secret",
        back=reverse("console:secrets", args=[pk]),
    )


urlpatterns = [
    path("workspaces/<int:pk>/secrets/", secrets_page, name="secrets"),
    path("workspaces/<int:pk>/secrets/<slug:secret>/mount/", set_mounted, {"mounted": True}, name="mount_secret"),
    path("workspaces/<int:pk>/secrets/<slug:secret>/unmount/", set_mounted, {"mounted": False}, name="unmount_secret"),
    path("workspaces/<int:pk>/secrets/<slug:secret>/delete/", delete, name="delete_secret"),
]
