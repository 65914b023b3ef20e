import pytest

from tests.support.git_host import GitHost


@pytest.fixture
def git_host(closing):
    return closing(GitHost())
