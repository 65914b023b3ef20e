import pytest

from tests.support.team import Team


@pytest.fixture
def team(hub, closing):
    return closing(Team(hub))
