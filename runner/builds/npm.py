"""Resolves and installs with npm, and finds a package's command as npx does."""

from __future__ import annotations

import asyncio
import json
from dataclasses import replace
from pathlib import Path

from formats.hosted.locks import Lock
from formats.hosted.program import Program
from formats.hosted.registries import npm_locks, npm_packages
from formats.hosted.registries.npm_packages import Packument, needs_newer_node
from formats.hosted.runner_api import Resolution
from formats.json_values import object_of
from formats.refusal import Refusal
from runner.builds import installer, mirror, trees
from runner.builds.installer import Build, Installer
from runner.builds.npm_mirror import NpmMirror
from runner.builds.npm_notes import json_in, json_object, notes_on
from runner.builds.registry_client import RegistryClient
from runner.builds.workspace import PATH, SCRATCH, TREE, Outcome, Workspace, one_line
from runner.sandbox import Sandbox

_COMMANDS = "node_modules/.bin"
# As variables, because an older npm ignores those that it doesn't know. It reads no package's .npmrc.
_SETTINGS = {
    "ignore_scripts": "true",
    "git": "/bin/false",
    "allow_git": "none",
    "registry": mirror.URL,
    "cache": f"{SCRATCH}/cache",
    "lockfile_version": "3",
    "fetch_retries": "0",
    "logs_max": "0",
    "json": "true",
    **dict.fromkeys(("audit", "fund", "update_notifier", "progress"), "false"),
}


