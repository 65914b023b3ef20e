"""uvicorn's HTTP protocol, with gathered writes. Each worker process imports this before Django is set up."""

from __future__ import annotations

import asyncio

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from egress.write_batching import batch_writes


class HttpProtocol(HttpToolsProtocol):
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(batch_writes(transport))

    def eof_received(self) -> None:
        # The loop is about to close the connection, and does not know what is held.
        self.transport.close()
