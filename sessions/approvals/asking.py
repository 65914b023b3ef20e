"""A call's side of an Approval: asking, joining the wait, and spending the yes.

These are on a call's path, so none takes the global lock. A unique `call_digest` makes the copies of a call share one
row, and a conditional UPDATE that clears it lets only one of them spend the yes.
"""

from __future__ import annotations

import hmac
import json
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from typing import NamedTuple
from uuid import UUID

from django.conf import settings
from django.db import IntegrityError, transaction
from django.db.models import Count, Q, QuerySet
from django.utils import timezone

from core import links, vault
from packages.models import Revision
from policy.call_rules.facts import ToolFacts
from policy.call_rules.rules import Approvers
from policy.failures.denial import Code, Denial
from sessions.approvals.lapsing import lapse
from sessions.approvals.notices import announce
from sessions.approvals.rights import void_unless_backed
from sessions.models import Approval
from sessions.models.approvals import LAPSES_AFTER
from workspaces.models import User

MAX_WAITING_FOR_SESSION, MAX_WAITING_FOR_MEMBER = 20, 200
MAX_NEW_A_MINUTE = 120

State = Approval.State


@dataclass(frozen=True, slots=True)
class AskedCall:
    session_id: UUID
    member_id: int
    installation_id: int
    revision_id: int
    qualifier: str
    tool: ToolFacts
    rule_number: int
    approvers: Approvers
    # From `keyed_digest`, over all that decides what runs.
    digest: str
    # Canonical JSON.
    arguments: str = field(repr=False)


class Progress(NamedTuple):
    """How far an Approval has come, as a call that waits for it needs to know."""

    id: UUID
    state: str
    approvers: str
    # False once a copy of the call has spent the yes or been told the no.
    is_open: bool
    decider: str
    decider_id: int | None
    reason: str


def keyed_digest(*parts: object) -> str:
    """Keyed, so that the database alone is of no use for guessing arguments that have been erased."""
    return hmac.new(settings.SECRET_KEY.encode(), json.dumps(["approval", *parts]).encode(), "sha256").hexdigest()


def ask(call: AskedCall) -> Progress:
    """Finds the call's Approval, or makes one. Raises a Denial if too many wait."""
    if found := _usable(call.digest, call.approvers).first():
        return _progress(found, call.digest)
    with transaction.atomic():
        # A member's new Approvals are made one at a time, so the limits hold across nodes.
        member = User.objects.select_for_update(no_key=True).filter(pk=call.member_id).first()
        if not (found := _usable(call.digest, call.approvers).first()):
            _retire(call.digest)
            _check_limits(call)
            found = _make(call, Approvers.MAINTAINERS if member and member.is_service_account else call.approvers)
    return _progress(found, call.digest)


def progress_of(wanted: Collection[tuple[UUID, str]]) -> dict[UUID, Progress]:
    """For Approvals by their ids, each with its call's digest. One that has been deleted is left out."""
    digests = dict(wanted)
    return {each.pk: _progress(each, digests[each.pk]) for each in _rows().filter(pk__in=digests)}


def spend(digest: str, approvers: Approvers) -> Progress | None:
    """Takes the yes that a call with this digest may use. None if there is none, or another copy was first."""
    yeses = _usable(digest, approvers).filter(state=State.APPROVED)
    if (found := yeses.first()) is None:
        return None
    if not void_unless_backed(found):
        yeses.filter(pk=found.pk).update(call_digest=None)
        return None
    is_ours = yeses.filter(pk=found.pk).update(call_digest=None, spent_at=found.spent_at or timezone.now())
    return _progress(found, digest) if is_ours else None


def give_back(approval_id: UUID, digest: str, *, has_run: bool) -> None:
    """For a request that surely was not sent. `has_run` says that an earlier round of its call was."""
    _reopen(approval_id, digest, **({} if has_run else {"spent_at": None}))


def await_next_round(approval_id: UUID, digest: str) -> None:
    """The server has asked for more input, so the yes now stands for the one request that brings it."""
    _reopen(approval_id, digest, lapses_at=timezone.now() + LAPSES_AFTER)


def note_told(approval_id: UUID) -> None:
    """The agent has heard the no, so the same call asks anew."""
    Approval.objects.filter(pk=approval_id, state=State.DENIED).update(call_digest=None)


