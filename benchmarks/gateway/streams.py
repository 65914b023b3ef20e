"""Measures the memory that idle streams take, and a large reply to a slow reader."""

from __future__ import annotations

import asyncio
import sys
from contextlib import AsyncExitStack

import aiohttp

from benchmarks.gateway.cases import download
from benchmarks.gateway.client import Target
from benchmarks.gateway.hub import populated_hub
from benchmarks.gateway.load import warm_up
from benchmarks.gateway.options import Options
from benchmarks.gateway.report import Findings, Goal
from benchmarks.gateway.upstream import Upstream

STREAMS = 5000
_DOWNLOAD_BYTES = 100_000_000
_READ_BYTES_A_SECOND = 20_000_000


def measure(upstream: Upstream, options: Options) -> Findings:
    with populated_hub(upstream, 0.01) as hub:
        target = hub.target()
        warm_up(target)
        # The download goes first, or it could grow unseen into memory that the streams had freed.
        growth = asyncio.run(_slow_download(target))
        for_each_stream = asyncio.run(_idle_streams(target)) / STREAMS
    return Findings(
        [
            Goal(f"{STREAMS:,} idle streams, each", for_each_stream / 1e3, 40, "{:.0f} KB", is_ceiling=True),
            Goal("Growth while a slow reader gets 100 MB", growth / 1e6, 10, "{:.1f} MB", is_ceiling=True),
        ]
    )


async def _slow_download(target: Target) -> int:
    call = download("one letter", _DOWNLOAD_BYTES).body
    before = peak = target.server.resident_bytes()
    received = 0
    async with aiohttp.ClientSession() as client, client.post(target.url, data=call, headers=target.headers()) as reply:
        await asyncio.sleep(2)
        async for chunk in reply.content.iter_chunked(2**20):
            received += chunk.count(b"x")
            peak = max(peak, target.server.resident_bytes())
            await asyncio.sleep(len(chunk) / _READ_BYTES_A_SECOND)
    if received < _DOWNLOAD_BYTES:
        sys.exit(f"Only {received:,} bytes of the large reply came.")
    return peak - before


async def _idle_streams(target: Target) -> int:
    async def open_stream(number: int) -> aiohttp.ClientResponse:
        reply = await opened.enter_async_context(client.get(target.url, headers=target.headers(number)))
        if await reply.content.readany() != b":\n\n":
            sys.exit(f"A stream began with HTTP {reply.status}, not with the server's first event.")
        return reply

    before = target.server.resident_bytes()
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as client, AsyncExitStack() as opened:
        streams = []
        for first in range(0, STREAMS, 50):
            streams += await asyncio.gather(*map(open_stream, range(first, first + 50)))
        await asyncio.sleep(1)
        if any(stream.closed for stream in streams):
            sys.exit("Some of the idle streams were closed.")
        return target.server.resident_bytes() - before
