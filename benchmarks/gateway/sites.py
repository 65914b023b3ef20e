"""The MCP servers that the upstream process plays, each at a path of its own."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import msgspec

from benchmarks.gateway import payloads
from benchmarks.workload import QUALIFIER, SECRET, TOOLS


@dataclass(frozen=True)
class Site:
    qualifier: str
    secret: str = SECRET
    uses_tls: bool = False
    # If set, the site lists this many generated tools, each with a description longer by `padding`.
    tool_count: int = 0
    padding: int = 0

    @property
    def path(self) -> str:
        return "/mcp" if self.qualifier == QUALIFIER else f"/{self.qualifier}/mcp"

    @cached_property
    def tool_list(self) -> bytes:
        """The JSON of the result of `tools/list`."""
        tools = payloads.tools(self.tool_count, self.padding) if self.tool_count else TOOLS
        return msgspec.json.encode({"tools": tools})


PLAIN = Site(QUALIFIER)
TLS = Site("tls", uses_tls=True)
# A hard secret to search for: it starts with a character that has many spellings, and holds a common word.
DASHED_SECRET = Site("dashed", secret="-request-5d1c-0b7e-9a34-f268")  # noqa: S106
LIST_OF_100 = Site("list-100", tool_count=100)
# As many as 70 public servers have together.
LIST_OF_527 = Site("list-527", tool_count=527)
LIST_OF_2000 = Site("list-2000", tool_count=2000)
LIST_OF_15_MB = Site("list-15-mb", tool_count=4900, padding=2200)

SITES = [PLAIN, TLS, DASHED_SECRET, LIST_OF_100, LIST_OF_527, LIST_OF_2000, LIST_OF_15_MB]
