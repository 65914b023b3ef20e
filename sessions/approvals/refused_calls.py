"""Lapses the Approvals of calls that the Gateway has come to refuse, so that nobody decides one in vain.

This guards nothing, as the Gateway checks access again after a yes. So a call keeps waiting if there is any doubt.
"""

from __future__ import annotations

from uuid import UUID

from installations.models import Installation
from installations.scoping.repo_installations import usable_installations
from installations.tools.access import ToolLimits
from installations.users.access import may_use
from policy.call_rules.deciding import decide
from policy.call_rules.facts import CallerFacts, ToolFacts
from policy.call_rules.rules import Then, stored_rules
from sessions.approvals.arguments import unsealed_arguments
from sessions.approvals.lapsing import lapse
from sessions.approvals.states import State, approvals_in_state
from sessions.lifecycle import is_authorized
from sessions.models import Approval, Pin

_REFUSED = "The call is refused whatever the answer, because "


def lapse_refused() -> None:
    # An Installation's rules and a call's arguments may be large, so each is loaded only while it is judged.
    for pk in list(Approval.objects.filter(approvals_in_state(State.WAITING)).values_list("pk", flat=True)):
        lapse_if_refused(pk)


def lapse_if_refused(approval_id: UUID) -> None:
    waiting = Approval.objects.filter(approvals_in_state(State.WAITING), pk=approval_id)
    approval = waiting.select_related("installation", "session__member", "session__repo").first()
    if approval and (cause := _cause(approval)):
        lapse(waiting, f"{_REFUSED}{cause}.")


def was_refused(approval: Approval) -> bool:
    return approval.state == State.LAPSED and approval.reason.startswith(_REFUSED)


def _cause(approval: Approval) -> str:
    session, installation = approval.session, approval.installation
    if installation is None:
        return "its Installation was removed"
    if not (is_authorized(session) and may_use(installation, session.member)):
        return f"{session.member} may no longer use {installation}"
    usable = usable_installations(session.workspace_id, session.repo_id).filter(pk=installation.pk)
    if not Pin.objects.filter(session=session, qualifier=approval.qualifier, installation__in=usable).exists():
        return f"its Session no longer has {installation}"
    if not ToolLimits.of(installation, None).allows(approval.tool):
        return "its tool is no longer among the allowed tools"
    return "a rule now denies it" if _is_denied(approval, installation) else ""


def _is_denied(approval: Approval, installation: Installation) -> bool:
    rules, session = stored_rules(installation.rules), approval.session
    if not rules or (arguments := unsealed_arguments(approval)) is None:
        return False
    groups = tuple(session.member.groups.values_list("name", flat=True))
    caller = CallerFacts(session.member.username, groups, session.repo.name if session.repo else "")
    # The Gateway is never more lenient with a tool than with a pinned one.
    tool = ToolFacts(approval.tool, is_pinned=True, read_only=approval.read_only, destructive=approval.destructive)
    return decide(rules, tool, caller, arguments.encode()).then is Then.DENY
