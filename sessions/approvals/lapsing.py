"""Ends Approvals before their time, so that no call can join or spend them."""

from __future__ import annotations

from django.db.models import Q, QuerySet

from sessions.models import Approval

State = Approval.State
SESSION_ENDED = "Its Session has ended."

# The Approvals that may yet let one call go: those that wait, and each yes for one call that none has taken.
OPEN = Q(state=State.WAITING) | Q(state=State.APPROVED, spent_at=None, for_session=False)


def lapse(approvals: QuerySet[Approval], why: str) -> int:
    """Lapses those that are open, and returns how many. People are shown `why`, a sentence."""
    return approvals.filter(OPEN).update(state=State.LAPSED, reason=why, call_digest=None, sealed_arguments=b"")


def close(approvals: QuerySet[Approval], why: str) -> None:
    """Like `lapse`, and it also erases the arguments of those that were decided."""
    lapse(approvals, why)
    approvals.exclude(call_digest=None, sealed_arguments=b"").update(call_digest=None, sealed_arguments=b"")


def close_all_restored() -> None:
    """Since the backup was made, any yes in it may have been spent or taken back, and any waiting call decided."""
    Approval.objects.filter(for_session=True).update(for_session=False)
    close(Approval.objects.all(), "The Hub was restored from a backup, and does not know what happened after that.")
