"""Confirming a Draft, which adds or upgrades a server, and deleting a server."""

from __future__ import annotations

from changelog.log import record
from core import links
from core.changes import change
from core.notices import notify
from formats.refusal import Forbidden
from installations import grants
from installations.credentials.values import keep_masked
from installations.health.checks import refresh_health
from installations.health.readiness import refuse_header_clashes
from installations.install import drop_installation
from installations.log import changed
from installations.oauth.accounts import destroy_oauth_rows
from installations.scopes import installations
from installations.upgrades.previews import Preview, clearings, draft_with_id, may_change_server, preview
from packages import draft_lifecycle
from packages.catalogue import make_current, refuse_if_of_a_plugin, server_with_id
from packages.differences import changes, for_the_log, keeps_accounts
from packages.draft_lifecycle import NotReady, Requested, StalePreview
from packages.models import Draft, Revision, Server, SourceKind
from policy.models import Endpoint
from workspaces.grants import take_away
from workspaces.models import Repo, User

_WHO_MAY = "an operator, or whoever added it while it is installed only where they maintain"


class Overtaken(NotReady):
    """The Draft is an edit of something that another edit has changed since."""

    status = 409


def confirm(draft: Draft, *, fingerprint: str | None = None, actor: User) -> Server:
    """Applies the preview with this fingerprint; by default, the one that the actor was shown last."""
    with change():
        draft = draft_with_id(draft.pk, viewer=actor)
        now = preview(draft, actor)
        if now.state != Draft.State.READY:
            is_overtaken = draft.base is not None and draft.state == Draft.State.READY
            raise (Overtaken if is_overtaken else NotReady)(*now.problems or ["The Hub is still reading this Draft."])
        # What changes nothing needs no right, and is nothing to ask others for.
        if now.may_confirm or now.changes_nothing:
            if not now.is_within(fingerprint or draft.previews.get(str(actor.pk), "new"), actor):
                raise StalePreview(
                    "The MCP server, or what this would clear or stop, is not as you were last shown: "
                    "look at the new preview."
                )
            return _apply(now, actor)
        _request(now, actor)
    raise Requested(f"Only {_WHO_MAY}, may change {draft.name}. Your Draft now waits for them as a request.")


@change()
def discard(draft: Draft, *, actor: User) -> None:
    """Drops one's own Draft, or declines a request."""
    draft_lifecycle.discard(draft_with_id(draft.pk, viewer=actor), actor=actor)


@change()
def delete_server(server: Server, *, actor: User) -> None:
    """Its Installations, and all that they hold, go with it."""
    server = server_with_id(server.pk, viewer=actor)
    refuse_if_of_a_plugin(server)
    if not may_change_server(actor, server):
        raise Forbidden(f"Only {_WHO_MAY}, may delete {server}.")
    text = f"deleted the MCP server {_named(server)}"
    drop_server(server, actor)
    record(text, actor=actor, for_everyone=True)


def drop_server(server: Server, actor: object) -> None:
    """One step of a change."""
    for installation in installations().filter(server=server):
        drop_installation(installation, actor)
    take_away(grants.of_server(server), actor=actor)
    # These were meant for this server, not for the next of its name.
    deleted = {"state": Draft.State.REFUSED, "problems": [f"{server} has been deleted."]}
    Draft.objects.filter(meant_for=server.pk).update(**deleted)
    server.delete()


def _apply(shown: Preview, actor: User) -> Server:
    draft, server, revision = shown.draft, shown.upgrades, shown.revision
    assert revision
    if server is None:
        server = Server.objects.create(id=draft.name, added_by=draft.reader, **draft.source)
        make_current(server, revision, draft.package().icon_file)
        record(f"added {_named(server)} {revision.pin} from {server.source_label}", actor=actor, for_everyone=True)
        if not actor.is_operator and not Endpoint.objects.filter(origin=revision.origin).exists():
            notify(f"{actor} added {_named(server)}, and {revision.origin} needs approving.", links.requests())
    elif not shown.changes_nothing:
        _log_change(shown, server, revision, actor)
        upgrade_to(revision, server, actor, draft.package().icon_file)
    draft_lifecycle.close_confirmed(draft, was_applied=not shown.changes_nothing)
    return server


def _log_change(shown: Preview, server: Server, revision: Revision, actor: User) -> None:
    is_edit, draft = server.source_kind == SourceKind.HUB, shown.draft
    text = f"{'edited' if is_edit else 'upgraded'} {revision.display_name} ({server})"
    text += f" from {server.revision.pin} to {revision.pin}"
    if draft.reader != actor:
        text += f", as {draft.reader} asked"
    if said := for_the_log(each for each in shown.changes if each.field not in ("version", "commit")):
        text += f": {said}"
    # "To revision 4", in a Repo's own line, says nothing of an edit. A package's version can be looked up.
    record(text, actor=actor, for_everyone=True, repos=_repos_of(server) if is_edit else ())


def _repos_of(server: Server) -> set[Repo]:
    return {repo for installation in server.installations.all() for repo in installation.reached_repos()}


def upgrade_to(revision: Revision, server: Server, actor: object, icon_file: bytes | None = None) -> None:
    """One step of a change: it clears what the new Revision may not have, and logs that for each Installation."""
    old, new, pin = server.revision, revision.definition, revision.pin
    cleared = {each.installation.pk: each for each in clearings(server, new)}
    make_current(server, revision, icon_file)
    if server.workspace and (said := for_the_log(changes(old.definition, new))):
        text = f"changed the MCP server {_named(server)} with its plugin: {said}"
        record(text, actor=actor, workspace=server.workspace, repos=_repos_of(server))
    take_away(grants.overrides_of(server, but_at=new.origin), actor=actor)

    affected = list(installations().filter(server=server))
    refuse_header_clashes(affected)
    for installation in affected:
        changed(installation, f"upgraded {new.display_name}, the MCP server of {installation}, to {pin}", actor=actor)
        if not keeps_accounts(old.definition, new):
            destroy_oauth_rows(installation)
        if clearing := cleared.get(installation.pk):
            installation.values.filter(key__in=clearing.keys).delete()
            changed(installation, f"cleared {', '.join(clearing.titles)} of {installation}", actor=actor)
        keep_masked(installation, old.definition, new)
    refresh_health(affected, force_check=True)


def _request(shown: Preview, actor: User) -> None:
    draft, said = shown.draft, for_the_log(shown.changes)
    draft_lifecycle.request(
        draft,
        log=f"asked for {'an edit' if draft.base else 'an Upgrade'} of {draft.name}{f': {said}' if said else ''}",
        notice=f"{actor} asks for an Upgrade of {draft.name}.",
        link=links.draft(draft.pk),
    )


def _named(server: Server) -> str:
    return f"{server.definition.display_name} ({server})"