def withdraw(approval_id: UUID, digest: str) -> None:
    """The rules have settled the call without this Approval, so nobody need decide it and no copy may spend it."""
    row = Approval.objects.filter(pk=approval_id, call_digest=digest)
    lapse(row.filter(state=State.WAITING), "The call no longer needed a yes of its own.")
    row.filter(state=State.APPROVED).update(call_digest=None, spent_at=timezone.now())


def standing_yeses(session_id: UUID) -> dict[tuple[int, str], Progress]:
    """By Installation and tool, the yeses that stand for the rest of the Session."""
    rows = _rows().filter(session=session_id, state=State.APPROVED, for_session=True, approvers=Approvers.MEMBER)
    return {(each.installation_id, each.tool): _progress(each, "") for each in rows if each.installation_id}


def _rows() -> QuerySet[Approval]:
    return Approval.objects.defer("sealed_arguments", "destination").order_by()


def _usable(digest: str, approvers: Approvers) -> QuerySet[Approval]:
    """Once a rule names maintainers, what was put to the member alone no longer counts."""
    rows = _rows().filter(call_digest=digest, lapses_at__gt=timezone.now()).exclude(state=State.LAPSED)
    return rows.filter(approvers=approvers) if approvers is Approvers.MAINTAINERS else rows


def _progress(row: Approval, digest: str) -> Progress:
    is_open = row.call_digest == digest
    is_unused = row.state == State.WAITING or (row.state == State.APPROVED and row.spent_at is None)
    state = State.LAPSED if is_unused and (row.lapses_at <= timezone.now() or not is_open) else row.state
    return Progress(row.pk, state, row.approvers, is_open, row.decider, row.decided_by_id, row.reason)


def _retire(digest: str) -> None:
    """Frees the digest from a row that is of no use any more."""
    row = Approval.objects.filter(call_digest=digest)
    lapse(row.filter(lapses_at__gt=timezone.now()), "Its rule came to name maintainers, so they were asked instead.")
    lapse(row, "")
    row.update(call_digest=None)


def _check_limits(call: AskedCall) -> None:
    now, of_session = timezone.now(), Q(session=call.session_id)
    waits, is_new = Q(state=State.WAITING, lapses_at__gt=now), Q(asked_at__gt=now - timedelta(minutes=1))
    # Nothing waits for longer, and the time of asking is indexed.
    recent = Approval.objects.filter(session__member=call.member_id, asked_at__gt=now - LAPSES_AFTER)
    counts = recent.aggregate(
        of_session=Count("pk", filter=waits & of_session),
        of_member=Count("pk", filter=waits),
        new=Count("pk", filter=is_new & of_session),
    )
    decide = f"have some decided at {links.approvals()}, then send this one again"
    if counts["of_session"] >= MAX_WAITING_FOR_SESSION:
        problem = f"{MAX_WAITING_FOR_SESSION} calls of this Session already wait for a person: {decide}."
    elif counts["of_member"] >= MAX_WAITING_FOR_MEMBER:
        problem = f"{MAX_WAITING_FOR_MEMBER} calls of this member's Sessions already wait for a person: {decide}."
    elif counts["new"] >= MAX_NEW_A_MINUTE:
        problem = f"This Session has asked a person about {MAX_NEW_A_MINUTE} calls in a minute: wait a moment."
    else:
        return
    raise Denial(Code.RATE_LIMITED, problem)


def _make(call: AskedCall, approvers: Approvers) -> Approval:
    if (revision := Revision.objects.filter(pk=call.revision_id).first()) is None:
        raise Denial(Code.NOT_INSTALLED, "The server was deleted while the Gateway read the call.")
    program = revision.definition.program
    approval = Approval(
        session_id=call.session_id,
        installation_id=call.installation_id,
        qualifier=call.qualifier,
        server=revision.server_id,
        destination=f"{program.registry} {program.package} {program.version}" if program else revision.definition.url,
        tool=call.tool.name,
        read_only=call.tool.read_only,
        destructive=call.tool.destructive,
        rule_number=call.rule_number,
        approvers=approvers.value,
        call_digest=call.digest,
        lapses_at=timezone.now() + LAPSES_AFTER,
    )
    approval.sealed_arguments = vault.seal(call.arguments, approval.sealing_place)
    approval.save(force_insert=True)
    announce(approval)
    return approval


def _reopen(approval_id: UUID, digest: str, **fields: object) -> None:
    # A later copy of the call may have asked anew by now, and then that Approval keeps the digest.
    with suppress(IntegrityError), transaction.atomic():
        Approval.objects.filter(pk=approval_id, state=State.APPROVED).update(call_digest=digest, **fields)
