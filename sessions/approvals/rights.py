"""Who may see an Approval, read its arguments and decide it."""

from __future__ import annotations

from dataclasses import dataclass

from django.db.models import Q, QuerySet

from policy.call_rules.rules import Approvers
from sessions.approvals.lapsing import lapse
from sessions.models import Approval
from workspaces.models import ApiToken, User
from workspaces.permissions import Action, Permissions

_WORKSPACE = "session__workspace_id"


@dataclass(frozen=True)
class Viewer:
    """A person, and what they have signed in with."""

    permissions: Permissions
    # False for a credential that an agent may hold, which only sees that calls wait.
    can_decide: bool

    @classmethod
    def of(cls, user: User, token: ApiToken | None = None) -> Viewer:
        """Without a token, the person has signed in through a browser."""
        return cls(Permissions.of(user), not user.is_service_account and (token is None or token.can_decide))

    @property
    def user(self) -> User:
        return self.permissions.user

    def approvals(self) -> QuerySet[Approval]:
        """Those of the person's own Sessions, and all those of the Workspaces that they maintain."""
        visible = Approval.objects.filter(self._own() | self._maintained())
        return visible.select_related("session__member", "session__workspace", "session__repo")

    def theirs_to_approve(self) -> Q:
        """The filter for `may_say_yes`."""
        asks_member = Q(approvers=Approvers.MEMBER)
        return (asks_member & self._own()) | (~asks_member & self._maintained())

    def may_say_yes(self, approval: Approval) -> bool:
        is_asked = self._owns(approval) if approval.approvers == Approvers.MEMBER else self._maintains(approval)
        return self.can_decide and is_asked

    def may_say_no(self, approval: Approval) -> bool:
        return self.can_decide and (self._owns(approval) or self._maintains(approval))

    def may_read_arguments(self, approval: Approval) -> bool:
        return self.may_say_yes(approval) or (self.can_decide and self._owns(approval))

    def _owns(self, approval: Approval) -> bool:
        session = approval.session
        return session.member_id == self.user.pk and self.permissions.may(Action.SEE, session.workspace_id)

    def _maintains(self, approval: Approval) -> bool:
        return self.permissions.may(Action.OVERSEE_SESSIONS, approval.session.workspace_id)

    def _own(self) -> Q:
        return Q(session__member=self.user) & self.permissions.where(field=_WORKSPACE)

    def _maintained(self) -> Q:
        return self.permissions.where(Action.OVERSEE_SESSIONS, _WORKSPACE)


def void_unless_backed(approval: Approval) -> bool:
    """Call this before spending a yes. If whoever gave it could not give it now, it lapses, and this returns False."""
    decider = User.objects.filter(pk=approval.decided_by_id).first() if approval.decided_by_id else None
    if decider and Viewer.of(decider).may_say_yes(approval):
        return True
    lapse(Approval.objects.filter(pk=approval.pk), f"{approval.decider} may no longer decide this call.")
    return False


def who_decides(approval: Approval) -> str:
    session = approval.session
    return str(session.member) if approval.approvers == Approvers.MEMBER else f"a maintainer of {session.workspace}"
