"""Admin's "Change password" page, saved through the same service as the console's."""

from __future__ import annotations

from typing import Any

from allauth.decorators import rate_limit
from django.contrib import admin
from django.contrib.admin.forms import AdminPasswordChangeForm
from django.contrib.auth.views import PasswordChangeView
from django.http import Http404, HttpRequest, HttpResponseBase
from django.urls import reverse

from workspaces.models import User
from workspaces.people.accounts import set_password
from workspaces.sign_in import has_password


class OwnPasswordForm(AdminPasswordChangeForm):
    def save(self, commit: bool = True) -> Any:
        assert isinstance(self.user, User)
        set_password(self.user, self.cleaned_data["new_password1"], actor=self.user)
        return self.user


@rate_limit(action="change_password")  # type: ignore[untyped-decorator]
def change_own_password(request: HttpRequest) -> HttpResponseBase:
    if not (isinstance(request.user, User) and has_password(request.user)):
        raise Http404
    return PasswordChangeView.as_view(
        form_class=OwnPasswordForm,
        success_url=reverse("admin:password_change_done"),
        extra_context=admin.site.each_context(request),
    )(request)
