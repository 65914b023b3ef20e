"""Checks: connecting to an Installation's server, and pinning or verifying its tools."""

from __future__ import annotations

from collections.abc import Collection
from datetime import timedelta

from django.db.models import F
from django.utils import timezone

from core.changes import change, expire
from core.jobs import enqueue
from installations.challenges import offer_oauth
from installations.credentials import after_refusal, credentials_for
from installations.models import Installation
from installations.permits import Permit, permit_for
from installations.probe import probe
from installations.readiness import Readiness
from installations.scopes import fresh_installation, installations
from installations.tool_pins import record_offers
from installations.tool_rules import Offer
from policy.clients.failures import CredentialRefused
from policy.denial import Code, Denial
from policy.identity import Caller
from workspaces.access import require
from workspaces.models import User

AWAITING_APPROVAL = (Code.NOT_APPROVED, Code.NOT_RELEASED)


@change()
def ask_for_check(installation: Installation, *, actor: User) -> None:
    """The "Test" button."""
    installation = fresh_installation(installation)
    require(actor, installation.right_to_connect, installation.workspace_id)
    reconsider([installation], check=True, member_id=actor.pk)


def reconsider(affected: Collection[Installation], *, check: bool = False, member_id: int | None = None) -> None:
    """Ends a change that may have broken or mended these. Those that were broken are checked; with `check`, all."""
    readiness, held_back = Readiness(affected), {}
    for installation in affected:
        row = Installation.objects.filter(pk=installation.pk)
        if obstacles := readiness.obstacles(installation):
            # Also outdates a check that is under way.
            row.update(checks_asked=F("checks_asked") + 1, checks_done=F("checks_asked") + 1)
            if _note(installation, obstacles[0]):
                held_back[installation.server_id] = installation
        elif check or installation.check_code or installation.checks_asked != installation.checks_done:
            row.update(checks_asked=F("checks_asked") + 1)
            as_member = member_id if not readiness.obstacles(installation, member_id=member_id) else None
            enqueue("installations.check", installation_id=installation.pk, member_id=as_member)
    # An operator approves a server, so its Installations share one notice.
    for installation in held_back.values():
        _announce(installation)


def check_in_background(installation_id: int, member_id: int | None = None, delay: timedelta | None = None) -> None:
    """Verifies the pins again without showing the Installation as being checked."""
    enqueue("installations.check", installation_id=installation_id, member_id=member_id, delay=delay)


def run_check(installation_id: int, member_id: int | None = None) -> Denial | None:
    """Returns what went wrong, which it also records."""
    installation = installations().filter(pk=installation_id).first()
    if installation is None:
        return None
    offers, failure = [], None
    try:
        offers = _list_offers(installation, member_id)
    except Denial as denial:
        failure = denial
    with change():
        unchanged = installations().filter(pk=installation.pk, checks_asked=installation.checks_asked)
        fresh = unchanged.first()
        if fresh and failure and failure.code == Code.NEEDS_CONNECTION and not Readiness([fresh]).obstacles(fresh):
            # One member's lost account says nothing about the others'.
            check_in_background(fresh.pk)
        elif fresh:
            unchanged.update(checks_done=installation.checks_asked, checked_at=timezone.now())
            if offer_oauth(fresh, failure):
                failure = Readiness([fresh]).obstacles(fresh)[0]
            if not _is_one_members_trouble(fresh, failure) and _note(fresh, failure):
                _announce(fresh)
            if not failure:
                record_offers(installation.pk, offers, complete=True)
    return failure


@change()
def heed_challenge(permit: Permit, refused: CredentialRefused) -> None:
    """Some servers list their tools to anyone and ask for a sign-in only on a call, which no check makes."""
    installation = installations().filter(pk=permit.installation_id, server__current=permit.revision_id).first()
    if installation and offer_oauth(installation, refused):
        reconsider([installation])


def _list_offers(installation: Installation, member_id: int | None) -> list[Offer]:
    workspace = installation.workspace
    caller = Caller(installation.workspace_id, workspace.name if workspace else "", member_id=member_id)
    permit = permit_for(installation, installation.server.revision, caller)

    credentials = credentials_for(permit)
    try:
        return probe(permit, credentials)
    except CredentialRefused as refused:
        renewed = after_refusal(permit, credentials, refused, may_renew=True)
    try:
        return probe(permit, renewed)
    except CredentialRefused as refused:
        after_refusal(permit, renewed, refused, may_renew=False)
        raise


def _is_one_members_trouble(installation: Installation, failure: Denial | None) -> bool:
    """The server refused one of several personal accounts, at an Installation that was working."""
    is_refusal = failure is not None and failure.code == Code.CREDENTIAL_REFUSED
    was_working = installation.pinned_at is not None and not installation.check_code
    return is_refusal and was_working and installation.connections.filter(lost="").count() > 1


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
