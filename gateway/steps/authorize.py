"""Whether an Installation's rules let a message through."""

from __future__ import annotations

from formats.text import quoted_line
from gateway.protocol.messages import TOOL_CALL, Message
from installations.tools.access import ToolAccess
from policy.denial import Code, Denial

# With tools alone, whatever is not named here is refused, so that a method added to MCP later is too.
_AROUND_TOOLS = frozenset(
    ["", "initialize", "server/discover", "ping", "logging/setLevel", "subscriptions/listen", "tools/list"]
)
_FAMILIES_AROUND_TOOLS = ("notifications/", "tasks/")


def check_message(message: Message, rules: ToolAccess, session: str) -> None:
    if message.method == TOOL_CALL:
        assert message.name is not None
        if denial := rules.refusal(message.name, session):
            raise denial
    elif rules.tools_only:
        is_around_tools = message.method in _AROUND_TOOLS or message.method.startswith(_FAMILIES_AROUND_TOOLS)
        if message.watches_resources or not is_around_tools:
            sentence = f"{rules.installation} is limited to tools alone, so {quoted_line(message.method)} is refused."
            raise Denial(Code.TOOL_DENIED, sentence)
