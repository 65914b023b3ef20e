"""Makes Drafts from what a person pasted: a URL, a git URL, a snippet or a command line."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from django.db import transaction

from formats.hosted.launching.commands import network_notes
from formats.hosted.reader import hosted_data, parse_hosted
from formats.refusal import Refusal
from formats.snippets.addresses import address_in
from formats.snippets.kinds import kind_of
from formats.snippets.reader import ReadServer, read_snippet
from packages.drafts import draft_from_git, draft_from_pasted
from packages.hosted.drafts import draft_from_hosted
from packages.models import Draft
from workspaces.models import User


def drafts_from_text(
    text: str, *, probe: bool, hosts: Sequence[str] = (), actor: User
) -> tuple[list[Draft], list[str], list[str]]:
    """The Drafts, all notes on the text, and those notes that are about servers which were left out.

    A URL by itself is always probed. The servers of a snippet are probed only on request. `hosts` are added to
    those that a hosted server's entry names.
    """
    kind = kind_of(text)
    if kind == "git" and not hosts:
        return [draft_from_git(address_in(text) or text, actor=actor)], [], []
    snippet, is_url = read_snippet(text), kind == "url"
    if hosts:
        snippet = replace(snippet, servers=[with_hosts(snippet.servers, hosts)])
    entered_as = Draft.EnteredAs.URL if is_url else ""
    # Two servers of one snippet may call themselves the same, so each keeps the name that the snippet's reader gave it.
    is_one = len(snippet.servers) == 1
    servers = [
        replace(each, notes=[*each.notes, *snippet.left_out], is_named=each.is_named or not is_one)
        for each in snippet.servers
    ]
    # A snippet gives all of its Drafts, or none.
    with transaction.atomic():
        made = [draft_from_read(each, probe=probe or is_url, entered_as=entered_as, actor=actor) for each in servers]
    return made, snippet.notes, snippet.left_out


def draft_from_read(read: ReadServer, *, probe: bool, actor: User, **fields: Any) -> Draft:
    """A hosted server is always resolved, so `probe` only says whether a name that is taken gets a number."""
    if read.definition.program is None:
        return draft_from_pasted(read, probe=probe, actor=actor, **fields)
    data = hosted_data(read.definition)
    return draft_from_hosted(data, notes=read.notes, free_name=probe or not read.is_named, actor=actor, **fields)


def with_hosts(servers: list[ReadServer], hosts: Sequence[str]) -> ReadServer:
    read, *others = servers
    if others or not (named := read.definition.program):
        raise Refusal("Hosts can be given only for a single server that is to be hosted.", field="hosts")
    data = hosted_data(read.definition)
    try:
        program = parse_hosted(data | {"hosts": [*hosts, *data["hosts"]]}).program
    except Refusal as refusal:
        lines = (f"{'A host' if len(each.path) > 2 else 'The hosts'} {each.message}" for each in refusal.details)
        raise Refusal(*lines, field="hosts") from None
    notes = [note for note in read.notes if note not in network_notes(named.hosts)] + network_notes(program.hosts)
    return replace(read, definition=read.definition.with_program(program), notes=notes)
