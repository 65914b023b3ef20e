"""Stores what time and other changes have done to Approvals, erases their arguments, and deletes old ones."""

from __future__ import annotations

from datetime import timedelta

from django.conf import settings
from django.db.models import Exists, OuterRef
from django.utils import timezone

from sessions.approvals.arguments import KEPT_AFTER_DECISION
from sessions.approvals.lapsing import SESSION_ENDED, close
from sessions.approvals.refused_calls import lapse_refused
from sessions.approvals.rights import void_unless_backed
from sessions.approvals.states import STANDING_YES, State, over
from sessions.models import Approval, Session

SWEEP_EVERY = timedelta(seconds=30)


def sweep() -> None:
    now = timezone.now()
    # Each set is read first, because on SQLite even an update of no rows takes the write lock.
    if (due := Approval.objects.exclude(call_digest=None, sealed_arguments=b"").filter(over())).exists():
        close(due.filter(lapses_at__gt=now), SESSION_ENDED)
        close(due, "")
    decided = Approval.objects.filter(decided_at__lte=now - KEPT_AFTER_DECISION).exclude(sealed_arguments=b"")
    decided = decided.exclude(session__is_trial=True, state=State.APPROVED, spent_at=None)
    if decided.exists():
        decided.update(sealed_arguments=b"")
    unspent = Approval.objects.filter(state=State.APPROVED, spent_at=None, for_session=False)
    for approval in unspent.select_related("session").defer("sealed_arguments"):
        void_unless_backed(approval)
    lapse_refused()


def delete_old_approvals() -> None:
    """They go when call records of their age do, but for a yes that still stands for its Session."""
    old = Approval.objects.filter(asked_at__lt=timezone.now() - timedelta(days=settings.HUB_CALL_RETENTION_DAYS))
    old.exclude(STANDING_YES, Exists(Session.objects.filter(pk=OuterRef("session"), ended_at=None))).delete()
