"""The Sessions of "Try a tool". Each is for one call, and stays open with no token while that call waits for a yes."""

from __future__ import annotations

from datetime import timedelta

from django.db.models import Exists, OuterRef, QuerySet

from core.changes import change
from formats.refusal import Conflict
from formats.text import quoted_line
from installations.models import Installation
from sessions import lifecycle
from sessions.approvals.deciding import approve
from sessions.approvals.lapsing import OPEN, SESSION_ENDED, close
from sessions.approvals.outcomes import summary
from sessions.approvals.rights import Viewer
from sessions.approvals.states import State, is_over, is_unspent_yes, over
from sessions.models import Approval, Session
from sessions.models.approvals import LAPSES_AFTER
from sessions.tokens import issue_token, revoke_token
from workspaces.models import Repo, User, Workspace

# Time for a decision, for taking the yes, and for the call. It ends the Session if the process dies during the call.
LIFETIME = 2 * LAPSES_AFTER + timedelta(minutes=5)


def start_trial(place: Repo | Workspace, tool: str, *, actor: User) -> tuple[Session, str]:
    name, seconds = f"Trying {quoted_line(tool, 60)}", int(LIFETIME.total_seconds())
    return lifecycle.start_session(place, name, lifetime_seconds=seconds, is_trial=True, actor=actor)


def tried_calls(installation: Installation, member: User) -> QuerySet[Approval]:
    """The member's own tried calls that a rule asked about."""
    return (
        Viewer.of(member).approvals().filter(installation=installation, session__member=member, session__is_trial=True)
    )


def unfinished(approvals: QuerySet[Approval]) -> QuerySet[Approval]:
    """Those that wait, or have a yes and have not been run."""
    return approvals.filter(OPEN).exclude(over())


@change()
def resume(approval: Approval, *, actor: User) -> str:
    """Returns a token with which to send the call again. If it still waits, this is also the actor's yes."""
    approval = Approval.objects.select_related("session").get(pk=approval.pk)
    if is_over(approval) or not (approval.state == State.WAITING or is_unspent_yes(approval)):
        raise Conflict(f"The call was not sent. {summary(approval)}")
    _require_idle(approval.session)
    if approval.state == State.WAITING:
        approve(approval, actor=actor)
    return issue_token(approval.session)


@change()
def pause_or_end(session: Session, *, is_done: bool) -> Approval | None:
    """After a try. If the call waits, or has a yes and was not sent, keeps the Session and returns the Approval."""
    approval = None if is_done else session.approvals.filter(spent_at=None).first()
    if approval is None:
        _end(session, SESSION_ENDED, session.member)
    for token in session.tokens.all() if approval else ():
        revoke_token(token)
    return approval


@change()
def cancel(approval: Approval, *, actor: User) -> None:
    _require_idle(approval.session)
    _end(approval.session, f"{actor} cancelled the call.", actor)


@change()
def drop_if_unconfirmed(approval: Approval, *, actor: User) -> None:
    """For a call that the actor was asked to confirm, and changed instead. One that waits for others stays."""
    is_waiting = Approval.objects.filter(pk=approval.pk, state=State.WAITING).exists()
    if is_waiting and Viewer.of(actor).may_say_yes(approval):
        _end(approval.session, f"{actor} tried another call instead.", actor)


def end_finished_trials() -> None:
    """Ends those whose call was denied or has lapsed, which no page need come back to."""
    idle = lifecycle.sessions().filter(is_trial=True, ended_at=None, tokens=None)
    finished = idle.exclude(Exists(unfinished(Approval.objects.filter(session=OuterRef("pk")))))
    if finished.exists():
        with change():
            lifecycle.end_all(list(finished))


def _end(session: Session, why: str, actor: User) -> None:
    close(session.approvals.all(), why)
    lifecycle.end_all(list(lifecycle.sessions().filter(pk=session.pk)), actor)


def _require_idle(session: Session) -> None:
    """A second sender would ask anew, and whichever finished first would end the Session under the other."""
    if session.tokens.exists() and session.state != Session.State.ENDED:
        raise Conflict("This call is being sent from another page, which will show its result.")
