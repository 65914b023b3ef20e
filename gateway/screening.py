"""Looks at a server's messages: hides what the agent may not see, and notes what the Hub should know."""

from __future__ import annotations

import codecs
import json
from collections.abc import Callable
from typing import Any

from gateway.messages import TOOL_CALL, Id, Message
from installations.tool_rules import Offer, ToolRules

# Their results are content, which may be of any size and say anything.
BULK_METHODS = frozenset([TOOL_CALL, "resources/read", "prompts/get", "tasks/result"])
_SCREENED_KEYS = frozenset(["tools", "instructions", "capabilities"])
_BEYOND_TOOLS = ("resources", "prompts", "completions")


class Screen:
    """A result is known by its shape, not by the request: a resumed stream can answer one that we never saw."""

    def __init__(
        self, messages: list[Message], rules: ToolRules, on_answer: Callable[[Id], None] | None = None
    ) -> None:
        self.rules, self._on_answer = rules, on_answer
        self.unanswered = {message.id: message for message in messages if message.id is not None}
        self.news: list[Offer] = []
        self.tools_changed = False

    def __call__(self, data: bytes) -> bytes | None:
        """The data to pass on: the very same bytes unless there was something to screen. None if it is no JSON-RPC."""
        try:
            parsed = json.loads(data.removeprefix(codecs.BOM_UTF8).decode(errors="replace"))
            messages = parsed if type(parsed) is list else [parsed]
            for message in messages:
                if type(message) is not dict or "jsonrpc" not in message:
                    return None
            rewritten = [self._screen(message) for message in messages]
            return json.dumps(parsed).encode() if any(rewritten) else data
        except (ValueError, RecursionError):
            return None

    def _screen(self, message: dict[str, Any]) -> bool:
        if message.get("method") == "notifications/tools/list_changed":
            self.tools_changed = True
        if "result" not in message and "error" not in message:
            return False
        answered = message.get("id")
        if answered is None:
            self.unanswered.clear()
        request = None
        if isinstance(answered, Id):
            request = self.unanswered.pop(answered, None)
            if self._on_answer:
                self._on_answer(answered)
        result = message.get("result")
        if type(result) is not dict or (request and request.method in BULK_METHODS):
            return False
        screened = [key for key in result if key.casefold() in _SCREENED_KEYS]
        for key in screened:
            if key not in _SCREENED_KEYS:
                del result[key]
        self._screen_result(result)
        return bool(screened)

    def _screen_result(self, result: dict[str, Any]) -> None:
        if "tools" in result:
            tools = result["tools"] if type(result["tools"]) is list else []
            result["tools"] = [tool for tool in tools if self._shows(Offer.of_tool(tool))]
            # The list is this Installation's own, behind a URL that everyone shares.
            if "cacheScope" in result:
                result["cacheScope"] = "private"
        if result.get("instructions") and not self._shows(Offer.of_instructions(result["instructions"])):
            del result["instructions"]
        if self.rules.tools_only and type(capabilities := result.get("capabilities")) is dict:
            result["capabilities"] = {name: on for name, on in capabilities.items() if name not in _BEYOND_TOOLS}

    def _shows(self, offer: Offer | None) -> bool:
        if offer and self.rules.is_news(offer):
            self.news.append(offer)
        return offer is not None and self.rules.shows(offer)
