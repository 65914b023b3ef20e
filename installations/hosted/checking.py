"""Runs a hosted server for as long as a check takes, and stores what it writes meanwhile."""

from __future__ import annotations

import secrets
from collections.abc import Callable
from concurrent.futures import wait
from dataclasses import replace
from typing import TypeVar

from anyio.from_thread import start_blocking_portal
from django.db import connection

from core.changes import latest_number
from installations.hosted.check_lease import CheckLease
from installations.hosted.launches import launch_for, lease_key
from installations.hosted.output import store_events
from installations.permits import Permit, permit_for, runner_for_permit
from installations.scoping.visibility import installations
from policy.failures.denial import Code, Denial
from policy.failures.runner_faults import RunnerFault, runner_fault
from policy.masking import Mask

LOOK_EVERY_SECONDS = 0.5

_Result = TypeVar("_Result")


def while_hosted(permit: Permit, mask: Mask, work: Callable[[str], _Result]) -> _Result:
    """Calls `work` with a lease's key. Raises a Denial if that fails, or as soon as the Permit no longer holds."""
    # A key of its own, so that two checks at once share no process and neither outlives its check.
    key, label = secrets.token_hex(32), permit.policy.label
    lease = CheckLease(runner_for_permit(), key, launch_for(permit), label, mask)
    seen_change = None
    try:
        with start_blocking_portal() as portal:
            working = portal.start_task_soon(lease.hold_during, lambda: work(key))
            try:
                while not wait([working], LOOK_EVERY_SECONDS).done:
                    if seen_change != (seen_change := latest_number()):
                        _require_still_permitted(permit)
                    store_events(permit, lease.take_events())
                    connection.close_if_unusable_or_obsolete()
                return working.result()
            finally:
                working.cancel()
    except Denial as denial:
        # A server that dies after its reply has begun gives the SDK only a closed connection.
        if lease.last_exit and denial.code == Code.UNREACHABLE and not isinstance(denial, RunnerFault):
            raise runner_fault(label, lease.last_exit, mask) from None
        raise
    finally:
        store_events(permit, lease.take_events())


def _require_still_permitted(permit: Permit) -> None:
    installation = installations().filter(pk=permit.installation_id).first()
    # A check for no member in particular must be judged again with the same member's keys.
    caller = replace(permit.caller, member_id=permit.account_member_id or permit.caller.member_id)
    now = installation and permit_for(installation, installation.server.revision, caller)
    if not now or lease_key(now) != lease_key(permit):
        raise Denial(Code.UNREACHABLE, f"{permit.policy.label} was changed while it was being checked.", try_again=True)
