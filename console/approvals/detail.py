"""The page on which a person reads one call and says yes or no."""

from __future__ import annotations

from datetime import timedelta
from typing import Any
from uuid import UUID

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import path, reverse
from django.utils import timezone
from django.views.decorators.debug import sensitive_variables

from console.approvals.argument_markup import name_warnings, shown_arguments
from console.common.pages import Request, errors_as_messages, errors_on, page, posted_data, row_or_404, view
from console.installations.connections import next_page
from core.confirmations import fingerprint_of
from formats.refusal import Refusal
from sessions.approvals import deciding
from sessions.approvals.arguments import readable_arguments
from sessions.approvals.background import asking_rule, pinned_description
from sessions.approvals.outcomes import summary
from sessions.approvals.rights import Viewer, who_decides
from sessions.approvals.states import State, state_of
from sessions.models import Approval

# For this long after a call took the yes, the page looks for its outcome.
_AWAITS_OUTCOME_FOR = timedelta(minutes=10)


class DecisionForm(forms.Form):
    reason = forms.CharField(
        label="Reason for a no (optional)",
        required=False,
        help_text="The agent is told it.",
        # Not an input, in which Enter would press the form's first button.
        widget=forms.Textarea({"rows": 2, "maxlength": deciding.MAX_REASON_LENGTH}),
    )


@sensitive_variables()
@view("GET", "POST")
def approval_page(request: Request, pk: UUID) -> HttpResponse:
    viewer, form = Viewer.of(request.user), DecisionForm(posted_data(request))
    if request.htmx:
        approval = row_or_404(viewer.approvals().defer("sealed_arguments"), "call", pk=pk)
        progress = _progress(approval, viewer)
        return page(request, "approvals/update", has_changed=request.GET.get("seen") != progress["seen"], **progress)
    if form.is_valid():
        with errors_on(form):
            _decide(request, row_or_404(viewer.approvals(), "call", pk=pk), form.cleaned_data["reason"])
            return redirect("console:approval", pk)
    approval = row_or_404(viewer.approvals(), "call", pk=pk)
    arguments = readable_arguments(approval, viewer)
    return page(
        request,
        "approvals/approval",
        form=form,
        arguments=None if arguments is None else shown_arguments(arguments),
        may_read=viewer.may_read_arguments(approval),
        name_warnings=name_warnings(approval.tool),
        rule=asking_rule(approval),
        description=pinned_description(approval),
        **_progress(approval, viewer),
    )


@view("POST")
def withdraw(request: Request, pk: UUID) -> HttpResponse:
    with errors_as_messages(request):
        deciding.withdraw(row_or_404(Viewer.of(request.user).approvals(), "call", pk=pk), actor=request.user)
        messages.success(request, "Took the yes back.")
    return redirect(next_page(request) or reverse("console:approval", args=[pk]))


def _decide(request: Request, approval: Approval, reason: str) -> None:
    match request.POST.get("decision"):
        case "deny":
            deciding.deny(approval, reason, actor=request.user)
        case "approve" | "approve_for_session" as decision:
            deciding.approve(approval, for_session=decision != "approve", actor=request.user)
        case _:
            raise Refusal("Press one of the buttons to say yes or no.")


def _progress(approval: Approval, viewer: Viewer) -> dict[str, Any]:
    """The parts of the page that change by themselves."""
    now, state, said = timezone.now(), state_of(approval), summary(approval)
    can_withdraw = deciding.can_be_withdrawn(approval)
    awaits_outcome = approval.spent_at and not approval.outcome and now < approval.spent_at + _AWAITS_OUTCOME_FOR
    minutes, seconds = divmod(max(0, int((approval.lapses_at - now).total_seconds())), 60)
    return {
        "approval": approval,
        "state": state,
        "summary": said,
        "decides": who_decides(approval),
        "may_say_yes": viewer.may_say_yes(approval),
        "may_stand": deciding.may_stand_for_session(approval),
        "can_withdraw": can_withdraw,
        "time_left": f"{minutes}:{seconds:02}",
        "may_change": state == State.WAITING or awaits_outcome or (can_withdraw and now < approval.lapses_at),
        "seen": fingerprint_of([said, viewer.may_say_yes(approval)]),
    }


urlpatterns = [
    path("approvals/<uuid:pk>/", approval_page, name="approval"),
    path("approvals/<uuid:pk>/withdraw/", withdraw, name="withdraw_approval"),
]
