"""What the runner needs of npm and of uv, and what the two share."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from formats.hosted.locks import Lock
from formats.hosted.program import Program
from formats.hosted.runner_api import Resolution
from formats.refusal import Refusal
from runner.builds.registry_client import RegistryClient
from runner.builds.workspace import Workspace, one_line
from runner.sandbox import Sandbox

MAX_COMMANDS = 50
_COMMAND = re.compile(r"\w[\w.+@:-]{0,99}", re.ASCII)
_MOST_NAMED = 8


@dataclass(frozen=True)
class Build:
    """Mount `folder` read-only at `inside`. The program's own arguments follow `argv`."""

    folder: Path
    inside: str
    argv: list[str]
    env: dict[str, str]


class Installer(ABC):
    """An instance serves one request, so that it asks the registry about each package once."""

    @abstractmethod
    def __init__(self, sandbox: Sandbox, client: RegistryClient, max_packages: int) -> None: ...

    @staticmethod
    @abstractmethod
    def problem(sandbox: Sandbox) -> str:
        """Why this runner can't build or run such packages, or nothing."""

    @staticmethod
    @abstractmethod
    def platform(sandbox: Sandbox) -> list[str]:
        """All but the lock and the machine's kind that decides a build's files."""

    @staticmethod
    @abstractmethod
    def read_lock(text: str, package: str) -> Lock: ...

    @staticmethod
    @abstractmethod
    async def default_registry(sandbox: Sandbox, workspace: Workspace) -> str:
        """The address that the tool uses when nothing sets one."""

    @staticmethod
    @abstractmethod
    def build_for(sandbox: Sandbox, program: Program, tree: Path) -> Build: ...

    @abstractmethod
    async def latest(self, package: str) -> str: ...

    @abstractmethod
    async def lock(self, program: Program, workspace: Workspace) -> Lock: ...

    @abstractmethod
    async def install(self, lock: Lock, workspace: Workspace) -> None:
        """Fills the workspace's tree."""

    @abstractmethod
    def describe(self, program: Program, lock: Lock, tree: Path) -> Resolution:
        """After `lock`. It reads files, so call it in a thread."""


def choose_command(program: Program, own: Collection[str], others: Collection[str], usual: str | None) -> str:
    """`others` are the dependencies' commands, and `usual` is the one that npx or uvx would run."""
    if program.command in own or program.command in others:
        return program.command
    if program.command:
        offer = f"It has {named(own)}." if own else "It has none at all."
        raise _no_command(f"{program.package} has no command called {one_line(program.command)}. {offer}")
    if usual is not None:
        return usual
    if len(own) == 1:
        return next(iter(own))
    if own:
        raise _no_command(f"{program.package} has several commands: {named(own)}. Say which one is the server.")
    raise _no_command(f"{program.package} has no command, so it may be a library. Its README may name the server.")


def offered(own: Collection[str], chosen: str) -> tuple[str, ...]:
    """The commands for a Resolution, in a number and form that a page can show."""
    if not _COMMAND.fullmatch(chosen):
        raise _no_command(f"The command {one_line(chosen)} has a name that the Hub doesn't take.")
    return tuple(sorted({chosen, *sorted(filter(_COMMAND.fullmatch, own))[:MAX_COMMANDS]}))


def self_declared(author: object) -> str:
    """A package can name anyone as its author, and whoever approves it should know that."""
    return f"{name} (self-declared)" if (name := one_line(author, 80)) else ""


def unknown_package(name: str) -> Refusal:
    return Refusal(
        f"The registry has no package called {one_line(name)}. Check its spelling, and whether it is on npm or PyPI.",
        field="package",
        code="unknown_package",
    )


def unknown_dependency(name: str) -> Refusal:
    return Refusal(
        f"It needs {one_line(name)}, which the registry doesn't have. Choose another version.",
        field="package",
        code="unknown_package",
    )


def unknown_version(program: Program, latest: object) -> Refusal:
    return Refusal(
        f"The registry has no version of {program.package} that matches {one_line(program.version or 'latest')}. "
        f"The newest is {one_line(str(latest))}.",
        field="version",
        code="unknown_version",
    )


def needs_newer(label: str, runtime: str, wanted: object, have: str, advice: str = "an older version") -> Refusal:
    return Refusal(
        f"{label} needs {runtime} {one_line(wanted, 60)}, and the runner has {have}. Choose {advice}, or have an "
        f"operator install a newer {runtime} and name it in HUB_RUNNER_{runtime.upper()}.",
        field="version",
        code="needs_newer_runtime",
    )


def cannot_install(tool: str, said: object) -> Refusal:
    return Refusal(
        f"{tool} could not install it: {one_line(said, 600).rstrip('.')}. "
        "Choose another version, or run it as a plugin's local server.",
        field="package",
        code="cannot_install",
    )


def named(names: Collection[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(one_line(each, 80) for each in sorted(names)[:_MOST_NAMED]) + more


def _no_command(sentence: str) -> Refusal:
    return Refusal(sentence, field="command", code="no_command")
