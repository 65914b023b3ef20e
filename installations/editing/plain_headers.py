"""Sets an Installation's plain headers, words a change of them for the log, and finds what would clash with them."""

from __future__ import annotations

from django.db.models import QuerySet
from django.utils import timezone

from formats.manifests.definition import Definition
from formats.manifests.plain_headers import clashing_names, clean_plain_headers, folded_name
from formats.refusal import Conflict, Refusal
from installations.models import Installation
from installations.policy.declared_traffic import definition_headers
from packages.models import Server
from policy.endpoints.lookups import endpoint_at
from policy.models import Endpoint

TOOLS_MAY_CHANGE = "Any tool that is new or changed with these headers will be listed for review."


def plain_headers_for(definition: Definition, headers: object) -> dict[str, str]:
    """The headers, cleaned. Refuses those that this server can't be sent."""
    if definition.program and headers:
        sentence = f"{definition.display_name} is hosted, so it is sent no headers: put settings in its environment."
        raise Refusal(sentence, field="headers")
    return clean_plain_headers(headers, taken=definition_headers(definition))


def set_plain_headers(installation: Installation, headers: object) -> None:
    """Replaces them all, on the row in memory."""
    definition = installation.server.definition
    cleaned = plain_headers_for(definition, headers)
    if cleaned and (clashing := clashing_names(cleaned, _identity_headers(definition.origin))):
        sentence = f"{clashing[0]} can't be a plain header: the server's Endpoint sends the Hub's identity in it."
        raise Refusal(sentence, field="headers", code="header_clash")
    if cleaned != installation.headers:
        installation.headers, installation.headers_set_at = cleaned, timezone.now()


def refuse_identity_clashes(endpoint: Endpoint, installations: QuerySet[Installation]) -> None:
    """Refuses an Endpoint that would send the Hub's identity in a plain header of one of the Installations under it."""
    if not (header := endpoint.policy().identity_header):
        return
    rows = installations.exclude(headers={}).values_list("name", "workspace__name", "headers")
    if clashing := [f"{name} ({place or 'global'})" for name, place, plain in rows if clashing_names(plain, [header])]:
        others = f" and {len(clashing) - 1} more" if len(clashing) > 1 else ""
        raise Conflict(
            f"The Endpoint {endpoint} would send the Hub's identity in {header}, which is a plain header of the "
            f"Installation {clashing[0]}{others}: remove it there, or choose another header.",
            code="header_clash",
        )


def new_header_clashes(server: Server, new: Definition) -> list[str]:
    """A sentence for each plain header of the server's Installations that the new definition would newly clash with."""
    sentences = []
    for installation in server.installations.exclude(headers={}):
        before, after = (
            clashing_names(installation.headers, [*definition_headers(each), *_identity_headers(each.origin)])
            for each in (server.definition, new)
        )
        sentences += [
            f"It clashes with the plain header {name} of {installation}, which stops until that is removed."
            for name in after
            if name not in before
        ]
    return sentences


def describe_header_changes(before: dict[str, str], installation: Installation) -> list[str]:
    """A phrase for each header that was set, changed or removed, with its old and new values."""
    old = {folded_name(name): (name, value) for name, value in before.items()}
    phrases = []
    for name, value in installation.headers.items():
        old_name, old_value = old.pop(folded_name(name), ("", ""))
        if not old_name:
            phrases.append(f'set the header {name} of {installation} to "{value}"')
        elif (old_name, old_value) != (name, value):
            was = f'"{old_value}"' if old_name == name else f'{old_name}: "{old_value}"'
            phrases.append(f'set the header {name} of {installation} to "{value}" (before: {was})')
    return phrases + [f'removed the header {name} of {installation} (before: "{was}")' for name, was in old.values()]


def _identity_headers(origin: str) -> list[str]:
    endpoint = endpoint_at(origin)
    return [endpoint.policy().identity_header] if endpoint else []
