"""The calls that wait for a person's yes or no."""

from __future__ import annotations

from django.db.models import Q

from formats.text import quoted_line
from inbox.items import Description, Kind, Source
from sessions.approvals.rights import Viewer, who_decides
from sessions.approvals.states import State, approvals_in_state
from sessions.models import Approval
from workspaces.permissions import Permissions


def waiting_calls(permissions: Permissions) -> Source:
    """Those that the person can say yes to, and those of their own agents."""

    def describe(approval: Approval) -> Description:
        session = approval.session
        asks = f"An agent of {session.member} on {session.repo or session.workspace} waits for {who_decides(approval)}."
        return Description(quoted_line(approval.tool, 256), [asks], approval.qualifier)

    viewer = Viewer(permissions, can_decide=True)
    is_mine = viewer.theirs_to_approve()
    rows = viewer.approvals().filter(approvals_in_state(State.WAITING), is_mine | Q(session__member=viewer.user))
    rows = rows.defer("sealed_arguments").order_by("asked_at")
    return Source(Kind.WAITING_CALL, rows, is_mine, lambda rows: list(map(describe, rows)))


def count_calls_to_decide(permissions: Permissions) -> int:
    source = waiting_calls(permissions)
    return source.rows.filter(source.is_mine).count()
