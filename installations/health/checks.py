"""Checks: connecting to an Installation's server, and pinning or verifying its tools."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from django.db.models import F, OuterRef, Q, QuerySet
from django.utils import timezone

from core import links
from core.changes import change, expire
from core.jobs import enqueue, enqueue_each
from core.models import Job
from core.network_waits import waiting_for
from core.notices import notify
from installations.credentials.headers import after_refusal, credentials_for
from installations.credentials.stored_values import OwnValueNeeded
from installations.health.probe import probe
from installations.health.readiness import Readiness, statuses
from installations.health.results import note_check, troubles_everyone
from installations.health.status import State
from installations.health.tool_listing import Listing
from installations.models import Account, Installation
from installations.oauth.challenges import SignInWanted, examine_challenge, offer_oauth
from installations.oauth.offers import insist_on_signing_in
from installations.permits import AccountKey, Permit, permit_for
from installations.scoping.visibility import fresh_installation, installations
from installations.tools.sightings import mask_stored_pins, record_account_list
from installations.users.access import closed_to, may_use, open_to, require_user
from policy.failures.connection_failures import CredentialRefused
from policy.failures.denial import Code, Denial
from policy.identity.workload_tokens import Caller
from policy.masking import Mask
from workspaces.models import User
from workspaces.permissions import Action, Permissions, require

AWAITING_APPROVAL = (Code.NOT_APPROVED, Code.NOT_RELEASED)
_MAY_PASS_BY_THEMSELVES = (Code.UNREACHABLE, Code.RATE_LIMITED)
RETRY_EVERY = timedelta(minutes=5)
# A server can give cause for a check at every call. Past this many, an account is checked once in RETRY_EVERY.
MAX_PROMPT_CHECKS_AN_HOUR = 10


@change()
def ask_for_check(installation: Installation, *, actor: User) -> None:
    """Has the Installation checked now, for the "Test" button."""
    installation = fresh_installation(installation)
    require(actor, installation.right_to_connect, installation.workspace_id)
    # Its maintainers look after it even if they may not use it, but then not with an account of their own.
    if not Permissions.of(actor).may(Action.MANAGE_INSTALLATIONS, installation.workspace_id):
        require_user(installation, actor)
    refresh_health([installation], force_check=True, member_id=actor.pk if may_use(installation, actor) else None)


def refresh_health(
    affected: Collection[Installation], *, force_check: bool = False, member_id: int | None = None
) -> None:
    """Ends a change to these Installations: notes what holds each back, and checks the broken, or all if forced."""
    if force_check and member_id is not None:
        affected = [each for each in affected if not (each.is_personal and _check_own_account(each, member_id))]
    readiness, obstacles, checks = Readiness(affected), {}, []
    for installation in affected:
        if found := readiness.obstacles(installation):
            obstacles[installation] = found[0]
            if readiness.may_go_without_account(installation):
                checks.append({"installation_id": installation.pk, "member_id": None})
        elif force_check or installation.check_code or installation.checks_asked != installation.checks_done:
            as_member = member_id if not readiness.obstacles(installation, member_id=member_id) else None
            checks.append({"installation_id": installation.pk, "member_id": as_member})
    rows, following = Installation.objects, F("checks_asked") + 1
    # This also outdates a check that is under way.
    rows.filter(pk__in=[each.pk for each in obstacles]).update(checks_asked=following, checks_done=following)
    rows.filter(pk__in=[each["installation_id"] for each in checks]).update(checks_asked=following)
    enqueue_each("installations.check", checks)
    _store_failures(obstacles)


def _check_own_account(installation: Installation, member_id: int) -> bool:
    """Shows only this member's account as being checked. Returns False if they have none that could work."""
    readiness = Readiness([installation], member_id=member_id)
    if readiness.obstacles(installation, member_id=member_id) or not readiness.account_of(installation, member_id)[1]:
        return False
    account = installation.server_accounts.get_or_create(member_id=member_id)[0]
    Account.objects.filter(pk=account.pk).update(checks_asked=F("checks_asked") + 1)
    enqueue("installations.check", installation_id=installation.pk, member_id=member_id)
    return True


