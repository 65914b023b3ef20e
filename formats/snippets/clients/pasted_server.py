"""What every pasted form is turned into, before a definition is made of it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from formats.hosted.launching.commands import HostedCommand

TOOLS_NOTE = "Left out its list of tools: choose the allowed tools on each Installation."
CLIENT_NOTE = "Left out its OAuth client. If the server needs one, enter it on the Installation."


@dataclass(frozen=True)
class PastedHeader:
    name: str = field(repr=False)
    # As written, so it may be a key, a variable or a placeholder.
    value: str = field(repr=False)
    # True if the form itself says that the value is no setting.
    is_secret: bool = False


@dataclass
class PastedServer:
    name: str = ""
    # As written, so it may hold a key or a placeholder.
    url: str = field(default="", repr=False)
    # "http", "sse", "stdio", another as written, or empty if the form leaves it open.
    transport: str = ""
    headers: list[PastedHeader] = field(default_factory=list)
    # "unless_keyed" is for a form that has OAuth settings, but whose client would prefer a credential in a header.
    oauth: Literal["no", "yes", "unless_keyed"] = "no"
    scopes: list[str] = field(default_factory=list)
    description: str = ""
    icon: str = field(default="", repr=False)
    # Set if it is a program that the Hub can host.
    hosted: HostedCommand | None = None
    # Whole sentences on what the form says and the Hub does not keep.
    notes: list[str] = field(default_factory=list)
    # Why no definition can be made of it. The sentence continues "The server was left out:".
    problem: str = ""
