"""The runner's status. Other pages load it into themselves late, since the runner may be slow to answer."""

from __future__ import annotations

from django.http import HttpResponse
from django.urls import path

from console.common.pages import Request, page, view
from packages.hosted.runner_status import runner_status


@view("GET")
def runner_page(request: Request) -> HttpResponse:
    return page(request, "servers/runner", runner=runner_status(actor=request.user))


urlpatterns = [path("mcp/runner/", runner_page, name="runner")]