def _accounts_to_check() -> QuerySet[Account]:
    return Account.objects.in_use().filter(Q(member=None) | open_to(OuterRef("member"), "installation__"))


def check_in_background(installation_id: int, member_id: int | None = None, *, follows_up: bool = False) -> None:
    """Verifies the pins again without showing the Installation as being checked.

    A check that `follows_up` on another asks for no more, or a server that changes all the time would keep them going.
    """
    _queue_checks([(installation_id, member_id)], follows_up=follows_up)


def queue_due_checks(verify_every: timedelta) -> None:
    """Verifies the tools of working Installations now and then, and tries unreachable ones again sooner."""
    is_due = Q(checked_at__lt=timezone.now() - verify_every) | Q(check_code__in=_MAY_PASS_BY_THEMSELVES)
    whole = Installation.objects.filter(is_due).values_list("pk", flat=True)
    accounts = _accounts_to_check().filter(is_due | Q(calls_code=Code.UNREACHABLE)).exclude(installation__in=whole)
    due = [*((pk, None) for pk in whole), *accounts.values_list("installation", "member")]
    _queue_checks(due, spread_over=RETRY_EVERY)


def queue_stale_checks(account_keys: Collection[AccountKey], stale_after: timedelta) -> None:
    """Checks those of the accounts that have no first list at once, and those whose list is old by and by."""
    accounts = Account.objects.filter(installation__in={installation_id for installation_id, _ in account_keys})
    is_wanted = Q(member=None) | Q(member__in={member_id for _, member_id in account_keys if member_id})
    pinned = accounts.filter(is_wanted).exclude(pinned_at=None).values_list("installation", "member", "checked_at")
    checked_at = {(installation_id, member_id): at for installation_id, member_id, at in pinned}
    _queue_checks([key for key in account_keys if key not in checked_at])
    long_ago = timezone.now() - stale_after
    stale = [key for key in account_keys if key in checked_at and (checked_at[key] or long_ago) <= long_ago]
    _queue_checks(stale, spread_over=timedelta(seconds=len(stale)))


def _queue_checks(
    accounts: Sequence[tuple[int, int | None]], *, follows_up: bool = False, spread_over: timedelta = timedelta()
) -> None:
    """Queues a check for each Installation and member, unless one that waits will do the same work as soon."""
    now, recent = timezone.now(), defaultdict(list)
    is_recent = Q(state=Job.State.WAITING) | Q(state=Job.State.DONE, due_at__gt=now - timedelta(hours=1))
    jobs = Job.objects.filter(is_recent, name="installations.check")
    if None not in (member_ids := {member_id for _, member_id in accounts}):
        jobs = jobs.filter(arguments__member_id__in=member_ids)
    for job in jobs.filter(arguments__installation_id__in={installation_id for installation_id, _ in accounts}):
        recent[job.arguments["installation_id"], job.arguments["member_id"]].append(job)
    for position, (installation_id, member_id) in enumerate(accounts):
        earlier, delay = recent[installation_id, member_id], spread_over * position / len(accounts)
        if not spread_over and len(earlier) >= MAX_PROMPT_CHECKS_AN_HOUR:
            delay = RETRY_EVERY
        waiting = [job for job in earlier if job.state == Job.State.WAITING and job.due_at <= now + delay]
        if not any(follows_up or not job.arguments.get("follows_up") for job in waiting):
            arguments = {"installation_id": installation_id, "member_id": member_id, "follows_up": follows_up}
            enqueue("installations.check", delay=delay, **arguments)


def announce_if_waiting(installation_id: int) -> None:
    if installation := installations().filter(pk=installation_id).first():
        status = statuses([installation])[installation.pk]
        if status.state == State.NEEDS_APPROVAL:
            notify(f"{installation} waits for an operator. {status.problems[0]}", links.requests())


