"""Finds the record of the call that spent an Approval's yes."""

from __future__ import annotations

from datetime import datetime, timedelta

from gateway.models import Call
from gateway.records.activity import visible_calls
from policy.failures.denial import Code
from sessions.models import Approval
from workspaces.models import User

# Longer than any call is held.
_BEGAN_WITHIN = timedelta(minutes=2)
_MAX_CANDIDATES = 200


def call_that_spent(approval: Approval, viewer: User) -> Call | None:
    """Records name no Approval, so this is the tool's one call that was open then. None if that is in doubt."""
    if (spent_at := approval.spent_at) is None:
        return None
    calls = visible_calls(viewer, {"session": approval.session_id, "tool": approval.tool})
    calls = calls.filter(qualifier=approval.qualifier, at__range=(spent_at - _BEGAN_WITHIN, spent_at))
    calls = calls.exclude(outcome__in=[Code.APPROVAL_PENDING, Code.APPROVAL_DENIED])[:_MAX_CANDIDATES]
    were_open = [call for call in calls if _ended_at(call) >= spent_at]
    if len(were_open) != 1 or approval.for_session:
        return None
    # The record could be that of a call which took another yes, while this one's is still to be written.
    (call,) = were_open
    spent_meanwhile = approval.session.approvals.filter(tool=approval.tool, spent_at__range=(call.at, _ended_at(call)))
    return call if spent_meanwhile.count() == 1 else None


def _ended_at(call: Call) -> datetime:
    return call.at + timedelta(milliseconds=call.duration_ms)
