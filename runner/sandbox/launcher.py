"""Learns once what this machine offers, and then starts sandboxes."""

from __future__ import annotations

import asyncio
import os
import shutil
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from runner.sandbox import files, filters, problems, users
from runner.sandbox.addresses import DNS_ADDRESS, Addresses
from runner.sandbox.limits import NICE, SCRATCH_FILES, kernel_limits
from runner.sandbox.network import Network
from runner.sandbox.process import Process
from runner.sandbox.runtimes import Runtime, find_node, find_npm, find_python
from runner.sandbox.spec import Limits, SandboxError, Spec
from runner.settings import Settings

_ISOLATION = [
    *("--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-net", "--unshare-uts", "--unshare-cgroup-try"),
    *("--uid", "0", "--gid", "0", "--hostname", files.HOSTNAME, "--new-session", "--as-pid-1"),
    *("--proc", "/proc", "--dev", "/dev", "--cap-drop", "ALL"),
]
# These hold only within the sandbox's own namespaces, and the first program drops them before the server starts.
_FOR_SETUP = (
    "SYS_ADMIN",
    "SYS_RESOURCE",
    "NET_ADMIN",
    "NET_RAW",
    "NET_BIND_SERVICE",
    "SETPCAP",
    "SETUID",
    "SETGID",
    "CHOWN",
)
_CHECKOUT = Path(__file__).parents[2]


class Sandbox:
    def __init__(self, settings: Settings) -> None:
        """Blocks, and has not tried a start. Use `create`."""
        self.limits = Limits(settings.memory_mb, settings.scratch_mb, settings.max_tasks)
        self._bwrap = shutil.which("bwrap") or ""
        # Why nothing can run, and what to do about it. Empty if the sandbox works.
        self.problem = problems.missing_part(self._bwrap)
        self.node, self.python, self.npm = Runtime(), Runtime(), ""
        if self.problem:
            return
        # The first program always runs on the runner's own Python.
        self._own_python = find_python("")
        self.python = find_python(settings.python) if settings.python else self._own_python
        self.node = find_node(settings.node)
        self.npm = find_npm(self.node)
        self._user = users.user_inside()

        needed = [*self._own_python.needs, *self.python.needs, *self.node.needs, *Path(self.npm).parents[1:2]]
        hidden = [*self._own_python.site_packages, *self.python.site_packages, *settings.private_paths]
        hidden += [settings.cache_dir, _CHECKOUT, Path(sys.prefix)]
        programs = {"node": self.node.path, "npm": self.npm, "python": self.python.path, "python3": self.python.path}
        links = {f"{files.LINKS}/{name}": path for name, path in programs.items() if path}
        self._files = files.SystemFiles(needed, hidden, links)
        self._etc, self._env = files.etc_and_environment(settings.ca_bundle, self._user)

    @classmethod
    async def create(cls, settings: Settings) -> Sandbox:
        sandbox = await asyncio.to_thread(cls, settings)
        if not sandbox.problem:
            try:
                if not await sandbox._succeeds(["true"]):
                    raise SandboxError("No program runs in the sandbox.")
            except SandboxError as error:
                sandbox.problem = problems.explain_failure(str(error))
            else:
                sandbox.node, sandbox.python = await asyncio.gather(
                    sandbox._tried(sandbox.node, ["--version"], "Node", "HUB_RUNNER_NODE"),
                    sandbox._tried(sandbox.python, ["-c", "pass"], "Python", "HUB_RUNNER_PYTHON"),
                )
        return sandbox

    async def start(self, spec: Spec) -> Process:
        if self.problem:
            raise SandboxError(self.problem)
        limits, addresses = spec.limits or self.limits, Addresses(spec.hosts)
        plan = self._plan(spec, limits, addresses)
        command = [self._bwrap, *_ISOLATION, *(word for each in _FOR_SETUP for word in ("--cap-add", f"CAP_{each}"))]
        command += self._files.arguments()
        for option, paths in (("--ro-bind", spec.read_only), ("--bind", spec.writable)):
            for inside, source in paths.items():
                command += files.mount(option, source, Path(inside))
        network = Network(spec, limits, addresses)
        try:
            if self._user and spec.writable:
                await asyncio.to_thread(users.give_to_nobody, spec.writable.values())
            process = Process(command, self._own_python.path, network, limits, as_nobody=bool(self._user))
        except OSError as error:
            raise SandboxError(f"The sandbox did not start: {error.strerror}.") from error
        await process.begin(plan, spec.line_bytes)
        return process

    def _plan(self, spec: Spec, limits: Limits, addresses: Addresses) -> dict[str, Any]:
        """The arguments for each step of init.py. They go over a socket, where no other process can read them."""
        env = {_encoded(name): _encoded(value) for name, value in (self._env | dict(spec.env)).items()}
        if any(not name or b"=" in name for name in env):
            raise SandboxError("The name of an environment variable is empty or holds an equals sign.")
        return {
            "files": {
                "files": self._etc | addresses.files(),
                "scratch": files.SCRATCH,
                "options": f"size={limits.scratch_mb}m,nr_inodes={SCRATCH_FILES},mode=755",
                "mounts": sorted([*self._files.shown, *spec.read_only, *spec.writable]),
                "user": self._user,
            },
            "network": {
                "routing": addresses.routing(),
                "listeners": [*addresses.listeners, *(("127.0.0.1", port) for port in spec.services)],
                "dns": DNS_ADDRESS,
                "resets": filters.refusal_filter(),
            },
            "lock_down": {"user": self._user, "seccomp": filters.system_call_filter(os.uname().machine)},
            "server": {
                "command": [_encoded(each) for each in spec.command],
                "env": env,
                "cwd": spec.cwd,
                "rlimits": kernel_limits(limits),
                "nice": NICE,
            },
        }

    async def _succeeds(self, command: list[str]) -> bool:
        async with await self.start(Spec(command)) as process:
            return (await process.wait()).code == 0

    async def _tried(self, runtime: Runtime, arguments: list[str], name: str, setting: str) -> Runtime:
        try:
            if runtime.problem or await self._succeeds([runtime.path, *arguments]):
                return runtime
        except SandboxError:
            pass
        advice = f"Let every user read its files, or name another in {setting}, and restart the runner."
        return replace(runtime, problem=f"The runner's {name} does not work inside the sandbox. {advice}")


def _encoded(text: str) -> bytes:
    if "\0" in text:
        raise SandboxError("An argument, a variable or a secret holds a NUL character, which no program can be given.")
    return text.encode(errors="surrogatepass")
