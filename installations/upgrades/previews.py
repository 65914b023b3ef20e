"""Works out what confirming a Draft of an MCP server would do, and who may confirm it."""

from __future__ import annotations

import hashlib
from collections import defaultdict
from dataclasses import dataclass, field, replace
from uuid import UUID

from django.db.models import Q, QuerySet

from core.changes import change
from formats.manifests.definition import HeaderSecret
from formats.refusal import Refusal
from formats.urls.embedded_keys import url_key_problem
from installations.deletion.grants import oauth_overrides_of
from installations.upgrades.clearings import Clearing, clearings
from installations.upgrades.new_builds import BuildChange, build_change
from installations.upgrades.resealing import moved_slots
from installations.upgrades.stopped_installations import Stoppage, stoppage_digests, stoppages
from packages import draft_lifecycle
from packages.catalogue import next_revision
from packages.differences import (
    Change,
    changes,
    default_header_warnings,
    keeps_accounts,
    source_changes,
    version_changes,
    version_warnings,
)
from packages.draft_lifecycle import IS_REQUEST
from packages.drafts import live_drafts, server_to_upgrade
from packages.models import Draft, Revision, Server, SourceKind
from workspaces.models import User
from workspaces.permissions import Action, Permissions


@dataclass(frozen=True)
class Preview:
    draft: Draft
    # A Draft that read well is still refused if its name has been taken since.
    state: str
    problems: list[str] = field(default_factory=list)
    # The rest is set once the Draft is ready. `revision` is not saved; `upgrades` is None for a new server.
    revision: Revision | None = None
    upgrades: Server | None = None
    changes: list[Change] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    build: BuildChange = field(default_factory=BuildChange)
    newly_needed: list[HeaderSecret] = field(default_factory=list)
    # Installations in Workspaces that the viewer is not in are only counted.
    clears: list[Clearing] = field(default_factory=list)
    clears_elsewhere: int = 0
    # Every Workspace's clearings, for applying the Upgrade. Never shown.
    all_clears: list[Clearing] = field(default_factory=list)
    stops: list[Stoppage] = field(default_factory=list)
    stops_elsewhere: int = 0
    changes_nothing: bool = False
    may_confirm: bool = False
    # The two halves of the fingerprint: what would be changed and cleared, and what would stop working.
    change_digest: str = ""
    stop_digests: list[str] = field(default_factory=list)

    @property
    def fingerprint(self) -> str:
        return _fingerprint(self.change_digest, self.stop_digests)

    @property
    def needs_connecting(self) -> bool:
        """Whether every Installation will need an OAuth account connected afresh."""
        if self.upgrades is None or self.revision is None:
            return False
        new = self.revision.definition
        return new.auth_type == "oauth" and not keeps_accounts(self.upgrades.definition, new)

    def is_covered_by(self, fingerprint: str, viewer: User) -> bool:
        """Whether this is the preview with that fingerprint, or differs only in that less would stop working."""
        stops_shown = self.draft.stops_shown.get(str(viewer.pk), [])
        is_milder = set(self.stop_digests) <= set(stops_shown)
        return fingerprint == self.fingerprint or (
            is_milder and fingerprint == _fingerprint(self.change_digest, stops_shown)
        )


def may_change_server(user: User, server: Server) -> bool:
    if server.source_kind == SourceKind.PLUGIN:
        return False
    installed_in = set(server.installations.values_list("workspace_id", flat=True))
    return Permissions.of(user).may_change_server(server.added_by_id, installed_in)


def may_confirm_drafts(permissions: Permissions) -> Q:
    """A filter for the requests that this person may confirm."""
    user = permissions.user
    if user.is_operator:
        return IS_REQUEST
    requested = Server.objects.filter(added_by=user, pk__in=live_drafts().filter(IS_REQUEST).values("name"))
    installed_in: dict[str, set[int | None]] = defaultdict(set)
    for server_id, installation_id, workspace_id in requested.values_list(
        "pk", "installations", "installations__workspace"
    ):
        installed_in[server_id] |= {workspace_id} if installation_id else set()
    return Q(name__in=[pk for pk, places in installed_in.items() if permissions.may_change_server(user.pk, places)])


def requested_drafts(user: User) -> QuerySet[Draft]:
    """The Upgrades that others have asked for, and this person may confirm."""
    requested = live_drafts().filter(IS_REQUEST, may_confirm_drafts(Permissions.of(user)))
    return requested.select_related("reader").defer("icon_file")


