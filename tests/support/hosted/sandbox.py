"""`needs_sandbox` skips a test on a machine that can't have the sandbox, and fails it in CI."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from runner.sandbox import Sandbox
from runner.settings import Settings
from tests.support.program import lacking

needs_sandbox = pytest.mark.usefixtures("sandbox")


@pytest.fixture(scope="session")
def sandbox():
    # In a thread, because Playwright may have left an event loop running in this one.
    with ThreadPoolExecutor() as pool:
        made = pool.submit(asyncio.run, Sandbox.create(Settings(cache_dir=Path("/nonexistent")))).result()
    if made.problem:
        lacking(made.problem)
    return made
