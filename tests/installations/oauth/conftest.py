import pytest


@pytest.fixture
def server(oauth_server):
    return oauth_server


@pytest.fixture
def issuer(server):
    return server.issuer


@pytest.fixture
def installation(hub, server):
    """Approved and released, but with no account yet."""
    return hub.set_up_oauth(server)


@pytest.fixture
def agent(hub, installation):
    """Its Installation has a shared account."""
    hub.connect(installation)
    hub.wait_until(installation)
    return hub.start_session()
