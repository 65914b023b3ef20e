"""What a Session has, what is wrong with it, and what a Restart would change."""

from __future__ import annotations

from dataclasses import dataclass

from core import links
from installations.readiness import Readiness
from installations.scopes import explain
from sessions.models import Pin, Session


@dataclass(frozen=True)
class Overview:
    # Without those that have been taken away since.
    pins: list[Pin]
    warnings: list[str]
    restart_changes: list[str]

    @property
    def restart_needed(self) -> bool:
        return bool(self.restart_changes)


def overview(session: Session) -> Overview:
    offered = explain(session.workspace_id, session.repo)
    reaching = {standby.installation.pk for standby in offered if not standby.turned_off}
    pinned = session.pins.select_related("revision", "installation__server__current")
    pins = [pin for pin in pinned if pin.installation_id in reaching]
    if session.state == Session.State.ENDED:
        return Overview(pins, [], [])

    readiness = Readiness([pin.installation for pin in pins], [pin.revision for pin in pins])
    warnings = []
    for pin in pins:
        installation = pin.installation
        problems = list(
            map(str, readiness.obstacles(installation, pin.revision, session.workspace_id, session.member_id))
        )
        if not problems and pin.revision == installation.server.revision:
            problems = readiness.status(installation, session.member_id).problems
        warnings += [f"{pin.qualifier}: {problem} See {links.installation(installation.pk)}" for problem in problems]

    had = {pin.qualifier: pin for pin in pins}
    restart_changes = []
    for installation in (standby.installation for standby in offered if standby.in_use):
        qualifier, revision = installation.qualifier, installation.server.revision
        if (old := had.pop(qualifier, None)) is None:
            restart_changes.append(f"{qualifier} is added, at {revision.pin}.")
        elif old.installation_id != installation.pk:
            restart_changes.append(f"{qualifier} changes from the Installation {old.installation} to {installation}.")
        elif old.revision != revision:
            restart_changes.append(f"{qualifier} moves from {old.revision.pin} to {revision.pin}.")
    return Overview(pins, warnings, restart_changes + [f"{qualifier} goes away." for qualifier in had])
