"""The jobs of Installations: checks, notices, and tidying up after sign-ins and members."""

from __future__ import annotations

from datetime import timedelta

from django.db.models import Q
from django.utils import timezone

from core.changes import change
from core.jobs import job
from installations.credentials.values import forget_values
from installations.deletion.grants import cancel_sign_ins
from installations.health.checks import RETRY_EVERY, announce_if_waiting, queue_due_checks, refresh_health, run_check
from installations.hosted.output import delete_old_output
from installations.models import Installation, OutputLine, SignIn
from installations.oauth import recovery
from installations.oauth.accounts import forget_accounts
from installations.policy.health_refresh import refresh_next_batch
from installations.scoping.visibility import installations
from installations.setup.lifecycle import delete_old_setups
from installations.users.leavers import remove_from_users
from workspaces.models import User
from workspaces.permissions import Action, Permissions

VERIFY_EVERY = timedelta(hours=6)


def _origin(installation_id: int, **_: object) -> str | None:
    return Installation.objects.filter(pk=installation_id).values_list("server__current__origin", flat=True).first()


@job("installations.check", waits_for=_origin)
def check(installation_id: int, member_id: int | None, follows_up: bool = False) -> None:
    run_check(installation_id, member_id, follows_up=follows_up)


@job("installations.announce_waiting")
def announce_waiting(installation_id: int) -> None:
    announce_if_waiting(installation_id)


@job("installations.check_due", every=RETRY_EVERY)
def check_due() -> None:
    queue_due_checks(VERIFY_EVERY)


@job("installations.refresh_health")
def refresh_health_after_policy_change(origin: str, tier: str, after_server: str) -> None:
    refresh_next_batch(origin=origin, tier=tier, after_server=after_server)


@job("installations.delete_expired_sign_ins", every=timedelta(hours=1))
def delete_expired_sign_ins() -> None:
    SignIn.objects.filter(expires_at__lt=timezone.now()).delete()


@job("installations.retry_accounts", every=recovery.RETRY_EVERY)
def retry_accounts() -> None:
    recovery.queue_retries()


@job("installations.retry_account", waits_for=_origin)
def retry_account(installation_id: int, connection_id: int) -> None:
    recovery.retry_account(installation_id, connection_id)


@job("installations.delete_old_setups", every=timedelta(days=1))
def delete_setups() -> None:
    delete_old_setups()


@job("installations.delete_old_output", every=timedelta(hours=6))
def delete_output() -> None:
    delete_old_output()


@job("installations.disconnect_unauthorized")
@change()
def disconnect_unauthorized(user_id: int) -> None:
    if (user := User.objects.filter(pk=user_id).first()) is None:
        return
    cancel_sign_ins(user_id)
    remove_from_users(user)
    permissions = Permissions.of(user)
    held = (user.connections.all(), user.personal_values.all(), OutputLine.objects.filter(member=user))
    holding = Q(*(Q(pk__in=rows.values("installation")) for rows in held), _connector=Q.OR)
    for installation in installations().filter(holding):
        if not permissions.may(Action.CONNECT_OWN_ACCOUNT, installation.workspace_id):
            forget_accounts(installation, only=user)
            forget_values(installation, only=user)
            refresh_health([installation])
