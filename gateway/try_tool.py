"""Calling one tool for a person as an agent would: with a Session of its own, through the Gateway's steps."""

from __future__ import annotations

import asyncio
import json
from dataclasses import dataclass
from typing import Any

import mcp_types as types
from django.views.decorators.debug import sensitive_variables

from core.network_waits import waiting_for
from formats.hosted.origins import origin_label
from formats.refusal import Conflict
from gateway.trial_client import TrialClient
from installations.models import Installation
from policy.failures.denial import Code
from sessions import trials
from sessions.approvals.arguments import readable_arguments
from sessions.approvals.outcomes import summary
from sessions.approvals.rights import Viewer
from sessions.models import Approval, Session
from workspaces.models import Repo, User, Workspace

# Of the actor's earlier calls of the tool that have not run, the newest.
_MAX_COMPARED = 10


@dataclass(frozen=True)
class Trial:
    session: Session
    # One of these two.
    result: types.CallToolResult | None
    problem: str
    # The Gateway's code, if it answered in the server's place.
    code: str
    # Set if the call has not run, and waits for a yes or still has one. Its Session is then still open.
    approval: Approval | None


@sensitive_variables()
def try_tool(
    installation: Installation, place: Repo | Workspace, tool: str, arguments: dict[str, Any], *, actor: User
) -> Trial:
    """If the actor has tried this very call and it has not run yet, this joins that one, as an agent's resend does."""
    where = (
        {"session__repo": place} if isinstance(place, Repo) else {"session__workspace": place, "session__repo": None}
    )
    viewer = Viewer.of(actor)
    for earlier in trials.unfinished(trials.tried_calls(installation, actor).filter(tool=tool, **where))[
        :_MAX_COMPARED
    ]:
        if (text := readable_arguments(earlier, viewer)) and _same(json.loads(text), arguments):
            if earlier.state == Approval.State.WAITING:
                return Trial(earlier.session, None, "", Code.APPROVAL_PENDING, earlier)
            return run_tried_call(installation, earlier, actor=actor)
    return _call(installation, *trials.start_trial(place, tool, actor=actor), tool, arguments)


@sensitive_variables()
def run_tried_call(installation: Installation, approval: Approval, *, actor: User) -> Trial:
    """Sends one of the actor's `tried_calls` again, on its own Session. If it still waits, this is their yes."""
    if (text := readable_arguments(approval, Viewer.of(actor))) is None:
        raise Conflict(f"The call was not sent. {summary(approval)}")
    return _call(installation, approval.session, trials.resume(approval, actor=actor), approval.tool, json.loads(text))


@sensitive_variables()
def _call(installation: Installation, session: Session, token: str, tool: str, arguments: dict[str, Any]) -> Trial:
    """The Session's token never leaves this module."""
    client = TrialClient(installation)
    try:
        if not session.pins.filter(installation=installation).exists():
            place = session.repo or session.workspace
            raise Conflict(f"Sessions on {place} don't get {installation}: a nearer Installation has its qualifier.")
        with waiting_for(origin_label(installation.server.definition.origin)):
            answer = asyncio.run(client.call(token, tool, arguments))
    finally:
        approval = trials.pause_or_end(session, is_done=client.was_sent and client.code != Code.APPROVAL_PENDING)
    if isinstance(answer, str):
        return Trial(session, None, answer, client.code, approval)
    return Trial(session, answer, "", client.code, approval)


def _same(first: dict[str, Any], second: dict[str, Any]) -> bool:
    # As JSON, because in Python 1, 1.0 and True are equal.
    return json.dumps(sorted(first.items())) == json.dumps(sorted(second.items()))
