"""Notes and says what became of an Approval."""

from __future__ import annotations

from collections.abc import Mapping
from uuid import UUID

from sessions.approvals.lapsing import SESSION_ENDED
from sessions.approvals.rights import who_decides
from sessions.approvals.states import State, is_over, is_standing, state_of
from sessions.models import Approval, Session


def note_outcomes(outcomes: Mapping[UUID, str]) -> None:
    for approval_id, outcome in outcomes.items():
        Approval.objects.filter(pk=approval_id).update(outcome=outcome)


def summary(approval: Approval) -> str:
    match state_of(approval):
        case State.WAITING:
            return f"It waits for {who_decides(approval)}."
        case State.DENIED:
            return f"{approval.decider} said no" + (f": {approval.reason}" if approval.reason else ".")
        case State.APPROVED:
            return _of_yes(approval)
    if approval.decider:
        return f"{approval.decider} said yes, but that has lapsed. {_cause(approval, 'No call took it in time.')}"
    return f"It has lapsed. {_cause(approval, 'Nobody decided in time.')}"


def _of_yes(approval: Approval) -> str:
    said = f"{approval.decider} said yes{', for the rest of the Session' if is_standing(approval) else ''}."
    if approval.spent_at:
        return f"{said} The call was let go{f', and its outcome was {approval.outcome}' if approval.outcome else ''}."
    if approval.for_session or is_over(approval):
        return said
    return f"{said} {approval.session.member if approval.session.is_trial else 'The agent'} has yet to take it."


def _cause(approval: Approval, out_of_time: str) -> str:
    if approval.state == State.LAPSED:
        return approval.reason or out_of_time
    return SESSION_ENDED if approval.session.state == Session.State.ENDED else out_of_time
