"""Trying a tool from the browser."""

from __future__ import annotations

import json
from typing import Any
from urllib.parse import urlencode
from uuid import UUID

from django import forms
from django.http import HttpResponse
from django.urls import path
from django.views.decorators.debug import sensitive_post_parameters

from console.approvals.argument_markup import shown_arguments, shown_name
from console.common.pages import (
    Request,
    errors_as_messages,
    errors_on,
    page,
    posted_data,
    requested_page,
    row_or_404,
    search_text,
    view,
)
from console.common.pickers import PickOne
from console.installations.lookup import visible_installation
from console.installations.tool_argument_fields import as_json
from console.installations.tool_argument_forms import JsonForm, filled_form, has_form, posted_form, switched
from console.installations.tool_results import result_parts
from console.installations.tools import summarize
from formats.refusal import NotFound
from formats.text import quoted_line
from gateway.trial_client import MAX_SECONDS
from gateway.try_tool import Trial, run_tried_call, try_tool
from installations.models import Installation, ToolPin
from installations.tools.access import tool_limits
from installations.tools.pins import ListedTool, listed_tools
from installations.users.access import may_use, why_closed
from policy.failures.denial import Code
from sessions import trials
from sessions.approvals.arguments import readable_arguments
from sessions.approvals.outcomes import summary
from sessions.approvals.rights import Viewer, who_decides
from sessions.approvals.states import state_of
from sessions.models import Approval, Session
from workspaces.permissions import Action, Permissions
from workspaces.teams.repos import visible_repos
from workspaces.teams.workspaces import visible_workspaces

MAX_UNFINISHED_SHOWN = 10


class SessionForm(forms.Form):
    """Where the call's Session runs, which policy can depend on."""

    def __init__(self, request: Request, installation: Installation, earlier: Session | None = None) -> None:
        super().__init__(None if earlier else posted_data(request))
        places: Any = visible_workspaces(request.user, Action.START_SESSION)
        if installation.scope == Installation.Scope.REPOS:
            places = visible_repos(request.user, Action.START_SESSION).filter(installations=installation)
        elif installation.workspace_id:
            places = places.filter(pk=installation.workspace_id)
        self.some = list(places[:2])
        first = (earlier.repo or earlier.workspace) if earlier else next(iter(self.some), None)
        self.fields["place"] = PickOne(places, label="As a Session on", initial=first)


@sensitive_post_parameters()
@view("GET", "POST")
def try_a_tool(request: Request, pk: int) -> HttpResponse:
    installation = visible_installation(request, pk)
    approval = _named_approval(request, installation)
    if approval and "news" in request.GET:
        return _news(request, approval)
    frame: dict[str, Any] = {
        "installation": installation,
        "manages": Permissions.of(request.user).may(Action.MANAGE_INSTALLATIONS, installation.workspace_id),
    }
    listed = listed_tools(installation, request.user)
    # Of several versions, the one that the server shows now: that is what a call would meet.
    in_order = sorted(listed, key=lambda each: (each.pin.name, each.is_current))
    tools = {each.pin.name: each for each in in_order if each.pin.kind == ToolPin.Kind.TOOL}
    if (name := approval.tool if approval else request.GET.get("tool")) is None:
        search = search_text(request)
        found = requested_page(request, [tool for name, tool in tools.items() if search.casefold() in name.casefold()])
        limits = tool_limits(installation)
        rows = [(tool.pin.name, summarize(tool, limits)) for tool in found]
        frame["unfinished"] = _unfinished(request, installation)
        return page(request, "installations/pick_tool", **frame, found=found, rows=rows, search=search)
    if (tool := tools.get(name)) is None:
        raise NotFound(f"{installation} has no tool {quoted_line(name)}.")
    return page(request, "installations/try", **frame, **_tried(request, installation, tool, approval))