def run_check(installation_id: int, member_id: int | None = None, *, follows_up: bool = False) -> Denial | None:
    """Checks now, and records and returns what went wrong. With no member, personal accounts are each checked later."""
    installation = installations().filter(pk=installation_id).first()
    if installation is None:
        return None
    own = Account.objects.filter(installation=installation_id, member=member_id).exclude(member=None)
    own_asked, own_done = own.values_list("checks_asked", "checks_done").first() or (0, 0)
    check = _ask_server(installation, member_id)
    nobody_waits = installation.checks_asked == installation.checks_done and own_asked == own_done
    if check.failure and check.failure.code == Code.RATE_LIMITED and nobody_waits:
        # A runner that is full says nothing about the server, so the last result stands.
        return check.failure
    with change():
        fresh = installations().filter(pk=installation.pk).first()
        # A later check of the member's account outdates this one.
        if fresh is None or own.exclude(checks_asked=own_asked).exists():
            return check.failure
        lost_account = check.failure and check.failure.code == Code.NEEDS_CONNECTION
        if fresh.checks_asked != installation.checks_asked:
            # The later check, which outdates this one, may be for another member's account.
            if fresh.is_personal and member_id is not None:
                check_in_background(fresh.pk, member_id, follows_up=follows_up)
            return check.failure
        own.update(checks_done=own_asked)
        if check.is_of_outsider:
            if member_id is None:
                _mark_done(fresh)
                _store_failures({fresh: None})
        elif isinstance(check.failure, OwnValueNeeded) and not Readiness([fresh]).obstacles(fresh):
            _record_unusable_keys(fresh, check, check.failure, is_for_all=member_id is None and not follows_up)
        elif lost_account and not Readiness([fresh]).obstacles(fresh):
            # One member's lost account says nothing about the others'.
            if not follows_up:
                check_in_background(fresh.pk)
        else:
            found_change = _record_check(fresh, check)
            if not follows_up:
                _follow_up(fresh, check, whole_server=found_change, own_accounts=member_id is None)
    return check.failure


def heed_challenge(permit: Permit, refused: CredentialRefused) -> Denial | None:
    """Offers OAuth for a server that asks for a sign-in on a call. Returns what the caller then lacks, if anything."""
    if isinstance(failure := examine_challenge(permit, refused), SignInWanted):
        with change():
            installation = installations().filter(pk=permit.installation_id, server__current=permit.revision_id).first()
            if installation and offer_oauth(installation, failure):
                refresh_health([installation])
    # The offer may have come of another call, and this Session has yet to be moved to its Revision.
    offered = installations().filter(pk=permit.installation_id).first()
    if offered is None or not offered.server.definition.oauth_offered or offered.server.definition.url != permit.url:
        return None
    caller = permit.caller
    return next(iter(Readiness([offered]).obstacles(offered, None, caller.workspace_id, caller.member_id)), None)


@dataclass
class _Check:
    began: datetime
    # None if the check did not get as far as dialling.
    permit: Permit | None = None
    failure: Denial | None = None
    # Set if the only account to check with is that of someone outside `users`, which is never used.
    is_of_outsider: bool = False
    listing: Listing = field(default_factory=Listing)
    pin_mask: Mask = field(default_factory=lambda: Mask([]))


def _ask_server(installation: Installation, member_id: int | None) -> _Check:
    check, workspace = _Check(timezone.now()), installation.workspace
    caller = Caller(installation.workspace_id, workspace.name if workspace else "", member_id=member_id)
    try:
        check.permit = permit = permit_for(installation, installation.server.revision, caller)
        if permit.account_member_id and closed_to(permit.account_member_id, [installation]):
            return _Check(check.began, is_of_outsider=True)
        credentials = credentials_for(permit)
        for may_renew in (True, False):
            try:
                with waiting_for(permit.policy.label):
                    check.listing, check.pin_mask = probe(permit, credentials), credentials.pin_mask
                break
            except CredentialRefused as refused:
                credentials = after_refusal(permit, credentials, refused, may_renew=may_renew)
    except Denial as denial:
        check.failure = denial
    return check


def _mark_done(installation: Installation) -> None:
    row = Installation.objects.filter(pk=installation.pk)
    row.update(checks_done=installation.checks_asked, checked_at=timezone.now())


