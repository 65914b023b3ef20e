import pytest


@pytest.fixture
def installation(hub, server):
    return hub.set_up(server)


@pytest.fixture
def agent(hub, installation):
    return hub.start_session()