def _tried(request: Request, installation: Installation, tool: ListedTool, approval: Approval | None) -> dict[str, Any]:
    """`approval` is that of an earlier call, which the page showed or is to show."""
    definition = json.loads(tool.pin.definition)
    schema, hints = definition.get("inputSchema"), definition.get("annotations")
    data, trial = posted_data(request), None
    is_decision = bool(approval and data and "decision" in data)
    if approval and (is_decision or data is None):
        # Read first, since the arguments are erased when the call has run or is cancelled.
        text = readable_arguments(approval, Viewer.of(request.user))
        form = posted_form(None, schema) if text is None else filled_form(json.loads(text), schema)
        where = SessionForm(request, installation, approval.session)
    else:
        form, where = posted_form(data, schema), SessionForm(request, installation)
    if approval and is_decision:
        with errors_as_messages(request):
            trial = _follow_decision(request, installation, approval)
    elif data and ("as_fields" if isinstance(form, JsonForm) else "as_json") in data:
        form = switched(form, schema)
    elif data and form.is_valid() and where.is_valid():
        with errors_on(form):
            trial = try_tool(installation, where.cleaned_data["place"], tool.pin.name, form.typed(), actor=request.user)
            if approval and approval.session != trial.session:
                trials.drop_if_unconfirmed(approval, actor=request.user)
    approval = trial.approval if trial else approval
    approval = approval and trials.tried_calls(installation, request.user).filter(pk=approval.pk).first()
    return {
        "address": f"{request.path}?{urlencode({'approval': approval.pk} if approval else {'tool': tool.pin.name})}",
        "trial": None if trial and approval and trial.code == Code.APPROVAL_PENDING else trial,
        "parts": result_parts(trial.result) if trial and trial.result else [],
        "asked": approval and _asked(request, approval),
        "unfinished": [each for each in _unfinished(request, installation) if each != approval],
        "closed": "" if may_use(installation, request.user) else why_closed(installation, request.user.username),
        "form": form,
        "where": where,
        "seconds": MAX_SECONDS,
        "is_json": isinstance(form, JsonForm),
        "has_form": has_form(schema),
        "schema": as_json(schema),
        "tool": summarize(tool, tool_limits(installation)),
        "only_reads": isinstance(hints, dict) and hints.get("readOnlyHint") is True,
    }


def _named_approval(request: Request, installation: Installation) -> Approval | None:
    if "approval" not in request.GET:
        return None
    try:
        wanted = UUID(request.GET["approval"])
    except ValueError:
        wanted = None
    return row_or_404(trials.tried_calls(installation, request.user), "tried call of yours", pk=wanted)


def _unfinished(request: Request, installation: Installation) -> list[Approval]:
    approvals = trials.unfinished(trials.tried_calls(installation, request.user))
    return list(approvals.defer("sealed_arguments")[:MAX_UNFINISHED_SHOWN])


def _follow_decision(request: Request, installation: Installation, approval: Approval) -> Trial | None:
    if request.POST["decision"] == "run":
        return run_tried_call(installation, approval, actor=request.user)
    trials.cancel(approval, actor=request.user)
    return None


def _asked(request: Request, approval: Approval) -> dict[str, Any]:
    viewer, state = Viewer.of(request.user), state_of(approval)
    text = readable_arguments(approval, viewer)
    return {
        "approval": approval,
        "seconds": MAX_SECONDS,
        "state": _shown_state(approval),
        "is_theirs": state == Approval.State.WAITING and viewer.may_say_yes(approval),
        "who": who_decides(approval),
        "summary": summary(approval),
        "tool": shown_name(approval.tool),
        "arguments": text and shown_arguments(text),
    }


def _shown_state(approval: Approval) -> str:
    return "sent" if approval.spent_at else state_of(approval)


def _news(request: Request, approval: Approval) -> HttpResponse:
    """For the page's poll, which names the state that it shows."""
    if request.GET["news"] == _shown_state(approval):
        return HttpResponse(status=204)
    return page(request, "installations/parts/tried_call", asked=_asked(request, approval))


urlpatterns = [path("mcp/installations/<int:pk>/try/", try_a_tool, name="try")]
