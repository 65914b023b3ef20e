"""A Draft's page: what the Hub read, with what an Upgrade would change or where a new server is to be installed."""

from __future__ import annotations

from dataclasses import dataclass
from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import path
from django.views.decorators.debug import sensitive_post_parameters
from django_htmx.http import HttpResponseClientRefresh

from console.common.diffs import compared
from console.common.ended_drafts import ended_draft_page
from console.common.pages import Request, page, posted_data, requested_page, view
from console.policy.server_review_form import ReviewForm
from console.servers.adding import edit_again_url
from console.setup.install_form import InstallForm
from console.setup.saving import approval_form_if_needed, approval_step, save_together
from formats.refusal import Conflict
from installations.example.definition import EXAMPLE_ID
from installations.policy.approval_problems import approval_problems
from installations.policy.server_review import review_server
from installations.setup.lookups import visible_setups
from installations.upgrades import confirming
from installations.upgrades.previews import Preview, draft_with_id, show_preview
from packages.catalogue import next_revision, server_with_id, servers
from packages.draft_lifecycle import IS_REQUEST, NotReady, Requested, StalePreview
from packages.drafts import own_drafts, unconfirmed_drafts
from packages.models import Draft, Server, SourceKind
from policy.endpoints.lookups import endpoint_at
from workspaces.permissions import Permissions

_STOPS_LISTED = 50


@view("GET")
def draft_list(request: Request) -> HttpResponse:
    return page(request, "servers/drafts", drafts=requested_page(request, own_drafts(request.user)))


@sensitive_post_parameters()
@view("GET", "POST")
def draft_page(request: Request, draft_id: UUID) -> HttpResponse:
    if ended := _ended_page(request, draft_id):
        return ended
    draft = draft_with_id(draft_id, viewer=request.user)
    # The page polls with no parameters. With some, htmx is redrawing a part of the form.
    if request.htmx and not (request.GET or request.POST):
        return HttpResponse(status=204) if draft.state == Draft.State.READING else HttpResponseClientRefresh()
    forms = _forms(request, draft)
    if posted_data(request) is None:
        return _preview_page(request, draft, forms)
    status = 409
    try:
        if _confirm(request, draft, forms):
            return _after_confirming(request, draft, forms)
        status = 400
    except Requested:
        messages.success(request, "Your request is sent. Nothing changes until someone who may confirms it.")
        return redirect("console:draft", draft.pk)
    except StalePreview:
        messages.error(request, f"Nothing was changed, because {_why_stale(request, draft)}. Here is the new preview.")
    except Conflict as conflict:
        messages.error(request, str(conflict))
    except NotReady:
        messages.error(request, "Nothing was changed.")
    response = _preview_page(request, draft, forms)
    response.status_code = status
    return response


@view("POST")
def discard(request: Request, draft_id: UUID) -> HttpResponse:
    if ended := ended_draft_page(request, draft_id):
        return ended
    draft = draft_with_id(draft_id, viewer=request.user)
    confirming.discard(draft, reason=request.POST.get("reason", ""), actor=request.user)
    is_own = draft.reader_id == request.user.pk
    messages.success(request, "Discarded the Draft." if is_own else f"Declined the request of {draft.reader}.")
    has_more = is_own and own_drafts(request.user).exclude(IS_REQUEST).exists()
    return redirect("console:drafts" if has_more else "console:mcp")


@dataclass(frozen=True)
class _Forms:
    """What can be done in the same step as confirming."""

    # The server as it would then be, which is not saved.
    server: Server | None = None
    approval: ReviewForm | None = None
    install: InstallForm | None = None


def _forms(request: Request, draft: Draft) -> _Forms:
    # Until it has been read, a hosted server has no lock to approve.
    if draft.manifest is None or (draft.is_hosted and draft.state != Draft.State.READY):
        return _Forms()
    stored = servers().filter(pk=draft.name).first()
    server = Server(id=draft.name, added_by=draft.reader, current=next_revision(draft, stored, actor=request.user))
    approval = approval_form_if_needed(request, server)
    if stored:
        # An operator is asked only about what the Upgrade brings.
        is_as_before = (
            approval and not approval.is_bound and approval.review == review_server(stored.pk, stored.definition)
        )
        return _Forms(server, None if is_as_before else approval)
    is_installing = "scope" in request.POST and "only_add" not in request.POST
    install = InstallForm(
        request, posted_data(request) if is_installing else None, server, Permissions.of(request.user)
    )
    return _Forms(server, approval, install if install.is_possible else None)


