"""The limits on processes that are no settings."""

import asyncio
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest

from runner.processes import capacity
from runner.settings import Settings
from tests.runner.servers import begin_call


@pytest.mark.slow
def test_a_session_has_only_so_many_busy_processes_of_one_server(launch):
    lease = launch()

    with ExitStack() as calls:
        for _ in range(capacity.MAX_FOR_A_KEY):
            calls.enter_context(begin_call(lease.client()))
        refused = lease.plain_client().initialize()

    assert (refused.fault, "in 8 MCP sessions at once" in refused.text) == ("too_many", True)


def test_starts_take_turns_and_a_slow_one_gives_up_its_turn_only_once(monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 1)

    async def begun_of_five(limits, at_least):
        begun, finish = [], asyncio.Event()

        async def start():
            async with limits.turn_to_start():
                begun.append(True)
                await finish.wait()

        starts = asyncio.gather(*(start() for _ in range(5)))
        while len(begun) < at_least:  # noqa: ASYNC110
            await asyncio.sleep(0)
        count = len(begun)
        finish.set()
        await starts
        return count

    async def scenario():
        limits = capacity.Capacity(Settings(cache_dir=Path("/nonexistent")))
        monkeypatch.setattr(capacity, "TURN_SECONDS", 0)
        when_slow = await asyncio.wait_for(begun_of_five(limits, 5), 60)
        monkeypatch.setattr(capacity, "TURN_SECONDS", 600)
        return when_slow, await begun_of_five(limits, 1)

    with ThreadPoolExecutor() as pool:
        assert pool.submit(asyncio.run, scenario()).result() == (5, capacity.STARTS_FOR_A_CORE)