class Npm(Installer):
    def __init__(self, sandbox: Sandbox, client: RegistryClient, max_packages: int) -> None:
        self._sandbox, self._mirror = sandbox, NpmMirror(client, max_packages)

    @staticmethod
    def problem(sandbox: Sandbox) -> str:
        missing = "The runner can't find npm. Install it on the runner's machine, and restart the runner."
        return sandbox.node.problem or ("" if sandbox.npm else missing)

    @staticmethod
    def platform(sandbox: Sandbox) -> list[str]:
        return []

    @staticmethod
    def read_lock(text: str, package: str) -> Lock:
        return npm_locks.read_npm_lock(text, package)

    @staticmethod
    async def default_registry(sandbox: Sandbox, workspace: Workspace) -> str:
        return (await workspace.run([sandbox.node.path, sandbox.npm, "config", "get", "registry"])).stdout.strip()

    @staticmethod
    def build_for(sandbox: Sandbox, program: Program, tree: Path) -> Build:
        """npx runs the link, and some programs look at its name. But a dependency may have taken that name."""
        path = link = f"{_COMMANDS}/{program.command}"
        if own := _own_commands(program, tree).get(program.command):
            file = f"node_modules/{program.package}/{own}"
            path = link if trees.file_inside(tree, link) == trees.file_inside(tree, file) else file
        if not trees.file_inside(tree, path):
            sentence = f"{program.package} lacks the file of its command {one_line(program.command)}"
            raise Refusal(f"{sentence}. An install script may make it, and none is run.", field="command")
        first_line = trees.read_inside(tree, path, 200).partition(b"\n")[0].strip()
        is_for_node = first_line.endswith((b" node", b"/node")) or not first_line.startswith((b"#!", b"\x7fELF"))
        argv = [sandbox.node.path, f"{TREE}/{path}"] if is_for_node else [f"{TREE}/{path}"]
        return Build(tree, TREE, argv, {"PATH": f"{PATH}:{TREE}/{_COMMANDS}"})

    async def latest(self, package: str) -> str:
        if not (version := (await self._packument(package)).tags.get("latest")):
            raise Refusal(f"The registry names no latest version of {package}.", code="unknown_version")
        return version

    async def lock(self, program: Program, workspace: Workspace) -> Lock:
        if not npm_packages.is_range_or_tag(program.version):
            raise Refusal("The version must be a version, a range or a tag, such as 1.2.3.", field="version")
        packument = await self._packument(program.package)
        wanted = program.version or ("latest" if "latest" in packument.tags else "*")
        trees.write_new(workspace.scratch / "package.json", json.dumps({"dependencies": {program.package: wanted}}))
        lock = await self._write_lock(program, packument, workspace)
        # npm sees what a bundled package lacks only in a second run, and `npm ci` refuses a lock without it.
        if any(each.get("inBundle") for each in npm_locks.entries_of(lock.text).values()):
            lock = await self._write_lock(program, packument, workspace)
        root = npm_locks.entries_of(lock.text)[f"node_modules/{program.package}"]
        if needs_newer_node(needed := object_of(root.get("engines")).get("node"), have := self._sandbox.node.version):
            fitting = await asyncio.to_thread(packument.newest_for, have)
            advice = f"version {fitting}" if fitting else "another package"
            raise installer.needs_newer(f"{program.package} {root['version']}", "Node", needed, have, advice)
        return lock

    async def install(self, lock: Lock, workspace: Workspace) -> None:
        self._mirror.lock = lock
        trees.write_new(workspace.tree / "package.json", json.dumps(json.loads(lock.text)["packages"][""]))
        trees.write_new(workspace.tree / "package-lock.json", npm_locks.with_addresses(lock, mirror.URL))
        # A new cache, so that each tarball passes the mirror's check even if resolving has fetched it.
        outcome = await self._npm(workspace, TREE, "ci", f"--cache={SCRATCH}/install-cache")
        if outcome.has_failed:
            raise self._failure(outcome)

    def describe(self, program: Program, lock: Lock, tree: Path) -> Resolution:
        version = npm_locks.entries_of(lock.text)[f"node_modules/{program.package}"]["version"]
        # A registry's metadata may leave out what the package's own file says.
        engines = object_of(json_in(tree, f"node_modules/{program.package}/package.json").get("engines"))
        if needs_newer_node(needed := engines.get("node"), have := self._sandbox.node.version):
            raise installer.needs_newer(f"{program.package} {version}", "Node", needed, have)
        own, short_name = _own_commands(program, tree), program.package.rpartition("/")[2]
        usual = short_name if short_name in own else min(own) if len(set(own.values())) == 1 else None
        others = [each.name for each in tree.glob(f"{_COMMANDS}/*")]
        command = installer.choose_command(program, own, others, usual)
        release = self._mirror.release(program.package, version) or npm_packages.Release()
        author = object_of(release.author).get("name", release.author)
        return Resolution(
            replace(program, version=version, command=command, lock_sha256=lock.sha256),
            lock,
            description=one_line(release.description, 500),
            publisher=one_line(object_of(release.npm_user).get("name"), 100) or installer.self_declared(author),
            notes=notes_on(lock, tree, self._mirror, self._sandbox.node.version),
            commands=installer.offered(own, command),
        )

    async def _write_lock(self, program: Program, packument: Packument, workspace: Workspace) -> Lock:
        outcome = await self._npm(workspace, SCRATCH, "install", "--package-lock-only")
        if outcome.has_failed:
            if f"No matching version found for {program.package}@" in outcome.stdout:
                raise installer.unknown_version(program, packument.tags.get("latest"))
            raise self._failure(outcome)
        text = trees.read_inside(workspace.scratch, "package-lock.json").decode(errors="replace")
        return npm_locks.read_npm_lock(text, program.package, mirror.URL)

    async def _packument(self, package: str) -> Packument:
        packument = await self._mirror.packument(package) if npm_packages.is_name(package) else None
        if not (packument and packument.versions):
            raise installer.unknown_package(package)
        return packument

    async def _npm(self, workspace: Workspace, cwd: str, *arguments: str) -> Outcome:
        env = {f"npm_config_{name}": value for name, value in _SETTINGS.items()}
        command = [self._sandbox.node.path, self._sandbox.npm, *arguments]
        return await workspace.run(command, self._mirror, cwd=cwd, env=env)

    def _failure(self, outcome: Outcome) -> Refusal:
        error = object_of(json_object(outcome.stdout).get("error"))
        if error.get("code") == "E404" and self._mirror.unknown:
            return installer.unknown_dependency(self._mirror.unknown[-1])
        said = str(error.get("summary") or outcome.stderr)
        return installer.cannot_install("npm", said.partition("\nClean install a project")[0])


def _own_commands(program: Program, tree: Path) -> dict[str, str]:
    manifest = json_in(tree, f"node_modules/{program.package}/package.json")
    return npm_packages.commands_of(program.package, manifest.get("bin"))
