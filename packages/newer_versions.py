"""Looks for newer versions: of packages in git, and of hosted servers at their registry.

A find is only noted: a confirmed Draft applies it.
"""

from __future__ import annotations

from contextlib import suppress
from datetime import timedelta

from django.db.models import Q

from core import links
from core.changes import change
from core.jobs import enqueue
from core.network_waits import waiting_for
from core.notices import notify
from core.outbound import default_egress
from formats.git_source import COMMIT_ID, GitSource
from formats.hosted.origins import PREFIX as HOSTED_PREFIX
from formats.hosted.package_specs import MAX_VERSION_LENGTH, version_order
from formats.hosted.program import Program
from formats.refusal import Refusal
from formats.urls.origins import origin_of
from packages.catalogue import server_with_id, servers
from packages.git.reader import find_newer
from packages.hosted import runner_client
from packages.models import Server, SourceKind
from workspaces.models import User
from workspaces.permissions import Action, require

LOOK_EVERY = timedelta(hours=1)


def queue_look(server: Server) -> None:
    _refuse_other_sources(server)
    enqueue("packages.look_for_upgrade", server_id=server.pk)


def check_now(server: Server, *, actor: User) -> Server:
    """Returns the server with what was found. Anyone may ask, as anyone may read that version into a Draft."""
    require(actor, Action.ADD_SERVER)
    _refuse_other_sources(server)
    if COMMIT_ID.fullmatch(server.revision.git_ref):
        raise Refusal("It is pinned to a commit, which never moves. Upgrade it from a branch or a tag.")
    _look(server)
    return server_with_id(server.pk, viewer=actor)


def queue_all_looks() -> None:
    has_versions = Q(source_kind=SourceKind.GIT) | Q(current__origin__startswith=HOSTED_PREFIX)
    watched = list(Server.objects.filter(has_versions).values_list("pk", flat=True))
    for position, server_id in enumerate(watched):
        # Spread over the interval, for the sake of the hosts that are asked and of people waiting for a worker.
        delay = LOOK_EVERY * position / len(watched)
        enqueue("packages.look_for_upgrade", server_id=server_id, delay=delay)


def note_newer_version(server_id: str) -> None:
    if server := servers().filter(pk=server_id).first():
        # A host that is down says nothing about versions.
        with suppress(Refusal):
            _look(server)


def _look(server: Server) -> None:
    revision = server.revision
    ref, label = _newer_at_registry(program) if (program := server.definition.program) else _newer_in_git(server)
    with change():
        unchanged = Server.objects.filter(current=revision).exclude(newer_ref=ref, newer_label=label)
        if unchanged.update(newer_ref=ref, newer_label=label) and label and not server.newer_label:
            notify(f"An Upgrade of {revision.display_name} is available: {label}.", links.server(server.pk))


def _newer_in_git(server: Server) -> tuple[str, str]:
    revision = server.revision
    source = GitSource(server.git_url, revision.git_ref, server.git_folder)
    with waiting_for(origin_of(source.url)):
        newer = find_newer(source, revision.version, revision.commit, default_egress())
    return (newer.ref, newer.label) if newer else ("", "")


def _newer_at_registry(program: Program) -> tuple[str, str]:
    version = runner_client.latest(program).version.strip()
    is_newer = len(version) <= MAX_VERSION_LENGTH and version_order(program.registry, version, program.version) == 1
    return (version, version) if is_newer else ("", "")


def _refuse_other_sources(server: Server) -> None:
    if server.source_kind != SourceKind.GIT and not server.definition.program:
        raise Refusal(f"It came from {server.source_label}, not from git, so there is nowhere to look.")
