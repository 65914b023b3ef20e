from contextlib import ExitStack

import pytest

from tests.runner.servers import lease_of
from tests.support.hosted.runner import Runner


@pytest.fixture(scope="package")
def _runner(sandbox):
    with Runner() as runner:
        yield runner


@pytest.fixture
def runner(_runner):
    """One with the default settings, which tests share."""
    before = len(_runner.errors)
    yield _runner
    assert _runner.errors[before:] == []


@pytest.fixture(scope="package")
def _hasty_runner(sandbox):
    with Runner(HUB_RUNNER_IDLE_SECONDS="1") as runner:
        yield runner


@pytest.fixture
def hasty_runner(_hasty_runner):
    """Its processes are idle after a second."""
    yield _hasty_runner
    assert _hasty_runner.errors == []


@pytest.fixture
def launch(runner):
    """Takes leases, as `lease_of` does, and closes them after the test."""
    with ExitStack() as leases:
        yield lambda *setup, on=runner, **fields: leases.enter_context(lease_of(on, *setup, **fields))
