from __future__ import annotations

from datetime import timedelta

from django.db.models import Q
from django.utils import timezone

from core import links
from core.changes import change
from core.jobs import job
from core.notices import notify
from installations.grants import cancel_sign_ins
from installations.health.checks import check_in_background, refresh_health, run_check
from installations.health.readiness import State, statuses
from installations.models import Account, Installation, SignIn
from installations.oauth.accounts import forget_accounts
from installations.scopes import installations
from policy.denial import Code
from workspaces.access import Action, Standing
from workspaces.models import User

VERIFY_EVERY = timedelta(hours=6)
RETRY_EVERY = timedelta(minutes=5)


def _origin(installation_id: int, **_: object) -> str | None:
    return Installation.objects.filter(pk=installation_id).values_list("server__current__origin", flat=True).first()


@job("installations.check", waits_for=_origin)
def check(installation_id: int, member_id: int | None, follows_up: bool = False) -> None:
    run_check(installation_id, member_id, follows_up=follows_up)


@job("installations.announce_waiting")
def announce_waiting(installation_id: int) -> None:
    if installation := installations().filter(pk=installation_id).first():
        status = statuses([installation])[installation.pk]
        if status.state == State.NEEDS_APPROVAL:
            notify(f"{installation} waits for an operator. {status.problems[0]}", links.requests())


@job("installations.check_due", every=RETRY_EVERY)
def check_due() -> None:
    """Verifies the tools of working Installations now and then, and tries unreachable ones again sooner."""
    is_due = Q(checked_at__lt=timezone.now() - VERIFY_EVERY) | Q(check_code=Code.UNREACHABLE)
    whole = Installation.objects.filter(is_due).values_list("pk", flat=True)
    accounts = Account.objects.in_use().filter(is_due | Q(calls_code=Code.UNREACHABLE)).exclude(installation__in=whole)
    due = [*((pk, None) for pk in whole), *accounts.values_list("installation", "member")]
    for position, (installation_id, member_id) in enumerate(due):
        check_in_background(installation_id, member_id, delay=RETRY_EVERY * position / len(due))


@job("installations.delete_expired_sign_ins", every=timedelta(hours=1))
def delete_expired_sign_ins() -> None:
    SignIn.objects.filter(expires_at__lt=timezone.now()).delete()


@job("installations.disconnect_unauthorized")
@change()
def disconnect_unauthorized(user_id: int) -> None:
    if (user := User.objects.filter(pk=user_id).first()) is None:
        return
    cancel_sign_ins(user_id)
    standing = Standing.of(user)
    for installation in installations().filter(connections__member=user):
        if not standing.may(Action.CONNECT_OWN_ACCOUNT, installation.workspace_id):
            forget_accounts(installation, only=user)
            refresh_health([installation])
