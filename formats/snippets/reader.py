"""Makes definitions from whatever a vendor's page gives. Nothing is run, and no credential is kept or repeated."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice

from formats.manifests.definition import Definition
from formats.manifests.ids import hub_only_id
from formats.manifests.reader import MAX_PROBLEMS
from formats.manifests.rules import MAX_NAME_LENGTH
from formats.refusal import Refusal
from formats.snippets.addresses import address_in, addresses_in_prose, without_invisibles
from formats.snippets.clients.commands import servers_of_command
from formats.snippets.clients.install_links import is_install_link, servers_of_link
from formats.snippets.clients.layouts import servers_in
from formats.snippets.clients.pasted_server import PastedServer
from formats.snippets.definitions import definition_of, given_name
from formats.snippets.syntax.sections import Command, Document, Link, Section, sections_in
from formats.snippets.unread_headers import unread_header_notes

MAX_SNIPPET_LENGTH = 256 * 1024
MAX_SERVERS = 20
# Those that are left out, and repeats, count too.
MAX_ENTRIES = 500

_NO_SERVER = "The snippet names no MCP server: paste a server's URL, a client's settings, or a command such as npx."
_ONLY_THE_URL = "Only its URL was read from the text. If it names a header too, add that before you install."


@dataclass(frozen=True)
class ReadServer:
    definition: Definition
    # What a person should know about this definition, as whole sentences.
    notes: list[str]
    # False if the text gave no name, so that the definition's was proposed from its URL or package.
    is_named: bool


@dataclass(frozen=True)
class Snippet:
    servers: list[ReadServer]
    # Why each of the text's other servers has no definition.
    left_out: list[str]

    @property
    def definitions(self) -> list[Definition]:
        return [server.definition for server in self.servers]

    @property
    def notes(self) -> list[str]:
        """All notes in one list, each naming its server."""
        own = [(server.definition.display_name, note) for server in self.servers for note in server.notes]
        return _at_most([*self.left_out, *(f"{name}: {note[0].lower()}{note[1:]}" for name, note in own)])


def read_snippet(text: str) -> Snippet:
    if len(text) > MAX_SNIPPET_LENGTH:
        raise Refusal(f"The snippet is longer than {MAX_SNIPPET_LENGTH:,} characters: paste only its servers.")
    text = re.sub("\r\n?", "\n", re.sub("[\u00a0\u2002-\u200a\u202f\u3000]", " ", without_invisibles(text)))
    pasted = list(islice(_servers(_without_margin(text)), MAX_ENTRIES + 1))
    return _read(pasted, unread_header_notes(text, [each for each in pasted if isinstance(each, PastedServer)]))


def read_server_json(document: object) -> Snippet:
    """Reads a decoded server.json, bare or in the wrapper of the Registry's API."""
    return _read(servers_in(document), [])


def read_pasted(server: PastedServer) -> ReadServer:
    return _read([server], []).servers[0]


def _without_margin(text: str) -> str:
    """A quotation or a diff has a mark before every line."""
    has_marks = all(line.lstrip().startswith((">", "+")) for line in text.strip().split("\n") if line.strip())
    return re.sub(r"(?m)^[ \t]*+[>+]", "", text) if has_marks else text


def _servers(text: str) -> Iterator[PastedServer | Refusal]:
    if (address := address_in(text)) and not is_install_link(address):
        yield PastedServer(url=address.partition("#")[0])
        return
    is_empty = True
    for section in sections_in(text):
        for each in _servers_of_section(section):
            is_empty = False
            yield each
    if is_empty:
        notes = [_ONLY_THE_URL] if re.search("header|authorization|bearer|key|token", text, re.IGNORECASE) else []
        yield from (PastedServer(url=address, notes=notes) for address in addresses_in_prose(text))


def _servers_of_section(section: Section) -> Iterator[PastedServer | Refusal]:
    try:
        match section:
            case Document(data):
                yield from servers_in(data)
            case Command(words, env):
                yield from servers_of_command(words, env)
            case Link(address):
                yield from servers_of_link(address)
            case _:
                yield section
    except Refusal as refusal:
        yield refusal


def _read(pasted: Iterable[PastedServer | Refusal], shared_notes: list[str]) -> Snippet:
    servers: dict[Definition, ReadServer] = {}
    left_out: list[str] = []
    for count, server in enumerate(pasted, 1):
        if count > MAX_ENTRIES:
            raise Refusal(f"The snippet has more than {MAX_ENTRIES} entries: paste only the servers that you want.")
        if isinstance(server, Refusal):
            left_out += server.problems
            continue
        name = given_name(server)
        try:
            definition, notes = definition_of(server)
        except Refusal as refusal:
            left_out += [f"{name or 'The server'} was left out: {problem.sentence}" for problem in refusal.details]
            continue
        # A page often gives one server in the forms of several clients.
        unspelled = replace(definition, display_name=definition.display_name.lower())
        if definition.program and not name:
            unspelled = next((each for each in servers if each.program == definition.program), unspelled)
        if unspelled not in servers:
            servers[unspelled] = ReadServer(_with_a_free_name(definition, servers.values()), [], is_named=bool(name))
        kept = servers[unspelled].notes
        kept += [note for note in (notes if definition.program else [*notes, *shared_notes]) if note not in kept]
        if len(servers) > MAX_SERVERS:
            raise Refusal(f"The snippet has more than {MAX_SERVERS} servers: paste them in parts.")
    left_out = _at_most(list(dict.fromkeys(left_out)))
    if not servers:
        raise Refusal(*left_out or [_NO_SERVER])
    return Snippet(list(servers.values()), left_out)


def _with_a_free_name(definition: Definition, earlier: Iterable[ReadServer]) -> Definition:
    """A Hub-only server's id is made from its name."""
    taken, base = {hub_only_id(server.definition) for server in earlier}, definition.display_name[: MAX_NAME_LENGTH - 3]
    for number in range(2, len(taken) + 2):
        if hub_only_id(definition) in taken:
            definition = replace(definition, display_name=f"{base} {number}")
    return definition


def _at_most(notes: list[str]) -> list[str]:
    if len(notes) <= MAX_PROBLEMS:
        return notes
    return [*notes[: MAX_PROBLEMS - 1], f"And {len(notes) - MAX_PROBLEMS + 1} more notes."]