def _confirm(request: Request, draft: Draft, forms: _Forms) -> bool:
    """Confirms, approves and installs in one change. False if a form was refused, which undoes all three."""
    actor, install = request.user, forms.install

    def confirm() -> None:
        # Given no fingerprint, the service would take the preview shown last, perhaps in another tab.
        confirming.confirm(draft, fingerprint=request.POST.get("fingerprint") or "missing", actor=actor)

    def server() -> Server:
        return server_with_id(draft.name, viewer=actor)

    steps = approval_step(forms.approval, server, actor)
    if install and install.is_bound:
        steps.append((install, lambda: install.start(server(), draft_id=draft.pk)))
    if steps:
        return save_together((None, confirm), *steps)
    # Not in a change of ours: `Requested` would roll that back, and the request with it.
    confirm()
    return True


def _ended_page(request: Request, draft_id: UUID) -> HttpResponse | None:
    """A Draft that was installed as it was confirmed goes on as a Setup, under the same id."""
    if not request.htmx and visible_setups(Permissions.of(request.user)).filter(pk=draft_id).exists():
        return redirect("console:setup", draft_id)
    return ended_draft_page(request, draft_id)


def _why_stale(request: Request, draft: Draft) -> str:
    now = server_with_id(draft.name, viewer=request.user).revision
    if request.POST.get("from") == str(now.number):
        return "credentials or approvals that this depends on were entered or removed while you were looking"
    return f"{now.made_by} set {now.display_name} to {now.pin} while you were looking"


def _after_confirming(request: Request, draft: Draft, forms: _Forms) -> HttpResponse:
    if forms.install and forms.install.is_bound:
        return redirect("console:setup", draft.pk)
    server = server_with_id(draft.name, viewer=request.user)
    revision = server.revision
    if revision.number > 1:
        _tell_of_change(request, server)
        return redirect("console:server", server.pk)
    messages.success(request, f"Added {revision.display_name}.")
    if unconfirmed_drafts(request.user).exists():
        for problem in approval_problems([server]).get(server.pk, []):
            messages.warning(request, problem)
        return redirect("console:drafts")
    return redirect("console:server", server.pk)


def _tell_of_change(request: Request, server: Server) -> None:
    new, old = server.revisions.order_by("-number")[:2]
    said = f"Saved {new.display_name}." if old.pin == new.pin else f"{new.display_name} is now at {new.pin}."
    messages.success(request, said)
    if new.definition.program and new.definition.secrets and server.installations.filter(values=None).exists():
        messages.warning(request, "Next, open each Installation that has no values, and enter them.")


def _preview_page(request: Request, draft: Draft, forms: _Forms) -> HttpResponse:
    shown = show_preview(draft, viewer=request.user)
    if shown.revision is None or forms.server is None:
        return page(request, "servers/draft_unread", draft=draft, preview=shown, again=edit_again_url(draft))
    # The form would make a server with another id, at an address where the example then stops listening.
    is_new_example = draft.name == EXAMPLE_ID and not draft.meant_for
    may_go_back = draft.reader_id == request.user.pk and not draft.requested_at and not is_new_example
    context = {
        "draft": draft,
        "preview": shown,
        "revision": shown.revision,
        "again": edit_again_url(draft) if may_go_back else "",
        "approval": forms.approval,
        "needs_operator": bool(approval_problems([forms.server])),
        "endpoint": endpoint_at(shown.revision.origin),
    }
    if shown.upgrades is None:
        return page(request, "servers/draft_new", **context, form=forms.install)
    return page(request, "servers/draft_upgrade", **context, **_upgrade_context(request, shown, shown.upgrades))


def _upgrade_context(request: Request, shown: Preview, server: Server) -> dict[str, object]:
    return {
        "server": server,
        "is_upgrade": server.source_kind != SourceKind.HUB or any(each.field == "version" for each in shown.changes),
        "rows": [compared(each.label, each.before, each.after) for each in shown.changes],
        "clears": requested_page(request, shown.clears),
        "stops": shown.stops[:_STOPS_LISTED],
        "stopped": len(shown.stops) + shown.stops_elsewhere,
        "more_stops": max(0, len(shown.stops) - _STOPS_LISTED),
        "cleared": len(shown.clears) + shown.clears_elsewhere,
        "installed": server.installations.count(),
    }


urlpatterns = [
    path("mcp/drafts/", draft_list, name="drafts"),
    path("mcp/drafts/<uuid:draft_id>/", draft_page, name="draft"),
    path("mcp/drafts/<uuid:draft_id>/discard/", discard, name="discard_draft"),
]
