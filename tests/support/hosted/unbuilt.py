"""Hosted servers whose locks are made up, for tests in which nothing is run. They need no runner and no sandbox."""

from core.changes import change
from formats.hosted.locks import Lock, LockedPackage
from formats.hosted.program import Program
from formats.hosted.runner_api import Resolution
from packages.hosted.drafts import draft_from_hosted
from packages.models import Server
from tests.support.hosted.hub import PROBE, confirmed, resolved_as

ORDERS = {
    "name": "Orders",
    "registry": "npm",
    "package": "orders-mcp",
    "version": "1.0.0",
    "args": ["--dsn", "{dsn}"],
    "secrets": [{"key": "dsn", "title": "Connection string"}, {"key": "token", "title": "API token", "env": "TOKEN"}],
    "hosts": ["db.internal:5432", "api.orders.example"],
}
TOKEN = {"key": "token", "title": "API token", "env": "PROBE_TOKEN"}


def resolve(draft, tree=None):
    """In the runner's place. Call it in the change that began the Draft, before a worker can take the job.

    `tree` has the name, version and hash of each dependency.
    """
    asked = draft.package().definition.program
    version = asked.version if asked.version[:1].isdigit() else "1.0.0"
    rows = sorted([(asked.package, version, "own"), *(tree or [("left-pad", version, version)])])
    packages = tuple(LockedPackage(name, pinned, tuple(hashes.split())) for name, pinned, hashes in rows)
    lock = Lock(asked.registry, packages, repr(rows))
    found = Program(asked.registry, asked.package, version, "probe", lock_sha256=lock.sha256)
    commands = ("probe", "probe-admin")
    return resolved_as(draft, Resolution(found, lock, "Probes things.", "probe-maker", commands=commands))


def made_up_draft(person, server=None, tree=(("probe-part", "1.0.0", "a"),), **fields):
    """A Draft of the probe, as the API shows it. `server` is an id."""
    with change():
        asked = {"server": server and Server.objects.get(pk=server), "relock": fields.pop("relock", False)}
        draft = resolve(draft_from_hosted(PROBE | fields, **asked, actor=person.user), tree)
    return person.get(f"drafts/{draft.pk}/")


def unbuilt_draft(user, server=None, **fields):
    """The row of a Draft of ORDERS."""
    with change():
        return resolve(draft_from_hosted(ORDERS | fields, server=server, actor=user))


def add_unbuilt(user, server=None, **fields):
    """Adds the server, or edits the one given. Returns its row."""
    server = confirmed(unbuilt_draft(user, server, **fields), user)
    server.refresh_from_db()
    return server
