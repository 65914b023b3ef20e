"""What idle streams, and a large reply to a slow reader, cost in resident memory."""

from __future__ import annotations

import asyncio
import sys
from contextlib import AsyncExitStack

import aiohttp

from benchmarks.gateway.hub import running_hub
from benchmarks.gateway.load import Target, latency
from benchmarks.gateway.processes import Server
from benchmarks.gateway.report import Findings, Goal
from benchmarks.workload import DOWNLOAD_BYTES

STREAMS = 5000
_READ_BYTES_A_SECOND = 20_000_000


def measure(behind: Server, rounds: int, seconds: int) -> Findings:
    with running_hub(0.01, behind.origin) as hub:
        target = hub.target()
        latency(target, 3, connections=4)
        # First, as it could otherwise grow unseen into memory that the streams had freed.
        growth = asyncio.run(_slow_download(target))
        for_each_stream = asyncio.run(_idle_streams(target)) / STREAMS
    return Findings(
        [
            Goal(f"{STREAMS:,} idle streams, each", for_each_stream / 1e3, 40, "{:.0f} KB", is_ceiling=True),
            Goal("Growth while a slow reader gets 100 MB", growth / 1e6, 10, "{:.1f} MB", is_ceiling=True),
        ]
    )


async def _slow_download(target: Target) -> int:
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "download"}}
    before = peak = target.server.resident_bytes()
    received = 0
    async with aiohttp.ClientSession() as client, client.post(target.url, json=call, headers=_as(target, 0)) as reply:
        await asyncio.sleep(2)
        async for chunk in reply.content.iter_chunked(2**18):
            received += chunk.count(b"x")
            peak = max(peak, target.server.resident_bytes())
            await asyncio.sleep(len(chunk) / _READ_BYTES_A_SECOND)
    if received < DOWNLOAD_BYTES:
        sys.exit(f"Only {received:,} bytes of the large reply came.")
    return peak - before


async def _idle_streams(target: Target) -> int:
    async def open_stream(number: int) -> aiohttp.ClientResponse:
        reply = await opened.enter_async_context(client.get(target.url, headers=_as(target, number)))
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


def _as(target: Target, number: int) -> dict[str, str]:
    token = target.tokens[number % len(target.tokens)]
    return {"Authorization": f"Bearer {token}", "Accept": "application/json, text/event-stream"}
