import pytest

from tests.gateway.one_url.servers import StatefulServer
from tests.gateway.rules.held import ask_about
from tests.support.rules import annotated_tools


@pytest.fixture
def server(closing):
    server = closing(StatefulServer())
    server.tools = annotated_tools()
    return server


@pytest.fixture
def installation(hub, server):
    ask_about(hub, installation := hub.set_up(server), "push")
    return installation
