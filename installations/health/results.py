"""Stores what an account's checks and real calls have shown, which is what its Installation's state says."""

from __future__ import annotations

from datetime import datetime, timedelta

from django.utils import timezone

from core.changes import change, expire
from installations.health.tool_listing import Listing
from installations.models import Account, Installation
from installations.permits import Permit, permit_for
from installations.scoping.visibility import installations
from policy.failures.connection_failures import NotReached
from policy.failures.denial import Code, Denial
from policy.failures.redirects import Redirected

# After this long with no call, a check that passes outweighs the calls that failed.
CALLS_COUNT_FOR = timedelta(days=1)

# These stop a request before the server reads it, so a check would meet them just as a call does.
_SEEN_BY_A_CHECK = (Code.UNREACHABLE, Code.IDENTITY_MISMATCH, Code.REDIRECTED, Code.NOT_APPROVED)
_CALLS_WORK = {"calls_code": "", "calls_problem": "", "calls_failed_at": None}


def troubles_everyone(failure: Denial, permit: Permit) -> bool:
    """Whether a check would have failed like this with any member's account."""
    if failure.code == Code.REDIRECTED and permit.has_personal_keys:
        # Some servers answer a bad key with a redirect to their sign-in page.
        return False
    return isinstance(failure, NotReached) or failure.code in (Code.REDIRECTED, Code.NOT_APPROVED)


def note_check(account: Account, permit: Permit, failure: Denial | None, began: datetime, listing: Listing) -> None:
    """Stores a check's result for the account, in the check's change and before the Installation's own result."""
    found: dict[str, object] = {"check_code": "", "check_problem": ""}
    # While an account is missing, the Installation's own result says that.
    if failure and (permit.missing_account or (account.member_id and not troubles_everyone(failure, permit))):
        found = {"check_code": failure.code, "check_problem": failure.sentence}
    if permit.connection_id is not None:
        found["must_sign_in"] = True
    if failure is None:
        found["list_flaws"], found["missing_features"] = listing.flaws, listing.missing_features
        found["last_page_tool"], found["ends_at_empty_cursor"] = listing.last_page_tool, listing.ends_at_empty_cursor
    target = failure.target if isinstance(failure, Redirected) else ""
    if target or account.redirect_target:
        Account.objects.filter(installation=account.installation_id).update(redirect_target=target)
    if account.calls_failed_at and _outdates_failed_calls(account, permit, failure, began):
        found |= _CALLS_WORK
    Account.objects.filter(pk=account.pk).update(checked_at=began, **found)
    if any(getattr(account, name) != value for name, value in found.items()):
        expire(account.installation.cache_subject)


@change()
def note_calls_failing(used: Permit, code: Code, problem: str) -> None:
    installation = installations().filter(pk=used.installation_id).first()
    if installation and _is_still_used(installation, used):
        account = Account.objects.filter(installation=installation, member=used.account_member_id)
        if not account.filter(calls_code=code).exists():
            expire(installation.cache_subject)
        account.update(calls_code=code, calls_problem=problem, calls_failed_at=timezone.now())


@change()
def note_calls_working(used: Permit) -> None:
    account = Account.objects.filter(installation=used.installation_id, member=used.account_member_id)
    if account.exclude(calls_code="").update(**_CALLS_WORK):
        expire(Installation(pk=used.installation_id).cache_subject)


def _outdates_failed_calls(account: Account, permit: Permit, failure: Denial | None, began: datetime) -> bool:
    """Whether a check clears failed calls. A server may list its tools to a key that it refuses on calls."""
    assert account.calls_failed_at
    if permit.set_at > account.calls_failed_at:
        return True
    # A time in the future is from before the clock stepped back.
    if failure or began < account.calls_failed_at <= timezone.now():
        return False
    has_recovered = bool(account.check_code or account.installation.check_code)
    return has_recovered or account.calls_code in _SEEN_BY_A_CHECK or began - account.calls_failed_at > CALLS_COUNT_FOR


def _is_still_used(installation: Installation, used: Permit) -> bool:
    """Whether the calls went to the current URL with the current credential. Other calls say nothing of its health."""
    try:
        now = permit_for(installation, installation.server.revision, used.caller)
    except Denial:
        return False
    return _destination_and_credential(now) == _destination_and_credential(used)


def _destination_and_credential(permit: Permit) -> tuple[object, ...]:
    # A hosted server's values are in no header, and every build of it has the runner's URL.
    return permit.url, permit.policy.origin, permit.headers, permit.values, permit.connection_id
