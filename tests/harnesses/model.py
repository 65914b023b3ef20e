"""A model that makes the calls it is told to, one a turn, in each harness's API. It calls only tools on offer."""

import json

from tests.support.loopback import LoopbackServer

ANSWER = "Every step is done."
# In a terminal Claude Code begins at once, and offers this while servers are connecting.
WAIT_IF_OFFERED = ("WaitForMcpServers", {})


class Model(LoopbackServer):
    def __init__(self, calls=()):
        """A call is a tool's name and its arguments."""
        self.calls = list(calls)
        super().__init__()

    def handle(self, visit):
        speak = {"messages": _anthropic, "responses": _responses, "completions": _chat}.get(
            visit.path.partition("?")[0].rpartition("/")[2]
        )
        if visit.command != "POST" or speak is None:
            return visit.answer(404)
        offered = set(_names(json.loads(visit.body).get("tools", [])))
        if self.calls[:1] == [WAIT_IF_OFFERED] and offered and WAIT_IF_OFFERED[0] not in offered:
            self.calls.pop(0)
        # Requests without tools only ask for a title.
        call = self.calls.pop(0) if self.calls and self.calls[0][0] in offered else None
        visit.begin_stream()
        for event in speak(f"call_{len(self.seen)}", call):
            name = f"event: {event['type']}\n" if "type" in event else ""
            visit.chunk(f"{name}data: {json.dumps(event)}\n\n".encode())
        return visit.chunk(b"")


def _names(tools, prefix=""):
    for tool in tools:
        if tool.get("type") == "namespace":
            yield from _names(tool["tools"], f"{tool['name']}.")
        else:
            yield prefix + tool.get("function", tool).get("name", "")


def _anthropic(key, call):
    usage = {"input_tokens": 1, "output_tokens": 1}
    if call:
        block = {"type": "tool_use", "id": key, "name": call[0], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call[1])}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": ANSWER}
    message = {"id": key, "type": "message", "role": "assistant", "model": "mock", "content": [], "usage": usage}
    yield {"type": "message_start", "message": message}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    yield {"type": "message_delta", "delta": {"stop_reason": "tool_use" if call else "end_turn"}, "usage": usage}
    yield {"type": "message_stop"}


def _responses(key, call):
    item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": ANSWER}]}
    if call:
        namespace, _, name = call[0].rpartition(".")
        item = {"type": "function_call", "call_id": key, "name": name, "arguments": json.dumps(call[1])}
        item |= {"namespace": namespace} if namespace else {}
    yield {"type": "response.created", "response": {"id": key}}
    yield {"type": "response.output_item.done", "item": item}
    yield {"type": "response.completed", "response": {"id": key}}


def _chat(key, call):
    delta = {"role": "assistant", "content": ANSWER}
    if call:
        function = {"name": call[0], "arguments": json.dumps(call[1])}
        delta = {"role": "assistant", "tool_calls": [{"index": 0, "id": key, "type": "function", "function": function}]}
    yield {"id": key, "choices": [{"index": 0, "delta": delta}]}
    yield {"id": key, "choices": [{"index": 0, "delta": {}, "finish_reason": "tool_calls" if call else "stop"}]}
