"""What the one URL does for each method. Any other request is refused, and any other notification is dropped."""

from __future__ import annotations

from functools import partial

from gateway.one_url.front import client_messages, handshakes, tool_calls
from gateway.one_url.listening import methods as listening
from gateway.one_url.listening import set_level, subscriptions
from gateway.one_url.lists import entries, getting
from gateway.one_url.lists.merging import merged_list
from gateway.one_url.request import Handler

_BOTH: dict[str, Handler] = {
    "tools/list": tool_calls.list_tools,
    "tools/call": tool_calls.call_tool,
    **{kind.method: partial(merged_list, kind) for kind in (entries.PROMPTS, entries.RESOURCES, entries.TEMPLATES)},
    "prompts/get": getting.get_prompt,
    "resources/read": getting.read_resource,
    "completion/complete": getting.complete,
}

LEGACY: dict[str, Handler] = _BOTH | {
    "initialize": handshakes.initialize,
    "ping": handshakes.ping,
    "resources/subscribe": subscriptions.subscribe,
    "resources/unsubscribe": subscriptions.unsubscribe,
    "logging/setLevel": set_level.set_level,
    "GET": listening.listen_by_get,
    "DELETE": handshakes.end_mcp_session,
    "notifications/cancelled": client_messages.cancel,
    "notifications/progress": client_messages.pass_progress,
    "notifications/roots/list_changed": client_messages.pass_roots_change,
    # A client's answer to a server has no method.
    "": client_messages.pass_answer,
}

MODERN: dict[str, Handler] = _BOTH | {
    "notifications/cancelled": client_messages.cancel_held_call,
    "server/discover": handshakes.discover,
    "subscriptions/listen": listening.listen_by_request,
}
