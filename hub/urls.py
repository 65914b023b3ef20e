from __future__ import annotations

from allauth.account.decorators import secure_admin_login
from django.contrib import admin
from django.contrib.auth.decorators import login_not_required
from django.urls import include, path, register_converter


class ServerIdConverter:
    """A scoped name holds one slash, and a plugin's server two."""

    regex = r"plugin:[^/\x00]+/[^/\x00]+/[^/\x00]+|@[^/\x00]+/[^/\x00]+|[^@/\x00][^/\x00]*"

    def to_python(self, value: str) -> str:
        return value

    def to_url(self, value: str) -> str:
        return value


register_converter(ServerIdConverter, "server_id")

# Admin has no sign-in of its own, which would go round the throttle.
admin.site.login = login_not_required(secure_admin_login(admin.site.login))  # type: ignore[method-assign]

handler500 = "hub.failures.server_error"

urlpatterns = [
    path("accounts/", include("console.sign_in.urls")),
    path("admin/", admin.site.urls),
    path("", include("api.urls")),
    path("", include("console.urls")),
]
