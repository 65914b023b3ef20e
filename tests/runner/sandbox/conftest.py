import asyncio

import pytest


@pytest.fixture(autouse=True)
def no_error_in_the_background(monkeypatch):
    """asyncio only logs an exception in a task that nobody awaits."""
    errors = []
    monkeypatch.setattr(asyncio.BaseEventLoop, "default_exception_handler", lambda _, context: errors.append(context))
    yield
    assert errors == []
