"""Reads marketplaces and their plugins from git."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from functools import partial

from pydantic import BaseModel, Field

from core.refusal import Refusal
from packages.git_fetch import fetch_commit, full_names, list_refs, no_such_ref
from packages.git_http import MEGABYTE, Remote
from packages.git_source import COMMIT_ID, GitSource, parse_git_source
from plugins.contents import Contents
from plugins.reading.documents import problems_of
from plugins.reading.git_trees import listing_in, offer_in, plugin_in
from plugins.reading.marketplace import Entry, Listing, Offer
from plugins.reading.sources import Source
from policy.egress import Egress

__all__ = [
    "Authorize",
    "Entry",
    "Listing",
    "ReadPlugin",
    "head_commit",
    "parse_repo",
    "read_marketplace",
    "read_plugin",
]

# For each repo. The largest marketplace known packs to 21 MB.
MAX_FETCH_BYTES = 100 * MEGABYTE
MAX_FETCH_SECONDS = 120

# The Authorization header for a repo, or "". It is given the URL as `parse_repo` spells it.
Authorize = Callable[[str], str]


class ReadPlugin(BaseModel):
    # Empty for a repo that holds a single plugin.
    marketplace: str
    marketplace_commit: str
    # Of the repo that holds its files. `head_commit(url, ref, …)` tells whether they have moved.
    url: str
    ref: str
    commit: str
    # Its files are in another repo, which the entry does not pin.
    follows_elsewhere: bool
    contents: Contents
    bundle: bytes = Field(repr=False)
    sha256: str


def parse_repo(url: str, ref: str = "") -> GitSource:
    """One spelling for a repo and its ref, however they were pasted."""
    source = parse_git_source(url, ref)
    if source.folder:
        raise Refusal(f"The URL names a page inside the repo: give {source.url}, and the ref by itself.", field="url")
    return source


def read_marketplace(url: str, ref: str, egress: Egress, authorize: Authorize) -> Listing:
    repo = parse_repo(url, ref)
    return Listing.model_validate(fetch_commit(_remote(repo.url, egress, authorize), repo.ref, "", listing_in).result)


def read_plugin(url: str, ref: str, name: str, egress: Egress, authorize: Authorize) -> ReadPlugin:
    repo = parse_repo(url, ref)
    listed = holder = fetch_commit(_remote(repo.url, egress, authorize), repo.ref, "", partial(offer_in, name))
    plugin, source = listed.result["plugin"], Source(**listed.result["source"])
    if source.url:
        read = partial(plugin_in, Offer(name, listed.result["fields"], source))
        remote = _remote(source.url, egress, authorize)
        with problems_of(f"In {source.url}"):
            holder = fetch_commit(remote, source.ref, "", read)
        plugin = holder.result
    return ReadPlugin(
        marketplace=listed.result["marketplace"],
        marketplace_commit=listed.commit,
        url=holder.source.url,
        ref=holder.source.ref,
        commit=holder.commit,
        follows_elsewhere=bool(source.url) and not COMMIT_ID.fullmatch(source.ref),
        contents=plugin["contents"],
        bundle=plugin["bundle"],
        sha256=hashlib.sha256(plugin["bundle"]).hexdigest(),
    )


def head_commit(url: str, ref: str, egress: Egress, authorize: Authorize) -> str:
    """From the ref listing alone."""
    repo = parse_repo(url, ref)
    if COMMIT_ID.fullmatch(repo.ref):
        return repo.ref
    names = full_names(repo.ref)
    refs = list_refs(_remote(repo.url, egress, authorize), names)
    for name in names:
        if name in refs:
            return refs[name]
    raise no_such_ref(repo.ref)


def _remote(url: str, egress: Egress, authorize: Authorize) -> Remote:
    if_private = "an operator can give the Hub a token or a GitHub App for it"
    return Remote(url, egress, MAX_FETCH_BYTES, MAX_FETCH_SECONDS, authorize(url), if_private)
