"""Looking at a marketplace, and at one of its plugins, before adding it."""

from __future__ import annotations

from collections.abc import Mapping
from uuid import UUID

from django.db.models import Q, QuerySet
from django.utils import timezone

from changelog.log import record
from core import links
from core.changes import change
from core.jobs import enqueue
from core.notices import notify
from egress.check import Egress
from formats.plugins.marketplace import NAME_RULE, PLUGIN_NAME
from formats.refusal import Conflict, NotFound, Refusal
from installations.upgrades.confirming import REQUEST_LIFETIME, Requested
from packages.drafts import LIFETIME, MAX_KEPT, MAX_READING
from plugins.git import reader
from plugins.git.credentials import authorizer
from plugins.models import Plugin, PluginDraft
from plugins.versions.reading import store_version
from plugins.versions.upgrades import put_in_use, refuse_marketplace_clash
from plugins.workspace_plugins import Entry, plugin_named, plugins, set_plugins
from workspaces.access import Action, Standing, require
from workspaces.models import User, Workspace

State = PluginDraft.State


def visible_plugin_drafts(user: User) -> QuerySet[PluginDraft]:
    """Their own, and the requests that they may grant."""
    standing = Standing.of(user)
    requested = Q(requested_at__isnull=False) & standing.where(Action.MANAGE_PLUGINS)
    live = PluginDraft.objects.filter(expires_at__gt=timezone.now()).select_related("workspace", "reader", "version")
    return live.filter((Q(reader=user) & standing.where()) | requested)


def requested_plugins(user: User) -> QuerySet[PluginDraft]:
    """The requests that they may grant."""
    return visible_plugin_drafts(user).exclude(requested_at=None).filter(Standing.of(user).where(Action.MANAGE_PLUGINS))


def plugin_draft_with_id(draft_id: UUID, *, viewer: User) -> PluginDraft:
    if draft := visible_plugin_drafts(viewer).filter(pk=draft_id).first():
        return draft
    raise NotFound("You have no such Draft. One lasts 30 minutes, or until it is confirmed: read the repo again.")


@change()
def begin_plugin_draft(
    workspace: Workspace, clone_url: str, ref: str = "", name: str = "", *, actor: User
) -> PluginDraft:
    """Without a name, it lists the marketplace."""
    require(actor, Action.SEE, workspace.pk)
    source, name = reader.parse_repo(clone_url, ref), name.strip()
    if name and not PLUGIN_NAME.fullmatch(name):
        raise Refusal(f"A plugin's name {NAME_RULE}", field="name")
    theirs = actor.plugin_drafts.filter(expires_at__gt=timezone.now())
    if theirs.filter(state=State.READING).count() >= MAX_READING or theirs.count() >= MAX_KEPT:
        raise Refusal(f"One person may have {MAX_KEPT} Drafts, {MAX_READING} of them being read: wait a little.")
    draft = actor.plugin_drafts.create(
        workspace=workspace, clone_url=source.url, ref=source.ref, name=name, expires_at=timezone.now() + LIFETIME
    )
    enqueue("plugins.read_draft", draft_id=str(draft.pk))
    return draft


def read_plugin_draft(draft_id: str) -> None:
    unread = PluginDraft.objects.filter(pk=draft_id, state=State.READING)
    if (draft := unread.first()) is None:
        return
    access = Egress.for_fetches(), authorizer(draft.workspace_id)
    try:
        if not draft.name:
            listing = reader.read_marketplace(draft.clone_url, draft.ref, *access)
            unread.update(state=State.READY, listing=listing.model_dump(mode="json"))
            return
        read = reader.read_plugin(draft.clone_url, draft.ref, draft.name, *access)
    except Refusal as refusal:
        unread.update(state=State.REFUSED, problems=refusal.problems)
        return
    with change():
        unread.update(state=State.READY, version=store_version(read, draft.source))


def listing_of(draft: PluginDraft, search: str = "") -> reader.Listing:
    """With only the entries that have every word."""
    listing, words = reader.Listing.model_validate(draft.listing), search.casefold().split()[:10]
    texts = ((entry, f"{entry.name} {entry.description} {entry.category}".casefold()) for entry in listing.entries)
    listing.entries = [entry for entry, text in texts if all(word in text for word in words)]
    return listing


def confirm_plugin_draft(
    draft: PluginDraft, *, follow: bool = False, replace: Mapping[str, str] | None = None, actor: User
) -> Plugin:
    """Adds the very version that the Draft shows, or else asks the maintainers to."""
    with change():
        draft = plugin_draft_with_id(draft.pk, viewer=actor)
        workspace, version = draft.workspace, draft.version
        if version is None:
            raise Refusal(*draft.problems or ["This Draft holds no plugin, or not yet."])
        others = list(plugins().filter(workspace=workspace))
        if any(each.name.lower() == draft.name.lower() for each in others):
            raise Conflict(f"{workspace} already has a plugin called {draft.name}.")
        if Standing.of(actor).may(Action.MANAGE_PLUGINS, workspace.pk):
            entry = Entry(draft.name, draft.clone_url, draft.ref, follow, replace or {})
            set_plugins(workspace, [*map(Entry.of, others), entry], actor=actor)
            plugin = plugin_named(workspace, draft.name)
            refuse_marketplace_clash(plugin, version)
            # So the read that was asked for only looks whether the repo has moved since.
            plugin.chosen_by, plugin.heads = "", version.heads
            plugin.stored_remote_names = version.stored_remote_names
            put_in_use(plugin, version, actor)
            draft.delete()
            return plugin
        _request(draft, actor)
    raise Requested(f"Only a maintainer of {workspace} may add a plugin. Your Draft now waits for them as a request.")


@change()
def discard_plugin_draft(draft: PluginDraft, *, actor: User) -> None:
    """Drops one's own Draft, or declines a request."""
    draft = plugin_draft_with_id(draft.pk, viewer=actor)
    if draft.requested_at:
        record(f"dropped the request of {draft.reader} for the plugin {draft}", actor=actor, workspace=draft.workspace)
    draft.delete()


def _request(draft: PluginDraft, actor: User) -> None:
    if draft.requested_at:
        return
    actor.plugin_drafts.filter(workspace=draft.workspace, name=draft.name).exclude(requested_at=None).delete()
    draft.requested_at, draft.expires_at = timezone.now(), timezone.now() + REQUEST_LIFETIME
    draft.save()
    record(f"asked for the plugin {draft} from {draft.clone_url}", actor=actor, workspace=draft.workspace)
    notify(f"{actor} asks for the plugin {draft} in {draft.workspace}.", links.plugin_draft(draft.pk))
