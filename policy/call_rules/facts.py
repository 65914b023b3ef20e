"""What rules know of a call, beside its arguments."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class ToolFacts:
    """A tool as it was pinned. The defaults are those of one with no approved pin, which is taken at its worst."""

    name: str
    is_pinned: bool = False
    read_only: bool = False
    destructive: bool = True
    # The JSON text of each pinned version that the account may be calling. Empty unless rules need the arguments.
    definitions: tuple[str, ...] = field(default=(), repr=False)


@dataclass(frozen=True, slots=True)
class CallerFacts:
    member: str = ""
    groups: tuple[str, ...] = ()
    # Empty for a Session on a whole Workspace.
    repo: str = ""
