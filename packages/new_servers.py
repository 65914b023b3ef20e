"""Compares a server that is about to be added with those that the Hub has."""

from __future__ import annotations

from dataclasses import replace

from formats.manifests.definition import Definition
from formats.manifests.ids import hub_only_id
from formats.manifests.rules import MAX_NAME_LENGTH
from packages.models import Draft, Server, SourceKind

_MOST_NUMBERED = 99


def fields_with_a_free_name(definition: Definition, notes: list[str]) -> dict[str, object]:
    """The Draft's id, manifest and notes. A name that is taken gets a number, and a URL that is known a note."""
    base = definition.display_name[: MAX_NAME_LENGTH - 3].rstrip()
    numbered = (replace(definition, display_name=f"{base} {number}") for number in range(2, _MOST_NUMBERED + 1))
    by_id = {hub_only_id(each): each for each in [definition, *numbered]}
    taken = set(Server.objects.filter(pk__in=by_id).values_list("pk", flat=True))
    name = next((each for each in by_id if each not in taken), hub_only_id(definition))
    chosen, first = by_id[name], []
    manifest = (chosen.with_program(chosen.program, name) if chosen.program else chosen).as_manifest()
    if twin := Draft(manifest=manifest, source_kind=SourceKind.HUB).server_with_same_url():
        first.append(f"This Hub already has a server at this URL: {twin.revision.display_name} ({twin}).")
    if chosen != definition:
        first.append(f"The name {definition.display_name} is taken, so this one is {chosen.display_name}.")
    return {"name": name, "manifest": manifest, "notes": [*first, *notes]}
