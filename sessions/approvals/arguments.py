"""Opens an Approval's sealed arguments, for those who may read them and for as long as they are kept."""

from __future__ import annotations

from datetime import timedelta

from django.utils import timezone

from core import vault
from sessions.approvals.rights import Viewer
from sessions.approvals.states import is_over, is_unspent_yes
from sessions.models import Approval

# Long enough to look again at what one has just decided.
KEPT_AFTER_DECISION = timedelta(minutes=1)


def readable_arguments(approval: Approval, viewer: Viewer) -> str | None:
    """Their JSON. None if the viewer may not read them, or they are erased, due to be, or sealed with a lost key."""
    is_due = approval.decided_at is not None and approval.decided_at + KEPT_AFTER_DECISION <= timezone.now()
    # "Try a tool" has no agent to send the call again, so its arguments stay until it has run or the yes has lapsed.
    is_due = is_due and not (approval.session.is_trial and is_unspent_yes(approval))
    if is_due or is_over(approval) or not viewer.may_read_arguments(approval):
        return None
    return unsealed_arguments(approval)


def unsealed_arguments(approval: Approval) -> str | None:
    """For the Hub's own use. None if they are erased, or sealed with a lost key."""
    if not approval.sealed_arguments:
        return None
    try:
        return vault.unseal(approval.sealed_arguments, approval.sealing_place)
    except vault.Unopenable:
        return None
