"""Checks: connecting to an Installation's server, and pinning or verifying its tools."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from django.db.models import F, Q
from django.utils import timezone

from core.changes import change, expire
from core.jobs import enqueue
from installations.credentials.headers import after_refusal, credentials_for
from installations.health.probe import probe
from installations.health.readiness import Readiness
from installations.health.results import note_check, troubles_everyone
from installations.models import Account, Installation
from installations.oauth.challenges import offer_oauth
from installations.permits import Permit, permit_for
from installations.scopes import fresh_installation, installations
from installations.tools.sightings import mask_stored_pins, record_account_list
from installations.tools.versions import ToolVersion
from policy.connection_failures import CredentialRefused
from policy.denial import Code, Denial
from policy.identity.workload_tokens import Caller
from policy.masking import Mask
from workspaces.access import require
from workspaces.models import User

AWAITING_APPROVAL = (Code.NOT_APPROVED, Code.NOT_RELEASED)


@change()
def ask_for_check(installation: Installation, *, actor: User) -> None:
    """The "Test" button."""
    installation = fresh_installation(installation)
    require(actor, installation.right_to_connect, installation.workspace_id)
    refresh_health([installation], force_check=True, member_id=actor.pk)


def refresh_health(
    affected: Collection[Installation], *, force_check: bool = False, member_id: int | None = None
) -> None:
    """For the end of a change to these Installations. It checks those that were broken, or all with `force_check`."""
    readiness, held_back = Readiness(affected), {}
    for installation in affected:
        row = Installation.objects.filter(pk=installation.pk)
        if obstacles := readiness.obstacles(installation):
            # Also outdates a check that is under way.
            row.update(checks_asked=F("checks_asked") + 1, checks_done=F("checks_asked") + 1)
            if _note(installation, obstacles[0]):
                held_back[installation.server_id] = installation
        elif force_check or installation.check_code or installation.checks_asked != installation.checks_done:
            row.update(checks_asked=F("checks_asked") + 1)
            as_member = member_id if not readiness.obstacles(installation, member_id=member_id) else None
            enqueue("installations.check", installation_id=installation.pk, member_id=as_member)
    # An operator approves a server, so its Installations share one notice.
    for installation in held_back.values():
        _announce(installation)


def check_in_background(
    installation_id: int, member_id: int | None = None, delay: timedelta | None = None, *, follows_up: bool = False
) -> None:
    """Verifies the pins again without showing the Installation as being checked.

    A check that `follows_up` on another asks for no more, or a server that changes all the time would keep them going.
    """
    arguments = {"installation_id": installation_id, "member_id": member_id, "follows_up": follows_up}
    enqueue("installations.check", delay=delay, **arguments)


def run_check(installation_id: int, member_id: int | None = None, *, follows_up: bool = False) -> Denial | None:
    """Returns what went wrong, which it also records. With personal accounts and no member, it has each checked."""
    installation = installations().filter(pk=installation_id).first()
    if installation is None:
        return None
    check = _run(installation, member_id)
    with change():
        fresh = installations().filter(pk=installation.pk).first()
        if fresh is None:
            return check.failure
        lost_account = check.failure and check.failure.code == Code.NEEDS_CONNECTION
        if fresh.checks_asked != installation.checks_asked:
            # The later check, which outdates this one, may be for another member's account.
            if fresh.is_personal and member_id is not None:
                check_in_background(fresh.pk, member_id, follows_up=follows_up)
        elif lost_account and not Readiness([fresh]).obstacles(fresh):
            # One member's lost account says nothing about the others'.
            if not follows_up:
                check_in_background(fresh.pk)
        else:
            found_change = _record(fresh, check)
            if not follows_up:
                _follow_up(fresh, check, whole_server=found_change, own_accounts=member_id is None)
    return check.failure


@change()
def heed_challenge(permit: Permit, refused: CredentialRefused) -> None:
    """Some servers list their tools to anyone and ask for a sign-in only on a call, which no check makes."""
    installation = installations().filter(pk=permit.installation_id, server__current=permit.revision_id).first()
    if installation and offer_oauth(installation, refused):
        refresh_health([installation])


@dataclass
class _Check:
    began: datetime
    # None if it did not get as far as dialling.
    permit: Permit | None = None
    failure: Denial | None = None
    versions: list[ToolVersion] = field(default_factory=list)
    pin_mask: Mask = field(default_factory=lambda: Mask([]))


def _run(installation: Installation, member_id: int | None) -> _Check:
    check, workspace = _Check(timezone.now()), installation.workspace
    caller = Caller(installation.workspace_id, workspace.name if workspace else "", member_id=member_id)
    try:
        check.permit = permit = permit_for(installation, installation.server.revision, caller)
        credentials = credentials_for(permit)
        for may_renew in (True, False):
            try:
                check.versions, check.pin_mask = probe(permit, credentials), credentials.pin_mask
                break
            except CredentialRefused as refused:
                credentials = after_refusal(permit, credentials, refused, may_renew=may_renew)
    except Denial as denial:
        check.failure = denial
    return check


def _record(installation: Installation, check: _Check) -> bool:
    """Returns whether it found a change to the tools."""
    row = Installation.objects.filter(pk=installation.pk)
    row.update(checks_done=installation.checks_asked, checked_at=timezone.now())
    if offer_oauth(installation, check.failure):
        check.failure = Readiness([installation]).obstacles(installation)[0]
    failure, found_change = check.failure, False
    if permit := check.permit:
        account = installation.server_accounts.get_or_create(member_id=permit.account_member_id)[0]
        if account.checked_at and account.checked_at > check.began:
            # A check that began later has ended first.
            return False
        note_check(account, permit, failure, check.began)
        if not failure:
            mask_stored_pins(installation, check.versions, check.pin_mask)
            found_change = record_account_list(account, check.versions)
        elif account.member_id and failure.code != Code.NEEDS_CONNECTION and not troubles_everyone(failure):
            failure = None
    if _note(installation, failure):
        _announce(installation)
    return found_change


def _follow_up(checked: Installation, check: _Check, *, whole_server: bool, own_accounts: bool) -> None:
    """Has other accounts checked: all those of the server, or this Installation's."""
    if check.permit is None or (check.failure and troubles_everyone(check.failure)):
        return
    if whole_server or (own_accounts and checked.is_personal):
        others = Installation.objects.filter(Q(server=checked.server_id) if whole_server else Q(pk=checked.pk))
        accounts = Account.objects.in_use().filter(installation__in=others)
        for installation_id, member_id in accounts.values_list("installation", "member"):
            if (installation_id, member_id) != (checked.pk, check.permit.account_member_id):
                check_in_background(installation_id, member_id, follows_up=True)


def _note(installation: Installation, failure: Denial | None) -> bool:
    """Returns whether it has just begun to wait for an operator."""
    code, problem = (failure.code, failure.sentence) if failure else ("", "")
    if (code, problem) == (installation.check_code, installation.check_problem):
        return False
    Installation.objects.filter(pk=installation.pk).update(check_code=code, check_problem=problem)
    expire(installation.cache_subject)
    return code in AWAITING_APPROVAL and installation.check_code not in AWAITING_APPROVAL


def _announce(installation: Installation) -> None:
    # Judged after the commit, because a later step of the same change may be the approval.
    enqueue("installations.announce_waiting", installation_id=installation.pk)
