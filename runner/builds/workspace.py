"""Runs npm, uv or Python for one build, each time in a new sandbox that has the build's two folders."""

from __future__ import annotations

import asyncio
import re
import socket
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from aiohttp import web

from formats.refusal import Refusal
from formats.text import quoted_line
from runner.builds import mirror as mirrors
from runner.builds import trees
from runner.builds.mirror import Mirror
from runner.sandbox import Limits, Sandbox, Spec
from runner.sandbox.dialling import splice
from runner.sandbox.files import LINKS

# Where the two folders are inside. A server sees its tree at the same path, which Python's scripts have in them.
TREE, SCRATCH = "/app", "/scratch"
PATH = f"{LINKS}:/usr/bin:/bin"
_LIMITS = Limits(memory_mb=2048, tasks=512, open_files=8192)
_KEPT_OUTPUT_BYTES = 64 * 1024
_SECONDS_BETWEEN_MEASURES = 0.25


@dataclass(frozen=True)
class Outcome:
    has_failed: bool
    # The end of each.
    stdout: str
    stderr: str


class Workspace:
    def __init__(self, sandbox: Sandbox, folder: Path, disk_mb: int) -> None:
        self._sandbox, self._folder, self._disk_mb = sandbox, folder, disk_mb
        self.tree, self.scratch = folder / "tree", folder / "scratch"
        for each in (self.tree, self.scratch):
            each.mkdir()
            each.chmod(0o755)

    async def run(
        self,
        command: Sequence[str],
        mirror: Mirror | None = None,
        *,
        cwd: str = SCRATCH,
        env: Mapping[str, str] | None = None,
        read_only: Mapping[str, Path] | None = None,
    ) -> Outcome:
        """Without a mirror it has no network at all."""
        server = web.Server(mirror.handle, access_log=None, handler_cancellation=True) if mirror else None
        spec = Spec(
            command,
            env={"TMPDIR": SCRATCH, **(env or {})},
            read_only=read_only or {},
            writable={TREE: self.tree, SCRATCH: self.scratch},
            cwd=cwd,
            limits=replace(_LIMITS, file_mb=self._disk_mb + 1),
            services={mirrors.PORT: lambda *inside: _serve(server, inside)} if server else {},
        )
        async with await self._sandbox.start(spec) as process:
            process.stdin.close()
            alarms = [asyncio.ensure_future(self._until_too_large())]
            alarms += [asyncio.ensure_future(mirror.has_refused.wait())] if mirror else []
            for alarm in alarms:
                alarm.add_done_callback(lambda _: process.kill())
            try:
                stdout, stderr, end = await asyncio.gather(_tail(process.stdout), _tail(process.stderr), process.wait())
            finally:
                for alarm in alarms:
                    alarm.cancel()
                await asyncio.gather(*alarms, return_exceptions=True)
        if mirror and mirror.refusal:
            raise mirror.refusal
        if (not alarms[0].cancelled() and alarms[0].result()) or await self._is_too_large():
            limit = f"{self._disk_mb:,} MB of disk, with its downloads (HUB_RUNNER_BUILD_DISK_MB)"
            raise Refusal(f"The build needs more than {limit}.", code="too_large")
        if end.reason:
            limit = f"{_LIMITS.memory_mb:,} MB of memory or {_LIMITS.tasks} threads"
            raise Refusal(f"The build needs more than {limit}.", code="too_large")
        return Outcome(end.code != 0, stdout, stderr)

    async def _until_too_large(self) -> bool:
        while True:
            await asyncio.sleep(_SECONDS_BETWEEN_MEASURES)
            if await self._is_too_large():
                return True

    async def _is_too_large(self) -> bool:
        return await asyncio.to_thread(trees.disk_use, self._folder) > self._disk_mb << 20


def one_line(text: object, limit: int = 200) -> str:
    """A tool's or a publisher's words, fit for a message or a page."""
    words = text.replace(mirrors.URL, "")[: 20 * limit] if isinstance(text, str) else ""
    return quoted_line(" ".join(re.sub(r"://[^/\s]*@", "://", words).split()), limit)


async def _tail(stream: asyncio.StreamReader) -> str:
    kept = b""
    while piece := await stream.read(_KEPT_OUTPUT_BYTES):
        kept = (kept + piece)[-_KEPT_OUTPUT_BYTES:]
    return kept.decode(errors="replace")


async def _serve(server: web.Server, inside: tuple[asyncio.StreamReader, asyncio.StreamWriter]) -> None:
    """aiohttp serves a socket, and the sandbox gives streams, so a pair of sockets joins the two."""
    near, far = socket.socketpair()
    transport, _ = await asyncio.get_running_loop().connect_accepted_socket(server, far)
    try:
        await splice(inside, await asyncio.open_connection(sock=near))
    finally:
        transport.abort()
