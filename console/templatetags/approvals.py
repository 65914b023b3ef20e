"""The parts by which any page shows Approvals."""

from __future__ import annotations

from typing import Any

from django import template

from console.approvals.argument_markup import shown_name
from sessions.approvals.rights import who_decides
from sessions.approvals.states import STANDING_YES, State, approvals_in_state, state_of
from sessions.models import Session

register = template.Library()
register.filter(shown_name)
register.filter(state_of)
register.filter(who_decides)


@register.inclusion_tag("console/approvals/parts/of_session.html", takes_context=True)
def approvals_of(context: template.Context, session: Session) -> dict[str, Any]:
    """Whoever may see a Session may see its Approvals."""
    if session.state == Session.State.ENDED:
        return {}
    found = session.approvals.filter(approvals_in_state(State.WAITING) | STANDING_YES).defer("sealed_arguments")
    rows = list(found.order_by("asked_at"))
    return {
        "session": session,
        "waiting": [row for row in rows if row.state == State.WAITING],
        "standing": list({(row.qualifier, row.tool): row for row in rows if row.for_session}.values()),
        "csrf_token": context.get("csrf_token"),
    }
