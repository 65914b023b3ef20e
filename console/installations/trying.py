"""Trying a tool from the browser."""

from __future__ import annotations

import json
from typing import Any

import mcp_types as types
from django import forms
from django.http import HttpResponse
from django.urls import path
from django.views.decorators.debug import sensitive_post_parameters

from console.common.pages import Request, errors_on, page, posted_data, requested_page, search_text, view
from console.common.pickers import PickOne
from console.installations.lookup import visible_installation
from console.installations.tool_argument_fields import as_json, encodable
from console.installations.tool_argument_forms import JsonForm, has_form, posted_form, switched
from console.installations.tools import summarize
from formats.refusal import NotFound
from formats.text import quoted_line
from gateway.try_tool import MAX_SECONDS, try_tool
from installations.models import Installation, ToolPin
from installations.tools.access import tool_limits
from installations.tools.pins import ListedTool, listed_tools
from workspaces.permissions import Action, Permissions
from workspaces.teams.repos import visible_repos
from workspaces.teams.workspaces import visible_workspaces

MAX_SHOWN = 100_000


class SessionForm(forms.Form):
    """Where the call's Session runs, which policy can depend on."""

    def __init__(self, request: Request, installation: Installation) -> None:
        super().__init__(posted_data(request))
        places: Any = visible_workspaces(request.user, Action.START_SESSION)
        if installation.scope == Installation.Scope.REPOS:
            places = visible_repos(request.user, Action.START_SESSION).filter(installations=installation)
        elif installation.workspace_id:
            places = places.filter(pk=installation.workspace_id)
        self.some = list(places[:2])
        self.fields["place"] = PickOne(places, label="As a Session on", initial=next(iter(self.some), None))


@sensitive_post_parameters()
@view("GET", "POST")
def try_a_tool(request: Request, pk: int) -> HttpResponse:
    installation = visible_installation(request, pk)
    frame = {
        "installation": installation,
        "manages": Permissions.of(request.user).may(Action.MANAGE_INSTALLATIONS, installation.workspace_id),
    }
    listed = listed_tools(installation, request.user)
    # Of several versions, the one that the server shows now: that is what a call would meet.
    in_order = sorted(listed, key=lambda each: (each.pin.name, each.is_current))
    tools = {each.pin.name: each for each in in_order if each.pin.kind == ToolPin.Kind.TOOL}
    if "tool" not in request.GET:
        search = search_text(request)
        found = requested_page(request, [tool for name, tool in tools.items() if search.casefold() in name.casefold()])
        limits = tool_limits(installation)
        rows = [(tool.pin.name, summarize(tool, limits)) for tool in found]
        return page(request, "installations/pick_tool", **frame, found=found, rows=rows, search=search)
    if (tool := tools.get(request.GET["tool"])) is None:
        raise NotFound(f"{installation} has no tool {quoted_line(request.GET['tool'])}.")
    return page(request, "installations/try", **frame, **_tried(request, installation, tool))


def _tried(request: Request, installation: Installation, tool: ListedTool) -> dict[str, Any]:
    definition = json.loads(tool.pin.definition)
    schema, hints = definition.get("inputSchema"), definition.get("annotations")
    form, where = posted_form(posted_data(request), schema), SessionForm(request, installation)
    shown: dict[str, Any] = {}
    if form.is_bound and ("as_fields" if isinstance(form, JsonForm) else "as_json") in request.POST:
        form = switched(form, schema)
    elif form.is_valid() and where.is_valid():
        with errors_on(form):
            place = where.cleaned_data["place"]
            trial = try_tool(installation, place, tool.pin.name, form.typed(), actor=request.user)
            shown = {"trial": trial, "parts": _parts(trial.result) if trial.result else []}
    return shown | {
        "form": form,
        "where": where,
        "seconds": MAX_SECONDS,
        "is_json": isinstance(form, JsonForm),
        "has_form": has_form(schema),
        "schema": as_json(schema),
        "tool": summarize(tool, tool_limits(installation)),
        "only_reads": isinstance(hints, dict) and hints.get("readOnlyHint") is True,
    }


def _parts(result: types.CallToolResult) -> list[tuple[str, str]]:
    """Each part's label and text. Nothing from a server is rendered, or loaded."""
    parts = [_part(each) for each in result.content]
    if result.structured_content is not None:
        parts.append(("Structured content", as_json(result.structured_content)))
    shown: list[tuple[str, str]] = []
    room = MAX_SHOWN
    for label, text in parts:
        if len(text) >= room:
            return [*shown, (f"{label}, cut short: this page shows {MAX_SHOWN:,} characters", encodable(text[:room]))]
        shown.append((label, encodable(text)))
        # So that countless empty parts run out of room too.
        room = max(0, room - max(len(text), 1000))
    return shown


def _part(block: types.ContentBlock) -> tuple[str, str]:
    match block:
        case types.TextContent():
            return "Text", block.text
        case types.ImageContent() | types.AudioContent():
            return block.type.capitalize(), f"{block.mime_type}, {len(block.data) * 3 // 4:,} bytes, not shown"
        case types.EmbeddedResource(resource=types.TextResourceContents() as resource):
            return f"Resource {quoted_line(str(resource.uri))}", resource.text
        case types.EmbeddedResource():
            return "Resource", f"{block.resource.uri}, not text"
    return "Link to a resource", str(block.uri)


urlpatterns = [path("mcp/installations/<int:pk>/try/", try_a_tool, name="try")]
