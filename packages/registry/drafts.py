"""Makes the Draft of a server that the MCP Registry lists."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from formats.refusal import Refusal
from formats.registry.listings import Listing
from formats.registry.url_variables import filled_url, stays_with_the_publisher
from formats.snippets.clients.server_json import server_of_package
from formats.snippets.reader import ReadServer, read_pasted, read_server_json
from packages.entries import draft_from_read, with_hosts
from packages.models import Draft
from workspaces.models import User

_PLAIN_VERSION = re.compile(r"[\w.+-]{1,40}", re.ASCII)


def draft_from_listing(
    listing: Listing,
    variables: Mapping[str, str],
    *,
    package: str = "",
    secrets: Sequence[str] = (),
    hosts: Sequence[str] = (),
    actor: User,
) -> Draft:
    """`listing` must be one that the Hub fetched itself, since the Draft names its publisher.

    `package` chooses one to host, and `secrets` names those of its optional secrets that Installations are to enter.
    """
    if listing.obstacle:
        raise Refusal(listing.obstacle)
    if chosen := listing.package_chosen(package):
        chosen.check_choices(variables, secrets)
        read, is_vouched_for = read_pasted(server_of_package(listing.document, chosen, variables, secrets)), True
    elif secrets or hosts:
        raise Refusal(
            f"Secrets and hosts go with a package, and {listing.name} is added by its URL unless you choose one."
        )
    else:
        read, is_vouched_for = _read_remote(listing, variables)
    read = with_hosts([read], hosts) if hosts else read
    # A version may be any text, and its publisher must not speak in the Hub's voice.
    version = listing.version if _PLAIN_VERSION.fullmatch(listing.version) else ""
    notes = [f"This is {f'{listing.name} {version}'.strip()} of the MCP Registry.", *read.notes]
    if listing.status == "deprecated":
        notes.append("The Registry marks this version as deprecated.")
    others = [each.url for each in listing.remotes[0 if chosen else 1 :] if not each.holds_a_key]
    others += [each.label for each in listing.hostable if each is not chosen]
    notes += [f"The Registry also lists {each} for it." for each in others]
    publication = {}
    if is_vouched_for:
        publication = {"publisher": listing.publisher, "published_url": read.definition.listed_as}
    else:
        notes.append("With your values its URL may be anyone's, so it shows no publisher.")
    return draft_from_read(replace(read, notes=notes), probe=True, actor=actor, **publication)


def _read_remote(listing: Listing, variables: Mapping[str, str]) -> tuple[ReadServer, bool]:
    """The server at its best URL, and whether that is still the publisher's."""
    remote = listing.remotes[0]
    url = filled_url(remote.url, remote.variables, variables)
    entry = {name: value for name, value in remote.entry.items() if name != "variables"} | {"url": url}
    read = read_server_json(listing.document | {"remotes": [entry], "packages": []}).servers[0]
    return read, stays_with_the_publisher(remote.url, remote.variables, variables)
