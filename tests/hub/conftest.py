import pytest

from tests.settings import SERVICES


@pytest.fixture
def postgres(node):
    return SERVICES[0]


@pytest.fixture
def redis(node):
    return SERVICES[1]


@pytest.fixture
def agent(hub, server):
    """Its Installation is ready, and the Gateway has it cached."""
    installation = hub.set_up(server)
    started = hub.start_session()
    started.installation = installation
    assert started.call().error is None
    return started
