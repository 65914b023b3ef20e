"""Running Sessions that still use an Installation, and its credentials, after a nearer one took over its qualifier."""

from __future__ import annotations

from dataclasses import dataclass

from django.db.models import Count, Exists, OuterRef, Q, QuerySet

from installations.models import Installation
from installations.scoping.repo_installations import candidates_for
from plugins.versions.read_requests import catch_up
from sessions.lifecycle import in_state, restart_if_it_has
from sessions.models import Pin, Session
from workspaces.models import Membership, Repo, User
from workspaces.permissions import Action, Permissions, require

MAX_RESTARTS_AT_ONCE = 500


@dataclass(frozen=True)
class SessionsStillUsing:
    sessions: int
    # A member may restart only their own.
    yours_to_restart: int


def sessions_still_using(repo: Repo, *, viewer: User) -> dict[int, SessionsStillUsing]:
    """By the id of each Installation that has any."""
    require(viewer, Action.SEE, repo.workspace_id)
    oversees = Permissions.of(viewer).may(Action.OVERSEE_SESSIONS, repo.workspace_id)
    counts = _pins(repo).order_by().values_list("installation")
    rows = counts.annotate(every=Count("pk"), own=Count("pk", filter=Q(session__member=viewer)))
    return {pk: SessionsStillUsing(every, every if oversees else own) for pk, every, own in rows}


def restart_sessions_still_using(installation: Installation, repo: Repo, *, actor: User) -> tuple[int, int]:
    """Restarts those that the actor may. Returns how many it restarted, and how many still use the Installation."""
    require(actor, Action.START_SESSION, repo.workspace_id)
    pins = _pins(repo).filter(installation=installation)
    oversees = Permissions.of(actor).may(Action.OVERSEE_SESSIONS, repo.workspace_id)
    chosen = (pins if oversees else pins.filter(session__member=actor)).select_related("session")
    if batch := list(chosen[:MAX_RESTARTS_AT_ONCE]):
        catch_up(repo.workspace_id)
    # One change for each, so that other people's changes don't wait for the whole batch.
    restarted = sum(restart_if_it_has(pin.session, installation.pk, actor=actor) for pin in batch)
    return restarted, pins.count()


def _pins(repo: Repo) -> QuerySet[Pin]:
    """A Session that is Asleep pins afresh on waking, and one whose Installation is turned off has lost it already."""
    candidates = candidates_for(repo.workspace_id, repo)
    taken_over = [each.installation.pk for each in candidates if each.taken_over_by and not each.turned_off]
    belongs = Exists(Membership.objects.filter(user=OuterRef("member"), workspace=repo.workspace_id))
    running = Session.objects.filter(in_state(Session.State.RUNNING), repo=repo, member__is_active=True)
    return Pin.objects.filter(
        installation__in=taken_over, session__in=running.filter(belongs | Q(member__is_operator=True))
    )
