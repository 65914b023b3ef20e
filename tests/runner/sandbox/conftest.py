import asyncio

import pytest
import uvloop


@pytest.fixture(autouse=True)
def the_runners_event_loop(monkeypatch):
    """uvloop's streams differ from asyncio's once closed. Both only log an exception in a task that nobody awaits."""
    errors = []

    def new_loop():
        loop = uvloop.new_event_loop()
        loop.set_exception_handler(lambda _, context: errors.append(context))
        return loop

    monkeypatch.setattr(asyncio.events, "new_event_loop", new_loop)
    yield
    assert errors == []
