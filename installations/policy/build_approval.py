"""An operator's approval of one build of a hosted server, which is the only way to make that build's Endpoint."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from core.changes import change
from formats.hosted.origins import SHORT_DIGEST_LENGTH
from formats.hosted.program import Program
from formats.refusal import Conflict, Refusal
from formats.text import quoted_line
from installations.policy.build_restrictions import restrictions_for_new_build
from installations.policy.changes import store_endpoint
from packages.catalogue import server_with_id
from packages.models import Revision, Server
from policy.endpoints.lookups import build_endpoints, endpoint_at
from policy.models import Endpoint, Tier
from policy.release_rules.patterns import first_match, server_secret
from workspaces.models import User
from workspaces.permissions import Action, require

MAX_KEYS_NAMED = 5


@dataclass(frozen=True)
class ApprovedBuild:
    endpoint: Endpoint
    # The latest Revision that runs this build.
    revision: Revision


def approved_builds(server_id: str) -> list[ApprovedBuild]:
    """The build that the server ran last comes first."""
    endpoints = {each.origin: each for each in build_endpoints(server_id)}
    revisions = Revision.objects.filter(server=server_id, origin__in=list(endpoints)).order_by("-number")
    return [ApprovedBuild(endpoints.pop(each.origin), each) for each in revisions if each.origin in endpoints]


def previous_build(server_id: str, origin: str) -> ApprovedBuild | None:
    """The approved build that the one at `origin` follows."""
    return next((each for each in approved_builds(server_id) if each.endpoint.origin != origin), None)


@change()
def approve_build(server: Server, *, digest: str, release: Collection[str] = (), actor: User) -> Endpoint:
    """Lets the server's current build run, and releases the secrets with these keys to it. Releases are only added."""
    require(actor, Action.MANAGE_POLICY)
    server = server_with_id(server.pk, viewer=actor)
    origin, program = server.revision.origin, server.definition.program
    if program is None:
        raise Refusal(f"{server} is not a hosted server, so it has no build: approve the Endpoint {origin}.")
    if digest.strip().lower().removeprefix("sha256:") != program.digest:
        now = f"{program.package} {program.version}, build {program.digest[:SHORT_DIGEST_LENGTH]}"
        problem = f"Nothing was approved: that is not the whole digest of what {server} runs now ({now}). Review that."
        raise Conflict(problem, field="digest", code="stale")
    references = _references(server, program, release)
    changes: dict[str, Any] = {}
    if (endpoint := endpoint_at(origin)) is None:
        endpoint = Endpoint(origin=origin, tier_id=Tier.HOSTED)
        changes = restrictions_for_new_build(server.pk)
    changes["release"] = [*endpoint.release, *(each for each in references if not first_match(endpoint.release, each))]
    hosts = ", ".join(map(str, program.hosts)) or "no host"
    about = f", which runs {program.package} {program.version} from {program.registry} and may reach {hosts}"
    return store_endpoint(endpoint, changes, about=about, actor=actor)


def _references(server: Server, program: Program, keys: Collection[str]) -> list[str]:
    """A secret may also be given as release rules name it."""
    known = {each.key: server_secret(server.pk, each.key) for each in program.secrets}
    if unknown := [key for key in keys if key not in known and key not in known.values()]:
        has = f"Its secrets' keys are: {', '.join(known)}." if known else "It has no secrets."
        problems = (f"{server} has no secret {quoted_line(key)}. {has}" for key in unknown[:MAX_KEYS_NAMED])
        raise Refusal(*problems, field="release")
    return [known.get(key, key) for key in keys]
