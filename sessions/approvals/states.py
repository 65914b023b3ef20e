"""What state an Approval is in now, whether or not the sweep has stored that yet."""

from __future__ import annotations

from django.db.models import Exists, OuterRef, Q
from django.utils import timezone

from sessions.approvals.lapsing import OPEN
from sessions.lifecycle import in_state
from sessions.models import Approval, Session

State = Approval.State

# A yes that stands for its tool for as long as its Session lasts.
STANDING_YES = Q(state=State.APPROVED, for_session=True)


def state_of(approval: Approval) -> str:
    is_open = approval.state == State.WAITING or (is_unspent_yes(approval) and not approval.for_session)
    return State.LAPSED if is_open and is_over(approval) else approval.state


def is_unspent_yes(approval: Approval) -> bool:
    return approval.state == State.APPROVED and approval.spent_at is None


def is_over(approval: Approval) -> bool:
    return approval.lapses_at <= timezone.now() or approval.session.state == Session.State.ENDED


def is_standing(approval: Approval) -> bool:
    return approval.state == State.APPROVED and approval.for_session and approval.session.state != Session.State.ENDED


def over() -> Q:
    """The filter for `is_over`."""
    # Correlated, so that the database looks up one Session for each Approval and lists no others.
    ended = Session.objects.filter(in_state(Session.State.ENDED), pk=OuterRef("session"))
    return Q(lapses_at__lte=timezone.now()) | Q(Exists(ended))


def approvals_in_state(state: str) -> Q:
    """The filter for `state_of`."""
    has_lapsed = OPEN & over()
    return Q(state=state) | has_lapsed if state == State.LAPSED else Q(state=state) & ~has_lapsed
