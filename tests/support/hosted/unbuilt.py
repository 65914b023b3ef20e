"""Hosted servers whose locks are made up, for tests in which nothing is run. They need no runner and no sandbox."""

from core.changes import change
from core.models import Job
from formats.hosted.locks import Lock, LockedPackage
from formats.hosted.program import Program
from formats.hosted.runner_api import Resolution
from installations.upgrades.confirming import confirm
from installations.upgrades.previews import preview
from packages.hosted.drafts import apply_resolution, draft_from_hosted
from packages.models import Draft

ORDERS = {
    "name": "Orders",
    "registry": "npm",
    "package": "orders-mcp",
    "version": "1.0.0",
    "args": ["--dsn", "{dsn}"],
    "secrets": [{"key": "dsn", "title": "Connection string"}, {"key": "token", "title": "API token", "env": "TOKEN"}],
    "hosts": ["db.internal:5432", "api.orders.example"],
}


def resolve(draft):
    """In the runner's place. Call it in the change that began the Draft, before a worker can take the job."""
    Job.objects.filter(name=Draft.READ_JOB, arguments__draft_id=str(draft.pk)).delete()
    asked = draft.package().definition.program
    version = asked.version if asked.version[:1].isdigit() else "1.0.0"
    packages = (LockedPackage(name, version, (f"sha512-{version}",)) for name in ("left-pad", asked.package))
    lock = Lock(asked.registry, tuple(sorted(packages)), "{}")
    found = Program(asked.registry, asked.package, version, "serve", lock_sha256=lock.sha256)
    if draft.state == Draft.State.READING:
        apply_resolution(draft, Resolution(found, lock, publisher="vendor"))
    draft.refresh_from_db()
    return draft


def unbuilt_draft(user, server=None, **fields):
    with change():
        return resolve(draft_from_hosted(ORDERS | fields, server=server, actor=user))


def confirmed(draft, user):
    return confirm(draft, fingerprint=preview(draft, user).fingerprint, actor=user)


def add_unbuilt(user, server=None, **fields):
    """Adds the server, or edits the one given. Returns its row."""
    server = confirmed(unbuilt_draft(user, server, **fields), user)
    server.refresh_from_db()
    return server
