"""Hosted servers with made-up locks, for tests of what the Hub does with a Resolution. They can't be started."""

from formats.hosted.locks import Lock, LockedPackage
from formats.hosted.program import Program
from formats.hosted.runner_api import Resolution
from packages.models import Server
from tests.support.hosted.hub import PROBE, resolved_draft

TOKEN = {"key": "token", "title": "API token", "env": "PROBE_TOKEN"}


def made_up_draft(person, server=None, tree=(("probe-part", "1.0.0", "a"),), **fields):
    """`tree` has the name, version and hash of each dependency. Returns the Draft as the API shows it."""
    hosted = PROBE | fields
    rows = sorted([(hosted["package"], hosted["version"], "own"), *tree])
    packages = tuple(LockedPackage(name, version, (f"sha512-{text}",)) for name, version, text in rows)
    lock = Lock(hosted["registry"], packages, repr(rows))
    program = Program(hosted["registry"], hosted["package"], hosted["version"], "probe", lock_sha256=lock.sha256)
    resolution = Resolution(program, lock, "Probes things.", "probe-maker", commands=("probe", "probe-admin"))
    draft = resolved_draft(person, resolution, server and Server.objects.get(pk=server), **fields)
    return person.get(f"drafts/{draft.pk}/")
