"""Making an account from an invitation's link."""

from __future__ import annotations

from django import forms
from django.contrib.auth import login
from django.contrib.auth.decorators import login_not_required
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import path
from django.views.decorators.debug import sensitive_post_parameters

from console.forms import LITERAL, secret
from console.pages import Request, errors_on, page, posted, view
from workspaces.invitations import accept, open_invitation


class JoinForm(forms.Form):
    username = forms.CharField(
        label="User name", widget=forms.TextInput(LITERAL | {"autocomplete": "username", "autofocus": True})
    )
    # The sign-in form keeps a password's spaces, so this one must.
    password = secret("Password", strip=False, help_text="At least 10 characters, and not a common one.")
    repeated = secret("Password again", strip=False)

    def clean_repeated(self) -> None:
        if self.cleaned_data["repeated"] != self.data.get("password"):
            raise forms.ValidationError("The two passwords differ.")


@login_not_required
@sensitive_post_parameters()
@view("GET", "POST")
def join(request: Request, token: str) -> HttpResponse:
    invitation = open_invitation(token)
    form = JoinForm(posted(request))
    if form.is_valid():
        with errors_on(form):
            login(request, accept(token, form.cleaned_data["username"], form.cleaned_data["password"]))
            return redirect("console:mcp")
    return page(request, "join", form=form, invitation=invitation)


urlpatterns = [path("join/<str:token>/", join, name="join")]
