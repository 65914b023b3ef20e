"""Looks at a server's messages: hides what the agent may not see, and notes what the Hub should know."""

from __future__ import annotations

import codecs
import json
from collections.abc import Callable
from typing import Any

from gateway.protocol.messages import TOOL_CALL, Id, Message
from gateway.records.outcomes import OK, Answer, answer_in
from installations.tools.access import ToolAccess
from installations.tools.versions import ToolVersion
from policy.masking import Mask

# Their results are content, which may be of any size and say anything.
BULK_METHODS = frozenset([TOOL_CALL, "resources/read", "prompts/get", "tasks/result"])
_SCREENED_KEYS = frozenset(["tools", "instructions", "capabilities"])
_BEYOND_TOOLS = ("resources", "prompts", "completions")


class Screen:
    """A result is known by its shape, not by the request: a resumed stream can answer one that we never saw."""

    def __init__(
        self,
        messages: list[Message],
        answers: dict[Id, Answer],
        rules: ToolAccess,
        session: str,
        pin_mask: Mask,
        on_other_answer: Callable[[Id, Answer], None] | None = None,
    ) -> None:
        """It fills in `answers`, and tells `on_other_answer` of those to requests that are not among `messages`."""
        self.rules, self._session, self._pin_mask = rules, session, pin_mask
        self._answers, self._on_other_answer = answers, on_other_answer
        self.unanswered = {message.id: message for message in messages if message.id is not None}
        self.news: list[ToolVersion] = []
        # Whether the Hub's own check may find something new.
        self.wants_check = False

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
            self.wants_check = True
        if "result" not in message and "error" not in message:
            return False
        request = self._note_answer(message.get("id"), answer_in(message))
        result = message.get("result")
        if type(result) is not dict or (request and request.method in BULK_METHODS):
            return False
        screened = [key for key in result if key.casefold() in _SCREENED_KEYS]
        for key in screened:
            if key not in _SCREENED_KEYS:
                del result[key]
        self._screen_result(result)
        return bool(screened)

    def _note_answer(self, answered: object, answer: Answer) -> Message | None:
        """Returns the request that it answers, if that is one of ours."""
        if not isinstance(answered, Id):
            # A server that could not read a request says so with no id.
            if answer is not OK:
                self._answers |= dict.fromkeys(self.unanswered, answer)
                self.unanswered.clear()
            return None
        if request := self.unanswered.pop(answered, None):
            self._answers[answered] = answer
        elif self._on_other_answer:
            self._on_other_answer(answered, answer)
        return request

    def _screen_result(self, result: dict[str, Any]) -> None:
        mask = self._pin_mask
        if "tools" in result:
            tools = result["tools"] if type(result["tools"]) is list else []
            result["tools"] = [tool for tool in tools if self._shows(ToolVersion.of_tool(tool, mask))]
            # The list is this Installation's own, behind a URL that everyone shares.
            if "cacheScope" in result:
                result["cacheScope"] = "private"
        if result.get("instructions") and not self._shows(ToolVersion.of_instructions(result["instructions"], mask)):
            del result["instructions"]
        if self.rules.tools_only and type(capabilities := result.get("capabilities")) is dict:
            result["capabilities"] = {name: on for name, on in capabilities.items() if name not in _BEYOND_TOOLS}

    def _shows(self, version: ToolVersion | None) -> bool:
        if version is None:
            return False
        if self.rules.is_news(version, self._session):
            self.news.append(version)
            self.wants_check = True
        self.wants_check = self.wants_check or self.rules.may_be_restored(version)
        return self.rules.shows(version)
