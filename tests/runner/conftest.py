import sys
from contextlib import ExitStack

import pytest

from tests.runner.servers import lease_of
from tests.support.hosted.runner import Runner

# These limits are no settings, so they are lowered before `hubctl` runs.
_WITH_SHORT_STALLS = """import runpy, sys
from runner.bridge import replies
from runner.processes import process
replies.STALL_SECONDS = process.CONGESTED_SECONDS = 1
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")"""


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
    with Runner(under=[sys.executable, "-c", _WITH_SHORT_STALLS], HUB_RUNNER_IDLE_SECONDS="1") as runner:
        yield runner


@pytest.fixture
def hasty_runner(_hasty_runner):
    """Its processes are idle after a second, and either side may stall for only as long."""
    yield _hasty_runner
    assert _hasty_runner.errors == []


@pytest.fixture
def launch(runner):
    """Takes leases, as `lease_of` does, and closes them after the test."""
    with ExitStack() as leases:
        yield lambda *setup, on=runner, **fields: leases.enter_context(lease_of(on, *setup, **fields))
