"""One running sandbox, from bubblewrap's start until nothing of it is left."""

from __future__ import annotations

import asyncio
import marshal
import os
import re
import signal
import socket
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Self

from runner.sandbox import init, users
from runner.sandbox.files import mount
from runner.sandbox.limits import until_exceeded
from runner.sandbox.network import Network, readable
from runner.sandbox.pipes import Pipes
from runner.sandbox.spec import Exit, Limits, SandboxError

_START_SECONDS = 30
_INIT = "/run/sandbox/init.py"


class Process:
    stdin: asyncio.StreamWriter
    stdout: asyncio.StreamReader
    stderr: asyncio.StreamReader

    def __init__(self, bwrap: list[str], python: str, network: Network, limits: Limits, *, as_nobody: bool) -> None:
        self._network, self._limits, self._as_nobody = network, limits, as_nobody
        self._reason = ""
        self._descriptors: list[int] = []
        self._watcher: asyncio.Task[None] | None = None
        self._ended: asyncio.Task[Exit] | None = None
        with ExitStack() as theirs, ExitStack() as on_failure:
            self._pipes = Pipes(on_failure, theirs, as_nobody=as_nobody)
            stdin, stdout, stderr = self._pipes.inside
            # The first program lives only while this is open.
            self._channel, channel = _socket_pair(on_failure, theirs)
            # For a root runner, bubblewrap tells its child's pid, and waits until that child's ids have been mapped.
            self._info, info = _socket_pair(on_failure, theirs)
            self._block, block = _socket_pair(on_failure, theirs)
            command, inherited = [*bwrap, *mount("--ro-bind", Path(init.__file__), Path(_INIT))], [channel]
            if as_nobody:
                command += ["--info-fd", str(info), "--userns-block-fd", str(block)]
                # It gets our end too. Otherwise a runner's death would kill it by SIGPIPE, and strand that child.
                inherited += [info, block, self._info.fileno()]
            self._bwrap = subprocess.Popen(  # noqa: S603
                [*command, python, "-ISB", _INIT, str(channel)],
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                pass_fds=inherited,
                env={},
                cwd="/",
                start_new_session=True,
            )
            on_failure.pop_all()

    async def begin(self, plan: dict[str, Any], line_bytes: int) -> None:
        """Returns once the server's program has been executed."""
        try:
            async with asyncio.timeout(_START_SECONDS):
                self.stdin, self.stdout, self.stderr = await self._pipes.connect(line_bytes)
                await self._follow_setup(marshal.dumps(plan))
        except BaseException as error:
            # Until the first program runs, bubblewrap's two processes are one group, and neither watches the channel.
            with suppress(ProcessLookupError):
                os.killpg(self._bwrap.pid, signal.SIGKILL)
            await self.close()
            if isinstance(error, OSError):
                raise SandboxError(f"The sandbox did not start: {error.strerror or 'it took too long'}.") from error
            raise
        self._network.serve(self._descriptors[1:])
        del self._descriptors[1:]
        self._watcher = asyncio.create_task(self._watch(self._descriptors[0]))
        self._ended = asyncio.create_task(self._clean_up_after_exit())

    def kill(self) -> None:
        """Ends every process inside, whatever session or parent it has moved to."""
        self._network.cut()
        with suppress(OSError):
            self._channel.shutdown(socket.SHUT_WR)

    async def wait(self) -> Exit:
        """Returns when no process is left inside. Output that was not yet read can still be."""
        self._ended = self._ended or asyncio.create_task(self._clean_up_after_exit())
        return await asyncio.shield(self._ended)

    async def close(self) -> None:
        self.kill()
        try:
            await self.wait()
        finally:
            self._pipes.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _follow_setup(self, plan: bytes) -> None:
        loop = asyncio.get_running_loop()
        # If bubblewrap has given up, the reason is on its stderr.
        with suppress(ConnectionError):
            info = b""
            while self._as_nobody and b"}" not in info and (more := await loop.sock_recv(self._info, 4096)):
                info += more
            if pid := re.search(rb'"child-pid": *(\d+)', info):
                users.map_every_id(int(pid[1]))
            self._info.close()
            self._block.close()
            await loop.sock_sendall(self._channel, b"%d\n%b" % (len(plan), plan))
        reply = await self._receive()
        while reply == init.DESCRIPTOR:
            reply = await self._receive()
        if reply != init.STARTED:
            said = await loop.sock_recv(self._channel, 1000) if reply else await self.stderr.read()
            last_line = said.decode(errors="replace").strip().rpartition("\n")[2]
            raise SandboxError(f"The sandbox did not start: {last_line[:300].rstrip('.') or 'bubblewrap exited'}.")

    async def _receive(self) -> bytes:
        await readable(self._channel)
        try:
            reply, descriptors, _, _ = socket.recv_fds(self._channel, 1, 1)
        except ConnectionError:
            return b""
        for each in descriptors:
            os.set_inheritable(each, False)
        self._descriptors += descriptors
        if reply == init.DESCRIPTOR and not descriptors:
            raise SandboxError("The sandbox did not start: the runner has too many open files.")
        return reply

    async def _watch(self, proc: int) -> None:
        try:
            self._reason = await until_exceeded(proc, self._limits)
        finally:
            # A sandbox that can't be watched must not go on.
            self.kill()

    async def _clean_up_after_exit(self) -> Exit:
        with self._channel, self._info, self._block, suppress(ConnectionError):
            while await asyncio.get_running_loop().sock_recv(self._channel, 1000):
                pass
        # bubblewrap exits when the kernel has killed the last process inside, a moment after the first has gone.
        while (code := self._bwrap.poll()) is None:  # noqa: ASYNC110
            await asyncio.sleep(0.005)
        if self._watcher:
            self._watcher.cancel()
            await asyncio.gather(self._watcher, return_exceptions=True)
        await self._network.close()
        for each in self._descriptors:
            os.close(each)
        if code == 128 + signal.SIGXFSZ:
            self._reason = f"It passed the limit of {self._limits.file_mb} MB for one file."
        return Exit(code if code >= 0 else 128 - code, self._reason)


def _socket_pair(ours: ExitStack, theirs: ExitStack) -> tuple[socket.socket, int]:
    near, far = socket.socketpair()
    ours.enter_context(near).setblocking(False)
    return near, theirs.enter_context(far).fileno()
