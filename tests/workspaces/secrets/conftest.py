from tests.plugins.conftest import offline, team

__all__ = ["offline", "team"]