def draft_with_id(draft_id: UUID, *, viewer: User) -> Draft:
    visible = draft_lifecycle.visible_to(viewer, live_drafts(), may_confirm=may_confirm_drafts(Permissions.of(viewer)))
    return draft_lifecycle.find(visible.select_related("reader"), draft_id, viewer=viewer)


def show_preview(draft: Draft, *, viewer: User) -> Preview:
    """Makes the preview, and remembers it as the one that this person has seen."""
    shown = preview(draft, viewer)
    if shown.fingerprint and draft.previews.get(str(viewer.pk)) != shown.fingerprint:
        with change():
            row = Draft.objects.filter(pk=draft.pk)
            previews, stops_shown = row.values_list("previews", "stops_shown").first() or ({}, {})
            draft.previews = previews | {str(viewer.pk): shown.fingerprint}
            draft.stops_shown = stops_shown | {str(viewer.pk): shown.stop_digests}
            row.update(previews=draft.previews, stops_shown=draft.stops_shown)
    return shown


def preview(draft: Draft, viewer: User) -> Preview:
    if draft.state != Draft.State.READY:
        return Preview(draft, draft.state, draft.problems)
    try:
        server = server_to_upgrade(draft)
    except Refusal as refusal:
        return Preview(draft, Draft.State.REFUSED, refusal.problems)
    revision = next_revision(draft, server, actor=viewer)
    # A package can't be refused for this, since every Hub must read it alike.
    problem = None if draft.is_hosted else url_key_problem(revision.definition.url, random_parts=False)
    keyed = [f"Its URL {problem}"] if problem else []
    if server is None:
        return Preview(draft, draft.state, revision=revision, warnings=keyed, may_confirm=True, change_digest="new")

    old = server.revision.package()
    new = replace(draft.package(), version=revision.version, definition=revision.definition)
    cleared, stopped = clearings(server, new.definition), stoppages(server, new.definition)
    permissions = Permissions.of(viewer)
    visible = [each for each in cleared if permissions.may(Action.SEE, each.installation.workspace_id)]
    visibly_stopped = [each for each in stopped if permissions.may(Action.SEE, each.installation.workspace_id)]
    build = build_change(old.definition, new.definition)
    filled = {*old.definition.slots, *moved_slots(old.definition, new.definition).values()}
    overrides = oauth_overrides_of(server, but_at=revision.origin)
    lost_overrides = [f"{each} is removed, as it holds only for that origin." for each in overrides]
    destroyed = [*((each.installation.pk, each.titles, each.identities) for each in cleared), *lost_overrides]
    return Preview(
        draft,
        draft.state,
        revision=revision,
        upgrades=server,
        changes=[
            *([] if draft.is_hosted else version_changes(server.revision, revision)),
            *source_changes(old, server.revision.git_ref, new, draft.git_ref),
            *changes(old.definition, new.definition),
            *build.changes,
        ],
        warnings=[
            *keyed,
            *version_warnings(old, new),
            *build.warnings,
            *_notes_on_other_edits(draft, server),
            *lost_overrides,
            *default_header_warnings(old.definition, new.definition),
            *_notes_on_plain_headers(server, revision),
        ],
        build=build,
        newly_needed=[secret for slot, secret in new.definition.slots.items() if slot not in filled],
        clears=visible,
        all_clears=cleared,
        clears_elsewhere=len(cleared) - len(visible),
        stops=visibly_stopped,
        stops_elsewhere=len(stopped) - len(visibly_stopped),
        changes_nothing=old == new and draft.git_ref == server.revision.git_ref,
        may_confirm=may_change_server(viewer, server),
        change_digest=hashlib.sha256(repr((server.revision.pk, destroyed)).encode()).hexdigest(),
        stop_digests=stoppage_digests(stopped),
    )


def _notes_on_other_edits(draft: Draft, server: Server) -> list[str]:
    since = changes(draft.base.definition, server.definition) if draft.base else []
    return [f"Since this edit was begun, another has changed {each}. That stays." for each in since]


def _notes_on_plain_headers(server: Server, revision: Revision) -> list[str]:
    is_moved = revision.origin != server.revision.origin and not revision.definition.program
    if not is_moved or not server.installations.exclude(headers={}).exists():
        return []
    return [f"Installations keep their plain headers, and will send them to {revision.origin}."]


def _fingerprint(change_digest: str, stop_digests: list[str]) -> str:
    if not stop_digests:
        return change_digest
    return hashlib.sha256(" ".join([change_digest, *stop_digests]).encode()).hexdigest()
