"""The only network that npm and uv have: one loopback port in the sandbox, where the runner stands in for the registry.

So the tools hold no password, write no real address into a lock, and can't fetch a URL that a package names.
"""

from __future__ import annotations

import asyncio
import hashlib
import logging
from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import suppress

from aiohttp import web

from formats.refusal import Refusal
from formats.text import quoted_line
from runner.builds.registry_client import RegistryClient

logger = logging.getLogger(__name__)

PORT = 4873
URL = f"http://127.0.0.1:{PORT}"


def too_many_packages(limit: int) -> Refusal:
    return Refusal(f"It needs more than {limit:,} packages (HUB_RUNNER_BUILD_PACKAGES).", code="too_large")


class Mirror(ABC):
    def __init__(self, client: RegistryClient, max_packages: int) -> None:
        self.client, self._max_packages = client, max_packages
        # The first reason to end the build. The tool's own exit won't do: npm drops an optional package that fails.
        self.refusal: Refusal | None = None
        self.has_refused = asyncio.Event()
        # The names that the registry doesn't know.
        self.unknown: list[str] = []
        self._asked: set[str] = set()

    @abstractmethod
    async def answer(self, request: web.BaseRequest) -> web.StreamResponse: ...

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        try:
            return await self.answer(request)
        except Refusal as refusal:
            self.refusal = self.refusal or refusal
        except Exception:
            logger.exception("A build's mirror failed.")
            self.refusal = self.refusal or Refusal("The runner failed while it read the registry. Its log says why.")
        self.has_refused.set()
        if request.transport:
            request.transport.abort()
        return web.Response(status=502)

    async def page(self, name: str, path: str, accept: str) -> tuple[str, bytes] | None:
        """A package's list of versions: where it was found, and its body."""
        self._asked.add(name)
        if len(self._asked) > self._max_packages:
            raise too_many_packages(self._max_packages)
        found = await self.client.page(self.client.sources.of(name).url + path, accept)
        if found is None:
            self.unknown.append(name)
        return found

    async def pass_on(
        self, request: web.BaseRequest, urls: Iterable[str], label: str, expected: tuple[str, bytes] | None = None
    ) -> web.StreamResponse:
        """Streams the first of the files that exists to the tool. `expected` is a hash's name and digest."""
        reply, seen = web.StreamResponse(), hashlib.new(expected[0] if expected else "sha256")
        for url in urls:
            async with self.client.get(url, {"accept-encoding": "identity"}) as response:
                if response is None:
                    continue
                # uv hangs up once it has read a wheel's metadata.
                with suppress(ConnectionError):
                    await reply.prepare(request)
                    async for piece in self.client.pieces(response):
                        seen.update(piece)
                        await reply.write(piece)
                    if expected and seen.digest() != expected[1]:
                        raise hash_differs(label)
                return reply
        raise gone(label)


def gone(label: str) -> Refusal:
    return Refusal(f"The registry no longer has {quoted_line(label)}. Choose another version.", code="unknown_version")


def hash_differs(label: str) -> Refusal:
    return Refusal(
        f"The registry's file for {quoted_line(label)} does not have the hash that was recorded for it, so it was not "
        "installed. The registry or a mirror may have been tampered with.",
        code="hash_differs",
    )
