"""Merges an edit of a Hub-only server with the edits that others have made since it was begun."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from formats.manifests.definition import Definition
from formats.manifests.plain_headers import clashing_names
from packages.differences import Change, changes

# The fields of one part only make sense together, so a part is taken whole from one side.
_Part = tuple[str, ...]
_AUTH, _DEFAULT_HEADERS = ("auth_type", "secrets", "scopes"), ("default_headers",)
_REMOTE_PARTS = (("display_name",), ("description",), ("icon",), ("url", "transport"), _AUTH, _DEFAULT_HEADERS)
# A hosted server's parts are mostly fields of its program.
_CODE = ("registry", "package", "version", "extras", "requirements", "lock_sha256", "command")
_HOSTED_PARTS = (("display_name",), ("description",), ("about",), _CODE, ("args", "env", "secrets"), ("hosts",))


def rebase_edit(base: Definition, edited: Definition, current: Definition) -> Definition:
    """The current definition, with the parts in which the edit differs from what the editor was shown."""
    own = [part for part in _parts(base) if _part(edited, part) != _part(base, part)]
    return _with_parts(current, own, edited)


def conflicting_changes(base: Definition, edited: Definition, current: Definition) -> list[Change]:
    """What others have changed since, in the parts that the edit changes in another way."""
    contested = [
        part
        for part in _parts(base)
        if _part(base, part) != _part(edited, part) != _part(current, part) != _part(base, part)
    ]
    merged = rebase_edit(base, edited, current)
    # One side made a header a secret, and the other a default header.
    if clashing_names(merged.default_headers, (secret.header for secret in merged.secrets)):
        contested += [_AUTH, _DEFAULT_HEADERS]
    return changes(base, _with_parts(base, contested, current))


def _parts(definition: Definition) -> tuple[_Part, ...]:
    return _HOSTED_PARTS if definition.program else _REMOTE_PARTS


def _part(definition: Definition, part: _Part) -> dict[str, Any]:
    owner = definition.program if hasattr(definition.program, part[0]) else definition
    return {name: getattr(owner, name) for name in part}


def _with_parts(definition: Definition, parts: list[_Part], source: Definition) -> Definition:
    taken = {name: value for part in parts for name, value in _part(source, part).items()}
    if program := definition.program:
        of_program = {name: taken.pop(name) for name in list(taken) if hasattr(program, name)}
        definition = definition.with_program(replace(program, **of_program))
    return replace(definition, **taken)
