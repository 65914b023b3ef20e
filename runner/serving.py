"""Runs the runner on sockets that already listen, until it is told to stop."""

from __future__ import annotations

import asyncio
import logging
import os
import resource
import signal
import socket
import ssl
import sys
import threading
from contextlib import suppress
from functools import partial

import uvloop
from aiohttp import web

from formats.hosted.program import Host
from runner.app import MAX_BODY_BYTES, App
from runner.builds.service import Builds
from runner.leases.own_addresses import OwnAddresses
from runner.processes.capacity import Capacity
from runner.resources import Resources
from runner.sandbox import Sandbox
from runner.settings import Settings

logger = logging.getLogger(__name__)

# Longer than the Hub keeps an idle connection, so that no call meets one just as it closes.
KEEP_ALIVE_SECONDS = 75
BACKLOG = 1024
_STOP_SECONDS = 2


def serve(
    settings: Settings, listeners: list[socket.socket], tls: ssl.SSLContext | None = None, *, until_eof: bool = False
) -> None:
    """With `until_eof`, it also stops when its standard input ends, as that does when its parent dies."""
    # Each process takes a dozen files, and each of its connections two more.
    with suppress(ValueError, OSError):
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    uvloop.run(_serve(settings, listeners, tls, until_eof))


async def _serve(
    settings: Settings, listeners: list[socket.socket], tls: ssl.SSLContext | None, until_eof: bool
) -> None:
    loop, stopping = asyncio.get_running_loop(), asyncio.Event()
    for each in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(each, stopping.set)
    if until_eof:
        threading.Thread(target=_stop_at_eof, args=(loop, stopping), daemon=True).start()

    sandbox = await Sandbox.create(settings)
    builds, addresses = Builds(settings, sandbox), tuple(Host(*each.getsockname()[:2]) for each in listeners)
    resources = Resources(settings, sandbox, builds, Capacity(settings), OwnAddresses(addresses))
    app = App(resources)
    server = web.Server(
        app.handle,
        request_factory=partial(web.BaseRequest, loop=loop, client_max_size=MAX_BODY_BYTES),
        handler_cancellation=True,
        access_log=None,
        auto_decompress=False,
        keepalive_timeout=KEEP_ALIVE_SECONDS,
    )
    accepting = [await loop.create_server(server, sock=each, ssl=tls, backlog=BACKLOG) for each in listeners]
    logger.info("The runner listens on %s.", ", ".join(f"{'https' if tls else 'http'}://{each}" for each in addresses))
    if sandbox.problem:
        logger.warning("No hosted server can run here. %s", sandbox.problem)
    else:
        await builds.clean()

    async with asyncio.TaskGroup() as group:
        tidying = group.create_task(app.keep_tidy())
        await stopping.wait()
        tidying.cancel()

    for listening in accepting:
        listening.close()
    server.pre_shutdown()
    app.close()
    await server.shutdown(_STOP_SECONDS)
    if ending := [process.ended for process in resources.capacity.processes]:
        await asyncio.wait(ending, timeout=_STOP_SECONDS)
    await builds.close()
    logger.info("The runner has stopped.")


def _stop_at_eof(loop: asyncio.AbstractEventLoop, stopping: asyncio.Event) -> None:
    with suppress(OSError):
        while os.read(sys.stdin.fileno(), 4096):
            pass
    # The loop may have ended already.
    with suppress(RuntimeError):
        loop.call_soon_threadsafe(stopping.set)
