"""An Installation's tools page: what agents may call, and the new and changed tools to approve or decline."""

from __future__ import annotations

from dataclasses import dataclass

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import path

from console.common.diffs import Row, compared_json, revealed
from console.common.pages import Request, errors_as_messages, page, requested_page, view
from console.installations.lookup import visible_installation
from console.installations.rules.switchboard import Switchboard, description_of
from formats.text import counted, quoted_line
from installations.models import Installation, ToolPin
from installations.rules.overview import RulesOverview
from installations.tools.access import ToolLimits
from installations.tools.pins import ListedTool, approve_tools, decline_tools, listed_tools
from workspaces.permissions import Action, Permissions, require


@dataclass(frozen=True)
class ToolSummary:
    name: str
    description: str
    state: str
    is_allowed: bool


@dataclass(frozen=True)
class ToolReview:
    tool: ListedTool
    name: str
    changed: list[Row]
    unchanged: list[Row]
    hides_text: bool


def summarize(tool: ListedTool, limits: ToolLimits) -> ToolSummary:
    pin = tool.pin
    if pin.kind == ToolPin.Kind.INSTRUCTIONS:
        return ToolSummary(pin.name, "What the server tells agents about itself.", tool.state, is_allowed=True)
    return ToolSummary(revealed(pin.name), description_of(pin), tool.state, limits.allows(pin.name))


@view("GET", "POST")
def tools_page(request: Request, pk: int) -> HttpResponse:
    installation = visible_installation(request, pk)
    if request.method == "POST" and not request.POST.keys() & Switchboard.BUTTONS:
        with errors_as_messages(request):
            _decide(request, installation)
        return redirect("console:tools", pk)
    if request.method == "POST":
        require(request.user, Action.MANAGE_INSTALLATIONS, installation.workspace_id)
    permissions = Permissions.of(request.user)
    tools = listed_tools(installation, request.user)
    board = Switchboard(request, installation, RulesOverview(installation, tools))
    if board.save():
        return redirect(request.get_full_path())
    waiting = requested_page(request, [tool for tool in tools if tool.is_waiting])
    declined = requested_page(request, [tool for tool in tools if tool.state == "declined"], parameter="declined")
    return page(
        request,
        "installations/tools",
        installation=installation,
        waiting=waiting,
        reviews=[_review(tool) for tool in waiting],
        declined=declined,
        declined_reviews=[_review(tool) for tool in declined],
        blocks=board.overview.limits.blocks_drift,
        may_approve=permissions.may(Action.APPROVE_TOOLS, installation.workspace_id),
        manages=permissions.may(Action.MANAGE_INSTALLATIONS, installation.workspace_id),
        **board.context(),
    )


def _decide(request: Request, installation: Installation) -> None:
    """The button's name says what the page showed, and what to do. Each value is a hash and its tool's name."""
    button = next((name for name in ("decline", "declined") if name in request.POST), "tool")
    hashes = {quoted_line(shown[:64]): shown[65:] for shown in request.POST.getlist(button)}
    if button == "decline":
        decline_tools(installation, hashes, actor=request.user)
    else:
        approve_tools(installation, hashes, declined_too=button == "declined", actor=request.user)
    messages.success(
        request, f"{'Declined' if button == 'decline' else 'Approved'} {counted(len(hashes), 'definition')}."
    )


def _review(tool: ListedTool) -> ToolReview:
    rows = compared_json(tool.approved.definition if tool.approved else None, tool.pin.definition)
    changed = [row for row in rows if row.changed or not tool.approved]
    unchanged = [row for row in rows if tool.approved and not row.changed]
    return ToolReview(tool, revealed(tool.pin.name), changed, unchanged, any(row.hides_text for row in rows))


urlpatterns = [path("mcp/installations/<int:pk>/tools/", tools_page, name="tools")]
