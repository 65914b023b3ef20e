"""Tells the team's chat that a call waits. A notice has a link, and never the arguments."""

from __future__ import annotations

import re
from datetime import timedelta

from django.conf import settings

from core import links
from core.notices import notify
from sessions.approvals.rights import Viewer, who_decides
from sessions.models import Approval

# For each member. Past it, a chat would drop the Hub's other notices too.
MAX_NOTICES_A_MINUTE = 30
_MAX_TOOL_LENGTH = 80


def announce(approval: Approval) -> None:
    """Call this in the transaction that stores the Approval."""
    if not settings.HUB_WEBHOOK_URL:
        return
    session, since = approval.session, approval.asked_at - timedelta(minutes=1)
    if session.is_trial and Viewer.of(session.member).may_say_yes(approval):
        # The person is on the page that asks them to confirm it.
        return
    asker = str(session.member) if session.is_trial else f"An agent of {session.member}"
    if Approval.objects.filter(session__member=session.member_id, asked_at__gt=since).count() <= MAX_NOTICES_A_MINUTE:
        # The Session's name is left out, because an agent can choose it.
        notify(
            f"{asker} on {session.repo or session.workspace} asks to call "
            f"{_as_code(approval.tool)} at {approval.qualifier}, and waits for {who_decides(approval)}.",
            links.approval(approval.pk),
        )


def _as_code(tool: str) -> str:
    """An agent or a server chooses the name, so it keeps nothing that a chat reads as a mention, a link or markup."""
    name = re.sub(r"[^A-Za-z0-9_.-]", "?", tool)
    return f"`{name[:_MAX_TOOL_LENGTH]}{'…' if len(name) > _MAX_TOOL_LENGTH else ''}`"