def _record_check(installation: Installation, check: _Check) -> bool:
    """Returns whether the check found a change to the tools."""
    _mark_done(installation)
    lacks_account = bool(check.permit and check.permit.missing_account)
    if offer_oauth(installation, check.failure) or (lacks_account and isinstance(check.failure, SignInWanted)):
        assert check.permit
        # The server refused even the list, so no call could work without an account.
        insist_on_signing_in(installation, None)
        expire(installation.cache_subject)
        found = Readiness([installation]).obstacles(installation, member_id=check.permit.caller.member_id)
        check.failure = found[0] if found else check.failure
    failure, found_change = check.failure, False
    if permit := check.permit:
        account = installation.server_accounts.get_or_create(member_id=permit.account_member_id)[0]
        if account.checked_at and check.began < account.checked_at <= timezone.now():
            # A check that began later has ended first. A time in the future is from before the clock stepped back.
            return False
        note_check(account, permit, failure, check.began, check.listing)
        if not failure:
            mask_stored_pins(installation, check.listing.versions, check.pin_mask)
            found_change = record_account_list(account, check.listing.versions)
            if permit.program and installation.scope == Installation.Scope.WORKSPACE:
                enqueue("plugins.finish_hostings", workspace_id=installation.workspace_id)
        elif account.member_id and failure.code != Code.NEEDS_CONNECTION and not troubles_everyone(failure, permit):
            failure = None
    if not lacks_account:
        _store_failures({installation: failure})
    elif obstacles := Readiness([installation]).obstacles(installation):
        _store_failures({installation: obstacles[0]})
    return found_change


def _record_unusable_keys(installation: Installation, check: _Check, lack: OwnValueNeeded, *, is_for_all: bool) -> None:
    """Keeps a member's missing or unopenable key on their own Account, where it troubles nobody else."""
    found = {"checked_at": check.began, "check_code": lack.code, "check_problem": lack.sentence}
    installation.server_accounts.filter(member=lack.member_id).update(**found)
    _mark_done(installation)
    if is_for_all or installation.checks_done != installation.checks_asked:
        _store_failures({installation: None})
        others = _accounts_to_check().filter(installation=installation).exclude(member=lack.member_id)
        _queue_checks(list(others.values_list("installation", "member")), follows_up=True)


def _follow_up(checked: Installation, check: _Check, *, whole_server: bool, own_accounts: bool) -> None:
    """Has other accounts checked: all those of the server, or this Installation's."""
    if check.permit is None or (check.failure and troubles_everyone(check.failure, check.permit)):
        return
    if whole_server or (own_accounts and checked.is_personal):
        others = Installation.objects.filter(Q(server=checked.server_id) if whole_server else Q(pk=checked.pk))
        accounts = _accounts_to_check().filter(installation__in=others)
        just_checked = (checked.pk, check.permit.account_member_id)
        due = [each for each in accounts.values_list("installation", "member") if each != just_checked]
        _queue_checks(due, follows_up=True)


def _store_failures(failures: Mapping[Installation, Denial | None]) -> None:
    """Stores what is wrong with each Installation, and announces those that have just begun to wait for an operator."""
    by_failure, newly_waiting = defaultdict(list), {}
    for installation, failure in failures.items():
        code, problem = (failure.code, failure.sentence) if failure else ("", "")
        if (code, problem) != (installation.check_code, installation.check_problem):
            by_failure[code, problem].append(installation)
            if code in AWAITING_APPROVAL and installation.check_code not in AWAITING_APPROVAL:
                # An operator approves a server, so its Installations share one notice.
                newly_waiting[installation.server_id] = {"installation_id": installation.pk}
    for (code, problem), group in by_failure.items():
        Installation.objects.filter(pk__in=[each.pk for each in group]).update(check_code=code, check_problem=problem)
    if subjects := [each.cache_subject for group in by_failure.values() for each in group]:
        expire(*subjects)
    # The job looks again after the commit, because a later step of the same change may be the approval.
    enqueue_each("installations.announce_waiting", newly_waiting.values())
