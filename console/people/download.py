"""The public page from which members install hubctl, and the wheel that it links."""

from __future__ import annotations

import shlex

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.http import HttpResponse
from django.urls import path, reverse

from console.common.pages import Request, page, view
from core.hubctl_wheel import current_wheel

# Built as the process starts, so that the wheel matches the running code even if the files change later.
_wheel = current_wheel()


@login_not_required
@view("GET")
def download(request: Request) -> HttpResponse:
    url = shlex.quote(settings.HUB_PUBLIC_URL + reverse("console:download_wheel"))
    commands = {
        "uv": f"uv tool install {url}",
        # Without --force, pipx leaves an installed version as it is.
        "pipx": f"pipx install --force {url}",
        "login": f"hubctl login {shlex.quote(settings.HUB_PUBLIC_URL)}",
    }
    return page(request, "download", wheel=_wheel, commands=commands)


@login_not_required
@view("GET")
def download_wheel(request: Request) -> HttpResponse:
    return HttpResponse(_wheel.content, content_type="application/octet-stream")


urlpatterns = [
    path("download/", download, name="download"),
    path(f"download/{_wheel.filename}", download_wheel, name="download_wheel"),
]
