"""Reads marketplaces and their plugins from git."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from functools import partial
from typing import Any

from pydantic import BaseModel, Field

from egress.check import Egress
from formats.git_source import COMMIT_ID, GitSource, parse_git_source
from formats.plugins.contents import Contents, RemoteNames
from formats.plugins.documents import problems_labelled
from formats.plugins.marketplaces.reader import Listing as Listing
from formats.plugins.marketplaces.reader import MarketplaceEntry
from formats.plugins.marketplaces.sources import Source
from formats.refusal import Refusal
from packages.git.fetch import fetch_commit, full_names, list_refs, no_such_ref
from packages.git.smart_http import MEGABYTE, Remote
from plugins.git.commit_contents import entry_in, listing_in, plugin_in

# For each repo. The largest marketplace known packs to 21 MB.
MAX_FETCH_BYTES = 100 * MEGABYTE
MAX_FETCH_SECONDS = 120

# Takes a repo's URL, as `parse_repo` returns it, and gives the Authorization header for that repo, or "".
Authorize = Callable[[str], str]


class ReadPlugin(BaseModel):
    # Empty for a repo that holds a single plugin.
    marketplace: str
    marketplace_commit: str
    # These three are of the repo that holds the plugin's files. `head_commit` tells whether that ref has moved.
    url: str
    ref: str
    commit: str
    # Whether the files are in another repo, which the entry does not pin.
    follows_elsewhere: bool
    contents: Contents
    remote_names: RemoteNames
    bundle: bytes = Field(repr=False)
    sha256: str


class RefusedPlugin(Refusal):
    """The plugin can't be used, but its repo was fetched, so the variables that its remote servers name are known."""

    def __init__(self, refusal: Refusal, remote_names: RemoteNames) -> None:
        super().__init__(*refusal.details, field=refusal.field)
        self.remote_names = remote_names


def parse_repo(url: str, ref: str = "") -> GitSource:
    """One spelling for a repo and its ref, however they were pasted."""
    source = parse_git_source(url, ref)
    if source.folder:
        raise Refusal(f"The URL names a page inside the repo: give {source.url}, and the ref by itself.", field="url")
    return source


def read_marketplace(url: str, ref: str, egress: Egress, authorize: Authorize) -> Listing:
    repo = parse_repo(url, ref)
    return Listing.model_validate(fetch_commit(_remote(repo.url, egress, authorize), repo.ref, "", listing_in).result)


def read_plugin(
    url: str, ref: str, name: str, egress: Egress, authorize: Authorize, *, other_commit: str = ""
) -> ReadPlugin:
    """If the entry names another repo, `other_commit` is read there in place of the entry's ref."""
    repo = parse_repo(url, ref)
    listed = holder = fetch_commit(_remote(repo.url, egress, authorize), repo.ref, "", partial(entry_in, name))
    names = RemoteNames.model_validate(listed.result["remote_names"])
    try:
        plugin = _unless_refused(listed.result)
        source = Source(**plugin["source"])
        if source.url:
            read = partial(plugin_in, MarketplaceEntry(name, plugin["fields"], source))
            with problems_labelled(f"In {source.url}"):
                holder = fetch_commit(_remote(source.url, egress, authorize), other_commit or source.ref, "", read)
                names |= RemoteNames.model_validate(holder.result["remote_names"])
                plugin = _unless_refused(holder.result)
    except Refusal as refusal:
        raise RefusedPlugin(refusal, names) from None
    return ReadPlugin(
        marketplace=listed.result["marketplace"],
        marketplace_commit=listed.commit,
        url=holder.source.url,
        ref=holder.source.ref,
        commit=holder.commit,
        follows_elsewhere=bool(source.url) and not COMMIT_ID.fullmatch(source.ref),
        contents=plugin["contents"],
        remote_names=names,
        bundle=plugin["bundle"],
        sha256=hashlib.sha256(plugin["bundle"]).hexdigest(),
    )


def head_commit(url: str, ref: str, egress: Egress, authorize: Authorize) -> str:
    """The commit that a ref names now. Only the ref listing is fetched."""
    repo = parse_repo(url, ref)
    if COMMIT_ID.fullmatch(repo.ref):
        return repo.ref
    names = full_names(repo.ref)
    refs = list_refs(_remote(repo.url, egress, authorize), names)
    for name in names:
        if name in refs:
            return refs[name]
    raise no_such_ref(repo.ref)


def _unless_refused(reply: dict[str, Any]) -> dict[str, Any]:
    if "refusal" in reply:
        raise Refusal.from_data(reply["refusal"])
    return reply


def _remote(url: str, egress: Egress, authorize: Authorize) -> Remote:
    private_repo_advice = "an operator can give the Hub a token or a GitHub App for it"
    return Remote(url, egress, MAX_FETCH_BYTES, MAX_FETCH_SECONDS, authorize(url), private_repo_advice)
