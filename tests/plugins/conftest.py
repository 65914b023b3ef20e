import pytest

from tests.plugins.offline import offline_team
from tests.support.team import Team


@pytest.fixture
def team(hub, closing):
    return closing(Team(hub))


@pytest.fixture
def offline(hub):
    with offline_team(hub.user) as team:
        yield team
