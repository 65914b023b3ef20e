"""Which tools an agent may see and call."""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass
from typing import Any

from django.db.models import QuerySet

from core.prepared import prepared
from core.text import is_one_line, quoted_line
from installations.models import Installation, ToolPin
from policy.denial import Code, Denial
from policy.patterns import first_match
from policy.rules import Rule

INSTRUCTIONS = "(instructions)"
MAX_TOOLS = 5000
MAX_NAME_LENGTH = 256


@dataclass(frozen=True)
class Offer:
    """A tool's whole definition, or the server's instructions, as the server showed it."""

    kind: str
    name: str
    sha256: str
    definition: str

    @classmethod
    def of_tool(cls, tool: object) -> Offer | None:
        """None for what no agent could call by name."""
        name = tool.get("name") if isinstance(tool, dict) else None
        if not (isinstance(name, str) and 0 < len(name) <= MAX_NAME_LENGTH and is_one_line(name)):
            return None
        return cls._of(ToolPin.Kind.TOOL, name, tool)

    @classmethod
    def of_instructions(cls, instructions: object) -> Offer:
        # Wrapped, so that it can never hash like a tool.
        shown = instructions if isinstance(instructions, str) else [instructions]
        return cls._of(ToolPin.Kind.INSTRUCTIONS, INSTRUCTIONS, shown)

    @classmethod
    def _of(cls, kind: str, name: str, shown: object) -> Offer:
        canonical = json.dumps(shown, sort_keys=True, separators=(",", ":"))
        return cls(kind, name, hashlib.sha256(canonical.encode()).hexdigest(), canonical)


@dataclass(frozen=True, slots=True, weakref_slot=True)
class ToolRules:
    installation: str
    # Patterns from the Installation, and from an Endpoint that lends the Hub's identity. None is every tool.
    allowed: tuple[str, ...] | None
    lent: tuple[str, ...] | None
    tools_only: bool
    blocks_drift: bool
    is_pinned: bool
    # A Session pinned to an earlier URL says nothing about the tools at today's, and is not held to their drift.
    is_superseded: bool
    approved_hashes: frozenset[str]
    current_hashes: frozenset[str]
    approved_names: frozenset[str]
    drifted_names: frozenset[str]

    def not_allowed(self, name: str) -> Denial | None:
        if self.allowed is not None and first_match(self.allowed, name) is None:
            rule = f"among the allowed tools of {self.installation}, which a maintainer sets"
        elif self.lent is not None and first_match(self.lent, name) is None:
            rule = f"among the tools that the Endpoint of {self.installation} lists, which an operator sets"
        else:
            return None
        return Denial(Code.TOOL_DENIED, f"The tool {quoted_line(name)} is not {rule}.")

    def drift(self, name: str) -> Denial | None:
        if not self.blocks_drift or (name in self.approved_names and name not in self.drifted_names):
            return None
        what = "has changed" if name in self.approved_names else "is new or unknown"
        sentence = f"The tool {quoted_line(name)} of {self.installation} {what}, and no maintainer has approved it."
        return Denial(Code.TOOL_DRIFT, sentence)

    def shows(self, offer: Offer) -> bool:
        if offer.kind == ToolPin.Kind.TOOL and self.not_allowed(offer.name):
            return False
        return not self.blocks_drift or offer.sha256 in self.approved_hashes

    def is_news(self, offer: Offer) -> bool:
        """Whether recording that the server showed this would change the pins."""
        is_back = offer.name in self.drifted_names and offer.sha256 in self.approved_hashes
        return not self.is_superseded and (is_back or offer.sha256 not in self.current_hashes)


def load_tool_rules(installation: Installation, url: str, rule: Rule) -> ToolRules:
    is_superseded = url != installation.server.definition.url
    pins = _pins(installation.pk)
    tools = [pin for pin in pins if pin.kind == ToolPin.Kind.TOOL]
    return ToolRules(
        installation=installation.name,
        allowed=None if installation.allowed_tools is None else tuple(installation.allowed_tools),
        lent=rule.tools,
        tools_only=installation.tools_only or rule.tools is not None,
        blocks_drift=rule.limits.blocks_drift,
        is_pinned=installation.pinned_at is not None,
        is_superseded=is_superseded,
        approved_hashes=frozenset(pin.sha256 for pin in pins if pin.approved_at),
        current_hashes=frozenset(pin.sha256 for pin in pins if pin.current),
        approved_names=frozenset(pin.name for pin in tools if pin.approved_at),
        drifted_names=frozenset(pin.name for pin in tools if pin.current and not (pin.approved_at or is_superseded)),
    )


@prepared
def _pins(installation_id: int) -> QuerySet[ToolPin, Any]:
    pins = ToolPin.objects.filter(installation=installation_id)
    return pins.values_list("kind", "name", "sha256", "approved_at", "current", named=True)
