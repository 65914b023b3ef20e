"""The client that waits for a held call: what it may be told meanwhile, and how it can call the wait off."""

from __future__ import annotations

import json
import re
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass

from django.conf import settings
from msgspec import Raw

from gateway.protocol.headers import RawHeaders

_MAX_TOKEN_BYTES = 1024
_WAIT = re.compile(rb'(?:^|,)\s*wait\s*=\s*"?(\d{1,9})\b', re.IGNORECASE)


@dataclass(slots=True, eq=False)
class WaitingCaller:
    # When its request began, by `time.perf_counter`.
    began_by_clock: float
    raw_headers: RawHeaders
    # The params as the client sent them, with their values as text.
    params: Mapping[str, object]
    progress_token: Raw | None
    # From `cancellation_key`.
    cancellation_key: str
    # Sends it a notification. None if it takes no stream.
    notify: Callable[[bytes], Awaitable[None]] | None
    # Called before the wait begins.
    acknowledge: Callable[[], Awaitable[None]] | None = None
    # On the HTTP+SSE transport, the stream on which it waits, and whether this process has seen that end.
    stream_id: str = ""
    has_left: Callable[[], bool] | None = None

    @property
    def held_until(self) -> float:
        """A caller may ask for a shorter hold with `Prefer: wait=N`, from RFC 7240."""
        preferred = (_WAIT.search(value) for name, value in self.raw_headers if name == b"prefer")
        seconds: int = min([settings.HUB_HOLD_SECONDS, *(int(found[1]) for found in preferred if found)])
        return self.began_by_clock + seconds

    async def tell_progress(self, progress: int, message: str) -> None:
        token = bytes(self.progress_token or b"")
        is_string_or_number = token[:1] in (b'"', b"-") or token[:1].isdigit()
        if self.notify and is_string_or_number and len(token) <= _MAX_TOKEN_BYTES:
            params = b'{"progressToken":%s,"progress":%d,"message":%s}' % (
                token,
                progress,
                json.dumps(message).encode(),
            )
            await self.notify(b'{"jsonrpc":"2.0","method":"notifications/progress","params":%s}' % params)
