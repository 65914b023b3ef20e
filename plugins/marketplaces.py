"""What the pages that browse marketplaces list."""

from __future__ import annotations

from django.db.models import QuerySet

from plugins.git import reader
from plugins.models import Plugin, PluginDraft
from plugins.workspace_plugins import visible_plugins
from workspaces.models import User


def listing_of(draft: PluginDraft, search: str = "") -> reader.Listing:
    """The marketplace's listing, with only the entries that have every word of the search."""
    listing, words = reader.Listing.model_validate(draft.listing), search.casefold().split()[:10]
    texts = ((entry, f"{entry.name} {entry.description} {entry.category}".casefold()) for entry in listing.entries)
    listing.entries = [entry for entry, text in texts if all(word in text for word in words)]
    return listing


def names_already_added(draft: PluginDraft) -> set[str]:
    """The plugins of the Draft's marketplace that its Workspace has."""
    return {each.name for each in draft.workspace.plugins.all() if each.source.url == draft.clone_url}


def marketplaces_in_use(user: User) -> QuerySet[Plugin, tuple[str, str, int, str, str]]:
    """For each marketplace of the person's plugins: its name, the Workspace's name and id, its URL and its ref."""
    in_use = visible_plugins(user).filter(current__marketplace__gt="")
    ordered = in_use.order_by("current__marketplace", "workspace__name", "clone_url", "ref")
    return ordered.values_list("current__marketplace", "workspace__name", "workspace", "clone_url", "ref").distinct()
