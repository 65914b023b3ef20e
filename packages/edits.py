"""Merges an edit of a Hub-only server with the edits that others have made since it was begun."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from formats.manifests.definition import Definition
from packages.differences import Change, changes

# The fields of one part only make sense together, so a part is taken whole from one side.
_PARTS = (("display_name",), ("description",), ("icon",), ("url",), ("auth_type", "secrets", "scopes"))


def rebase_edit(base: Definition, edited: Definition, current: Definition) -> Definition:
    """The current definition, with the parts in which the edit differs from what the editor was shown."""
    own = (_part(edited, part) for part in _PARTS if _part(edited, part) != _part(base, part))
    return replace(current, **{name: value for part in own for name, value in part.items()})


def conflicting_changes(base: Definition, edited: Definition, current: Definition) -> list[Change]:
    """What others have changed since, in the parts that the edit changes in another way."""
    contested = (
        part for part in _PARTS if _part(base, part) != _part(edited, part) != _part(current, part) != _part(base, part)
    )
    theirs = {name: value for part in contested for name, value in _part(current, part).items()}
    return changes(base, replace(base, **theirs))


def _part(definition: Definition, part: tuple[str, ...]) -> dict[str, Any]:
    return {name: getattr(definition, name) for name in part}
