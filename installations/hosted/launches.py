"""What the runner is told so that it can run a Permit's server, and the key that names that use of it."""

from __future__ import annotations

import json
import os
from urllib.parse import urlsplit

from django.conf import settings
from django.utils.crypto import salted_hmac

from formats.hosted.program import Host
from formats.hosted.runner_api import Launch
from installations.permits import Permit, runner_for_permit
from packages.hosted.runner_address import registry_url
from packages.models import StoredLock
from policy.failures.denial import Code, Denial


def launch_for(permit: Permit) -> Launch:
    """Raises a Denial if the server can't be launched."""
    program = permit.program
    assert program, "only a hosted server is launched"
    # A cached Permit may be older than the runner's end.
    runner_for_permit()
    if (stored := StoredLock.objects.filter(pk=program.lock_sha256).first()) is None:
        raise Denial(Code.UNREACHABLE, f"The Hub has lost the lock of {permit.policy.label}: upgrade the server.")
    return Launch(
        program=program,
        lock=stored.lock,
        values=permit.program_values,
        session=str(permit.caller.session or ""),
        # A new value or build may be the cure for a crash, so it starts with no back-off.
        installation=_keyed_hash(permit, session=None),
        private_addresses=permit.may_reach_private,
        hub_addresses=hub_addresses(),
        registry_url=registry_url(program.registry),
    )


def lease_key(permit: Permit) -> str:
    """Changes with the Session, the account, the digest, the values and the reach. It reveals none."""
    return _keyed_hash(permit, str(permit.caller.session or ""))


def _keyed_hash(permit: Permit, session: str | None) -> str:
    assert permit.program
    process = [permit.account, permit.program.digest, permit.program_values, permit.may_reach_private]
    text = json.dumps([session, *process], sort_keys=True)
    return salted_hmac("hosted servers' leases", text, algorithm="sha256").hexdigest()


def hub_addresses() -> tuple[Host, ...]:
    """Where the Hub is reached from outside, where this node listens, and where it finds the runner."""
    urls = [settings.HUB_PUBLIC_URL, os.environ.get("HUB_LISTEN_URL", ""), settings.HUB_RUNNER_URL]
    parts = map(urlsplit, filter(None, urls))
    hosts = {Host(each.hostname or "", each.port or (443 if each.scheme == "https" else 80)) for each in parts}
    return tuple(sorted(hosts))
