"""What the rest of the runner asks for: a resolved tree, the latest version, or a verified build to run."""

from __future__ import annotations

import asyncio
import os
import platform
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from pathlib import Path

from formats.hosted.locks import Lock
from formats.hosted.program import Program, Registry, sha256_of
from formats.hosted.runner_api import Latest, Resolution, Wanted
from formats.refusal import Refusal
from runner.builds.cache import Cache
from runner.builds.installer import Build, Installer
from runner.builds.mirror import too_many_packages
from runner.builds.npm import Npm
from runner.builds.pypi import Pypi
from runner.builds.registries import MachineSettings
from runner.builds.registry_client import RegistryClient, RegistryDown
from runner.builds.shared_jobs import SharedJobs
from runner.builds.workspace import Workspace
from runner.sandbox import Sandbox, SandboxError
from runner.settings import Settings

__all__ = ["Build", "Builds"]

LATEST_SECONDS = 45
_INSTALLERS: dict[Registry, type[Installer]] = {"npm": Npm, "pypi": Pypi}


class Builds:
    """Each method raises Refusal, with a sentence that holds no password and none of the runner's paths."""

    def __init__(self, settings: Settings, sandbox: Sandbox, environment: Mapping[str, str] = os.environ) -> None:
        self._settings, self._sandbox, self._environment = settings, sandbox, environment
        self._cache = Cache(settings.cache_dir, settings.cache_mb << 20)
        self._jobs = SharedJobs(settings.max_builds, settings.build_seconds)
        self._default_registries: dict[Registry, str] = {}

    def problem(self, registry: Registry) -> str:
        return self._sandbox.problem or _INSTALLERS[registry].problem(self._sandbox)

    async def clean(self) -> None:
        await asyncio.to_thread(self._cache.clean)

    async def close(self) -> None:
        await self._jobs.close()

    async def resolve(self, wanted: Wanted) -> Resolution:
        """Installs too, so that a Draft is known to build and its first start is quick."""
        with self._refusing(wanted.program):
            name = sha256_of([wanted.program.as_data(), wanted.registry_url])
            return await self._jobs.run(name, lambda: self._resolve(wanted))

    async def latest(self, wanted: Wanted) -> Latest:
        with self._refusing(wanted.program):
            try:
                async with asyncio.timeout(LATEST_SECONDS), self._installer(wanted) as installer:
                    return Latest(await installer.latest(wanted.program.package))
            except TimeoutError:
                raise RegistryDown("The registry did not answer in time. Try again later.") from None

    @asynccontextmanager
    async def hold(self, program: Program, lock: Lock, registry_url: str = "") -> AsyncIterator[Build]:
        """Compares the build's files anew each time, and keeps it in the cache until the block ends."""
        if lock.sha256 != program.lock_sha256 or lock.registry != program.registry:
            raise Refusal("The list of packages is not the one that was approved.", code="hash_differs")
        key = self._key(lock)
        async with AsyncExitStack() as held:
            with self._refusing(program):
                await held.enter_async_context(self._cache.in_use(key))
                if not await asyncio.to_thread(self._cache.is_intact, key):
                    await self._jobs.run(key, lambda: self._rebuild(Wanted(program, registry_url), lock))
                self._cache.mark_as_run(key)
                build = _INSTALLERS[program.registry].build_for(self._sandbox, program, self._cache.tree(key))
            yield build

    async def _resolve(self, wanted: Wanted) -> Resolution:
        async with self._installer(wanted) as installer, self._workspace() as workspace:
            lock = await installer.lock(wanted.program, workspace)
            tree = self._cache.tree(key := self._key(lock))
            async with self._cache.in_use(key):
                await self._install(installer, wanted.program, lock, workspace)
                resolution = await asyncio.to_thread(installer.describe, wanted.program, lock, tree)
                installer.build_for(self._sandbox, resolution.program, tree)
                return resolution

    async def _rebuild(self, wanted: Wanted, lock: Lock) -> None:
        async with self._installer(wanted) as installer, self._workspace() as workspace:
            await self._install(installer, wanted.program, lock, workspace)

    async def _install(self, installer: Installer, program: Program, lock: Lock, workspace: Workspace) -> None:
        if installer.read_lock(lock.text, program.package) != lock:
            raise Refusal("The lock's text does not match its list of packages.", code="hash_differs")
        if len(lock.packages) > self._settings.build_packages:
            raise too_many_packages(self._settings.build_packages)
        async with self._cache.building(key := self._key(lock)):
            # Another runner process may have built it meanwhile.
            if not await asyncio.to_thread(self._cache.is_intact, key):
                await installer.install(lock, workspace)
                await self._cache.store(key, workspace.tree)

    def _key(self, lock: Lock) -> str:
        machine = [platform.machine(), platform.libc_ver()[0], *_INSTALLERS[lock.registry].platform(self._sandbox)]
        return f"{lock.registry}-{sha256_of([lock.sha256, *machine])[:40]}"

    @asynccontextmanager
    async def _workspace(self) -> AsyncIterator[Workspace]:
        await self.clean()
        async with self._cache.work_folder() as folder:
            yield Workspace(self._sandbox, folder, self._settings.build_disk_mb)

    @asynccontextmanager
    async def _installer(self, wanted: Wanted) -> AsyncIterator[Installer]:
        registry = wanted.program.registry
        machine = MachineSettings(registry, self._environment, Path(self._sandbox.node.path).parent.parent)
        own = self._settings.npm_registry if registry == "npm" else self._settings.pypi_index
        chosen = own or wanted.registry_url
        url = chosen or machine.url or await self._default_registry(registry)
        async with RegistryClient(machine.sources(url, with_scopes=not chosen), self._settings.egress) as client:
            yield _INSTALLERS[registry](self._sandbox, client, self._settings.build_packages)

    async def _default_registry(self, registry: Registry) -> str:
        if not self._default_registries.get(registry):
            async with self._workspace() as workspace:
                url = await _INSTALLERS[registry].default_registry(self._sandbox, workspace)
            self._default_registries[registry] = url
        return self._default_registries[registry]

    @contextmanager
    def _refusing(self, program: Program) -> Iterator[None]:
        if problem := self.problem(program.registry):
            raise Refusal(problem, code="no_sandbox")
        try:
            yield
        except SandboxError as error:
            raise Refusal(str(error), code="no_sandbox") from error
        except OSError as error:
            sentence = f"The runner could not keep the build in its cache (HUB_RUNNER_CACHE_DIR): {error.strerror}."
            raise Refusal(sentence, code="cannot_install") from error
