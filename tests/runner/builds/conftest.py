"""Builds against a registry on loopback, with the real sandbox, npm and uv."""

import asyncio
import threading
from contextlib import ExitStack, contextmanager

import pytest

from formats.hosted.program import Program
from formats.hosted.runner_api import Wanted
from formats.refusal import Refusal
from runner.builds.service import Builds
from runner.sandbox import Spec
from runner.settings import Settings
from tests.support.hosted.registry import PackageRegistry


class Builder:
    """One runner's Builds, for tests that don't await. Another on the same folder stands for another process."""

    def __init__(self, loop, sandbox, settings, environment):
        self._loop, self._sandbox, self.folder = loop, sandbox, settings.cache_dir
        self.builds = Builds(settings, sandbox, environment)

    def wait_for(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    def resolve(self, *program, **fields):
        return self.wait_for(self.builds.resolve(Wanted(Program(*program, **fields))))

    def refusal(self, *program, **fields):
        with pytest.raises(Refusal) as raised:
            self.resolve(*program, **fields)
        return raised.value

    def latest(self, *program, registry_url=""):
        return self.wait_for(self.builds.latest(Wanted(Program(*program), registry_url))).version

    @contextmanager
    def hold(self, resolution):
        held = self.builds.hold(resolution.program, resolution.lock)
        build = self.wait_for(held.__aenter__())
        try:
            yield build
        finally:
            self.wait_for(held.__aexit__(None, None, None))

    def output(self, resolution):
        async def run(build):
            spec = Spec(build.argv, env=build.env, read_only={build.inside: build.folder})
            async with await self._sandbox.start(spec) as process:
                return (await process.stdout.read() + await process.stderr.read()).decode().strip()

        with self.hold(resolution) as build:
            return self.wait_for(run(build))


@pytest.fixture(scope="session")
def loop():
    # In a thread, because Playwright may have left an event loop running in this one.
    running = asyncio.new_event_loop()
    threading.Thread(target=running.run_forever, daemon=True).start()
    yield running
    running.call_soon_threadsafe(running.stop)


@pytest.fixture
def registry():
    with PackageRegistry() as running:
        yield running


@pytest.fixture
def new_builder(loop, sandbox, registry, tmp_path):
    def make(environment=None, **changes):
        usual = {"cache_dir": tmp_path / "cache", "npm_registry": registry.npm_url, "pypi_index": registry.pypi_url}
        made = Builder(loop, sandbox, Settings(**usual | changes), {"HOME": str(tmp_path)} | (environment or {}))
        stack.callback(lambda: made.wait_for(made.builds.close()))
        return made

    with ExitStack() as stack:
        yield make


@pytest.fixture
def builder(new_builder):
    return new_builder()
