"""Finds the signed-in clients that lack a server until they restart.

An agent gets a new Session for each run. A client keeps one for weeks, so its member has to be shown the Restart.
"""

from __future__ import annotations

from collections.abc import Iterable

from installations.models import Installation
from installations.scoping.places import installations_by_place
from installations.users.access import users_among
from sessions.lifecycle import in_state, visible_sessions
from sessions.models import Pin, Session
from workspaces.models import Repo, User

_MOST_JUDGED = 30


def servers_lacking(some: Iterable[Session], qualifier: str = "") -> dict[Session, list[Installation]]:
    """For each running client that lacks any, the Installations that a Restart would add. An Asleep one needs none."""
    clients = [each for each in some if each.is_for_client and each.state == Session.State.RUNNING]
    if not clients:
        return {}
    offered = installations_by_place({each.repo or each.workspace for each in clients}, qualifier)
    pinned = set(Pin.objects.filter(session__in=clients).values_list("session", "installation"))
    users = users_among({each.member_id for each in clients}, {each for some in offered.values() for each in some})
    lacking = {
        session: [
            each
            for each in offered[session.repo or session.workspace]
            if session.may_use(each.qualifier) and (session.pk, each.pk) not in pinned
            if each.is_for_everyone or session.member_id in users[each.pk]
        ]
        for session in clients
    }
    return {session: installations for session, installations in lacking.items() if installations}


def own_clients_lacking(subject: Installation | Repo, member: User) -> dict[Session, list[Installation]]:
    """The member's clients that lack this Installation, or that are on this Repo and lack any."""
    running = visible_sessions(member).filter(in_state(Session.State.RUNNING), member=member, is_for_client=True)
    if isinstance(subject, Repo):
        return servers_lacking(running.filter(repo=subject)[:_MOST_JUDGED])
    lacking = servers_lacking(running[:_MOST_JUDGED], subject.qualifier)
    return {session: installations for session, installations in lacking.items() if subject in installations}
