"""Signing in with the provider, linking an account there, and changing a password."""

from __future__ import annotations

from typing import Any

from allauth.account import views as account
from allauth.account.forms import ChangePasswordForm
from allauth.account.utils import get_next_redirect_url, perform_login
from allauth.decorators import rate_limit
from django.conf import settings
from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.decorators import login_not_required
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import reverse_lazy

from console.common.pages import Request, errors_as_messages, view
from console.sign_in.joining import PASSWORD_RULE
from console.sign_in.provider import send_to_provider, verify_callback
from formats.refusal import Forbidden, NotFound
from workspaces.people import invitations
from workspaces.sign_in import has_password, link_identity, person_with, unlink_identity


class PasswordForm(ChangePasswordForm):  # type: ignore[misc]
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for field, label in zip(
            self.fields.values(), ["Current password", "New password", "New password again"], strict=True
        ):
            field.label, field.help_text = label, ""
            del field.widget.attrs["placeholder"]
        self.fields["password1"].help_text = PASSWORD_RULE


_change_password = account.PasswordChangeView.as_view(
    form_class=PasswordForm, success_url=reverse_lazy("console:account")
)


@login_not_required
@rate_limit(action="login")  # type: ignore[untyped-decorator]
@view("POST")
def sign_in(request: Request) -> HttpResponse:
    return send_to_provider(request, next=get_next_redirect_url(request) or "")


@view("POST")
def link(request: Request) -> HttpResponse:
    return send_to_provider(request, link_to=request.user.pk)


@view("POST")
def unlink(request: Request) -> HttpResponse:
    with errors_as_messages(request):
        unlink_identity(request.user)
        update_session_auth_hash(request, request.user)
        messages.success(request, f"You no longer sign in with {settings.HUB_OIDC_NAME}.")
    return redirect("console:account")


@login_not_required
@view("GET")
def callback(request: Request) -> HttpResponse:
    verified = verify_callback(request)
    identity, purpose, provider = verified.identity, verified.purpose, settings.HUB_OIDC_NAME
    if "link_to" in purpose:
        if purpose["link_to"] != request.user.pk:
            raise Forbidden("Only the person who began linking this account can finish it.")
        with errors_as_messages(request):
            link_identity(request.user, identity)
            update_session_auth_hash(request, request.user)
            messages.success(request, f"You can now sign in with {provider}, as {identity}.")
        return redirect("console:account")
    if "invitation" in purpose:
        person = invitations.accept(invitations.unused_invitation(purpose["invitation"]), purpose["username"], identity)
    elif known := person_with(identity):
        person = known
    else:
        raise Forbidden(
            f"Nobody on this Hub signs in as {identity}.",
            "Ask an operator for a link. If you have a password here, sign in with it and link your account.",
        )
    signed_in: HttpResponse = perform_login(request, person, redirect_url=purpose.get("next"))
    return signed_in


@view("GET", "POST")
def change_password(request: Request) -> HttpResponse:
    if not has_password(request.user):
        raise NotFound("You have no password on this Hub.")
    answer: HttpResponse = _change_password(request)
    return answer
