"""A Draft's page: what the Hub read, and for an Upgrade what it would change and clear."""

from __future__ import annotations

from uuid import UUID

from django.contrib import messages
from django.db import transaction
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import path
from django.views.decorators.debug import sensitive_post_parameters
from django_htmx.http import HttpResponseClientRefresh

from console.common.diffs import compared
from console.common.pages import Request, errors_on, page, requested_page, view
from console.policy.server_review_form import ServerReviewForm
from console.servers.adding import edit_again_url
from core.changes import change
from formats.refusal import Conflict
from installations.upgrades import confirming
from installations.upgrades.previews import Preview, draft_with_id, show_preview
from packages.catalogue import definition_to_apply, server_with_id, servers
from packages.draft_lifecycle import IS_REQUEST, NotReady, Requested, StalePreview
from packages.drafts import own_drafts, unconfirmed_drafts
from packages.models import Draft, Server
from policy.endpoints.lookups import endpoint_at
from workspaces.permissions import Action, Permissions

_STOPS_LISTED = 50


@view("GET")
def draft_list(request: Request) -> HttpResponse:
    return page(request, "servers/drafts", drafts=requested_page(request, own_drafts(request.user)))


@sensitive_post_parameters("ca_pem")
@view("GET", "POST")
def draft_page(request: Request, draft_id: UUID) -> HttpResponse:
    draft = draft_with_id(draft_id, viewer=request.user)
    if request.htmx:
        return HttpResponse(status=204) if draft.state == Draft.State.READING else HttpResponseClientRefresh()
    approval = _approval_form(request, draft)
    approving = approval if request.POST.get("approve") else None
    if request.method != "POST" or (approving and not approving.is_valid()):
        return _preview_page(request, draft, approval)
    try:
        if server := _confirm(request, draft, approving):
            return _after_confirming(request, server)
    except Requested:
        messages.success(request, "Your request is sent. Nothing changes until someone who may confirms it.")
        return redirect("console:draft", draft.pk)
    except StalePreview:
        messages.error(request, f"Nothing was changed, because {_why_stale(request, draft)}. Here is the new preview.")
    except Conflict as conflict:
        messages.error(request, str(conflict))
    except NotReady:
        messages.error(request, "Nothing was changed.")
    response = _preview_page(request, draft, approval)
    response.status_code = 400 if approval and approval.errors else 409
    return response


@view("POST")
def discard(request: Request, draft_id: UUID) -> HttpResponse:
    draft = draft_with_id(draft_id, viewer=request.user)
    confirming.discard(draft, actor=request.user)
    is_own = draft.reader_id == request.user.pk
    messages.success(request, "Discarded the Draft." if is_own else f"Declined the request of {draft.reader}.")
    has_more = is_own and own_drafts(request.user).exclude(IS_REQUEST).exists()
    return redirect("console:drafts" if has_more else "console:mcp")


def _confirm(request: Request, draft: Draft, approval: ServerReviewForm | None) -> Server | None:
    """Confirms, and approves in the same change. None if the approval was refused, which undoes both."""
    # Given none, the service would take the preview shown last, perhaps in another tab.
    fingerprint = request.POST.get("fingerprint") or "missing"
    if approval is None:
        # Not in a change of ours: `Requested` would roll that back, and the request with it.
        return confirming.confirm(draft, fingerprint=fingerprint, actor=request.user)
    with change():
        server = confirming.confirm(draft, fingerprint=fingerprint, actor=request.user)
        with errors_on(approval):
            approval.save(server, request.user)
            return server
        transaction.set_rollback(True)
    return None


def _why_stale(request: Request, draft: Draft) -> str:
    now = server_with_id(draft.name, viewer=request.user).revision
    if request.POST.get("from") == str(now.number):
        return "credentials or approvals that this depends on were entered or removed while you were looking"
    return f"{now.made_by} set {now.display_name} to {now.pin} while you were looking"


def _after_confirming(request: Request, server: Server) -> HttpResponse:
    revision = server.revision
    if revision.number > 1:
        messages.success(request, f"{revision.display_name} is now at {revision.pin}.")
        return redirect("console:server", server.pk)
    messages.success(request, f"Added {revision.display_name}.")
    if unconfirmed_drafts(request.user).exists():
        return redirect("console:drafts")
    return redirect("console:server", server.pk)


def _preview_page(request: Request, draft: Draft, approval: ServerReviewForm | None) -> HttpResponse:
    shown = show_preview(draft, viewer=request.user)
    if shown.revision is None:
        return page(request, "servers/draft_unread", draft=draft, preview=shown, again=edit_again_url(draft))
    context = {
        "draft": draft,
        "preview": shown,
        "revision": shown.revision,
        "again": edit_again_url(draft) if draft.reader_id == request.user.pk and not draft.requested_at else "",
        "approval": approval,
        "endpoint": endpoint_at(shown.revision.origin),
    }
    if shown.upgrades is None:
        return page(request, "servers/draft_new", **context)
    return page(request, "servers/draft_upgrade", **context, **_upgrade_context(request, shown, shown.upgrades))


def _upgrade_context(request: Request, shown: Preview, server: Server) -> dict[str, object]:
    return {
        "server": server,
        "rows": [compared(each.label, each.before, each.after) for each in shown.changes],
        "clears": requested_page(request, shown.clears),
        "stops": shown.stops[:_STOPS_LISTED],
        "stopped": len(shown.stops) + shown.stops_elsewhere,
        "more_stops": max(0, len(shown.stops) - _STOPS_LISTED),
        "cleared": len(shown.clears) + shown.clears_elsewhere,
        "installed": server.installations.count(),
    }


def _approval_form(request: Request, draft: Draft) -> ServerReviewForm | None:
    """The approval form, if the viewer is an operator and there is anything to approve."""
    if draft.manifest is None or not Permissions.of(request.user).may(Action.MANAGE_POLICY):
        return None
    definition = definition_to_apply(draft, servers().filter(pk=draft.name).first())
    form = ServerReviewForm(request.POST if "tier" in request.POST else None, draft.name, definition)
    return form if form.is_needed or form.is_bound else None


urlpatterns = [
    path("mcp/drafts/", draft_list, name="drafts"),
    path("mcp/drafts/<uuid:draft_id>/", draft_page, name="draft"),
    path("mcp/drafts/<uuid:draft_id>/discard/", discard, name="discard_draft"),
]
