"""Finds a request's params in its body. Few calls need them, so the reading step leaves them unopened."""

from __future__ import annotations

from collections.abc import Mapping

from gateway.limits.pacing import Sliced
from gateway.protocol import outer_json
from gateway.protocol.messages import Message

_READER = outer_json.OuterJsonReader(is_strict=True)


def open_params(body: bytes, messages: list[Message]) -> Sliced[None]:
    """Gives each message its `params`. The body has been read, so it is valid and repeats none of these keys."""
    if all(message.params is not None for message in messages):
        return
    whole = yield from _READER.parts(body)
    envelopes = [whole] if isinstance(whole, dict) else []
    for text in whole if isinstance(whole, list) else []:
        envelope = yield from _READER.parts(text)
        assert isinstance(envelope, dict)
        envelopes.append(envelope)
    for message, envelope in zip(messages, envelopes, strict=True):
        params = envelope.get("params")
        opened = (yield from _READER.parts(params)) if params and outer_json.first_byte(params) == b"{" else {}
        assert isinstance(opened, dict)
        message.params = opened


def arguments_text(params: Mapping[str, object]) -> bytes:
    """The JSON text that the server will get as a tool's arguments. Empty if there are none."""
    return outer_json.write(params["arguments"], levels=1) if "arguments" in params else b""
