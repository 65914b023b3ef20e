"""A Setup's page: what became of it, what still waits, the form for the viewer's next step, and at last the tools."""

from __future__ import annotations

from typing import Any
from uuid import UUID

from django.db.models import Q
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import path, reverse
from django.views.decorators.debug import sensitive_post_parameters
from django_htmx.http import HttpResponseClientRefresh

from console.common.pages import Request, errors_as_messages, page, posted_data, requested_page, view
from console.installations.fix_buttons import FixButton, fix_button
from console.installations.forms import StoredValuesForm
from console.installations.tools import summarize
from console.setup.install_form import InstallForm
from console.setup.saving import Step, approval_form, approval_form_if_needed, approval_step, save_together
from console.setup.steps import steps_of
from formats.refusal import Conflict
from installations.editing.install import change_installation
from installations.health.status import State
from installations.models import Installation, SetupState, ToolPin
from installations.oauth.issuers import waits_for_operator
from installations.rules.overview import RulesOverview
from installations.setup import lifecycle
from installations.setup.lookups import setup_with_id
from installations.setup.progress import Progress, progress_of
from installations.tools.pins import listed_tools
from installations.users.access import may_use, why_closed
from packages.drafts import unconfirmed_drafts
from packages.models import Server, SourceKind
from plugins.hosting.awaited import awaited_by
from policy.endpoints.lookups import endpoint_at
from workspaces.permissions import Action, Permissions

TOOLS_SHOWN = 10
# The context of the page's forms, and the steps that would save those that were sent.
_Forms = tuple[dict[str, Any], list[Step]]


@sensitive_post_parameters()
@view("GET", "POST")
def setup_page(request: Request, setup_id: UUID) -> HttpResponse:
    setup, permissions = setup_with_id(setup_id, viewer=request.user), Permissions.of(request.user)
    progress = progress_of([setup], request.user.pk)[setup.pk]
    is_checking = bool(progress.status and progress.status.state == State.CHECKING)
    # The page polls with no parameters. With some, htmx is redrawing a part of the form.
    if request.htmx and not (request.GET or request.POST):
        return HttpResponse(status=204) if is_checking else HttpResponseClientRefresh()
    context: dict[str, Any] = {}
    steps: list[Step] = []
    if installation := progress.installation:
        context, steps = _to_finish(request, progress, installation, permissions)
    elif setup.server and progress.state == SetupState.REQUESTED:
        context, steps = _to_grant(request, progress, setup.server, permissions)
    if posted_data(request) is not None:
        with errors_as_messages(request):
            if not steps or (installation and "scope" in request.POST):
                raise Conflict("Nothing was changed: that step no longer waits for you.")
            if save_together(*steps):
                return redirect("console:setup", setup.pk)
    if setup.server and (installation or progress.state == SetupState.REQUESTED):
        context |= {"steps": steps_of(progress, setup.server), "revision": setup.server.revision}
    return page(
        request,
        "setup/setup",
        setup=setup,
        server=setup.server,
        progress=progress,
        is_checking=is_checking,
        may_decline=lifecycle.may_decline(progress, permissions),
        longest_reason=lifecycle.MAX_NOTE_LENGTH,
        other_drafts=unconfirmed_drafts(request.user).count(),
        **context,
    )


@view("POST")
def decline(request: Request, setup_id: UUID) -> HttpResponse:
    setup = setup_with_id(setup_id, viewer=request.user)
    with errors_as_messages(request):
        lifecycle.decline(setup, request.POST.get("reason", ""), actor=request.user)
    return redirect("console:setup", setup_id)


def _to_grant(request: Request, progress: Progress, server: Server, permissions: Permissions) -> _Forms:
    setup = progress.setup
    if not permissions.may(Action.MANAGE_INSTALLATIONS, setup.workspace_id):
        return {}, []
    form = InstallForm(request, posted_data(request), server, permissions, granting=setup)
    approval = approval_form_if_needed(request, server)
    steps = approval_step(approval, lambda: server, request.user)
    steps.append((form, lambda: lifecycle.grant(setup, form.choices(), actor=request.user)))
    return {"form": form, "approval": approval, "endpoint": endpoint_at(server.revision.origin)}, steps


def _to_finish(request: Request, progress: Progress, installation: Installation, permissions: Permissions) -> _Forms:
    server, status = installation.server, progress.status
    assert status
    approval = approval_form(request, server, is_optional=False)
    button = None if progress.for_operator else fix_button(installation, status, permissions)
    if approval and not approval.is_bound:
        # Connect asks the issuer again, and shows an operator all that it needs with one button to allow it.
        if progress.for_operator and progress.for_operator == waits_for_operator(installation):
            button = FixButton("Review its sign-in", reverse("console:connect", args=[installation.pk]), posts=True)
        if button or not progress.for_operator:
            approval = None
    steps, values = approval_step(approval, lambda: server, request.user), None
    is_entering = "shown" in request.POST
    # Personal keys have a page of their own, to which the button leads.
    may_enter = permissions.may(Action.MANAGE_INSTALLATIONS, installation.workspace_id) and not installation.is_personal
    # One form at a time: sending the approval would lose a key that was typed beside it.
    if may_enter and server.definition.secrets and (is_entering or (progress.needs_credential and not approval)):
        values = form = StoredValuesForm(posted_data(request) if is_entering else None, installation, request.user)
        if is_entering:
            steps.append((form, lambda: change_installation(installation, **form.edits(), actor=request.user)))
    listed = [each for each in listed_tools(installation, request.user) if each.pin.kind == ToolPin.Kind.TOOL]
    tools, overview = requested_page(request, listed, size=TOOLS_SHOWN), RulesOverview(installation, listed)
    return {
        "installation": installation,
        "why_closed": "" if may_use(installation, request.user) else why_closed(installation, request.user.username),
        "awaited": next(iter(awaited_by(server, Q(workspace=installation.workspace_id))), None),
        "first_repo": installation.repos.first(),
        "approval": approval,
        "endpoint": endpoint_at(server.revision.origin),
        "values": values,
        "fix_button": None if values else button,
        # A mistyped URL, or a key that the definition lacks, is mended only there.
        "offers_edit": status.state == State.UNREACHABLE and server.source_kind == SourceKind.HUB,
        "tools": tools,
        "overview": overview,
        "summaries": [(each.pin.name, summarize(each, overview.limits)) for each in tools],
    }, steps


urlpatterns = [
    path("mcp/setups/<uuid:setup_id>/", setup_page, name="setup"),
    path("mcp/setups/<uuid:setup_id>/decline/", decline, name="decline_setup"),
]
