"""What the parts of the approval form that ask the server have in common."""

from __future__ import annotations

from uuid import UUID

from django import forms

from console.common.pages import Request
from formats.manifests.definition import Definition
from formats.refusal import NotFound
from installations.upgrades.previews import draft_with_id
from packages.catalogue import server_with_id
from workspaces.permissions import Action, require


class LateCheckboxes(forms.MultipleChoiceField):
    """Checkboxes whose choices may come or change after the form is made. The service checks their values."""

    def valid_value(self, value: str) -> bool:
        return True


def reviewed_definition(request: Request, server_id: str = "", draft_id: UUID | None = None) -> tuple[str, Definition]:
    require(request.user, Action.MANAGE_POLICY)
    server_id, definition = _definition(request, server_id, draft_id)
    if definition.program:
        raise NotFound("A hosted server has no certificate and no issuer.")
    return server_id, definition


def _definition(request: Request, server_id: str, draft_id: UUID | None) -> tuple[str, Definition]:
    if draft_id is None:
        return server_id, server_with_id(server_id, viewer=request.user).definition
    draft = draft_with_id(draft_id, viewer=request.user)
    if draft.manifest is None:
        raise NotFound("This Draft names no server yet.")
    return draft.name, draft.package().definition
