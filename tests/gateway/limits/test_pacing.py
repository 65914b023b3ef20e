"""The order in which sliced work and other calls get the event loop."""

import asyncio
from types import SimpleNamespace

import pytest

from gateway.limits import pacing
from gateway.limits.pacing import Pacer, Turns, long_slice_next
from gateway.proxy.relay import explanation_in
from policy.masking import Mask


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    """Moves only when a test moves it. On the real clock, a pause of a few milliseconds would change the order."""
    clock = SimpleNamespace(now=1.0)
    monkeypatch.setattr(pacing, "perf_counter", lambda: clock.now)
    return clock


def test_long_work_lets_the_loop_run_between_slices_and_never_makes_a_quiet_session_queue(clock):
    happened = []

    def slices(name, count, seconds):
        for _ in range(count):
            happened.append(name)
            clock.now += seconds
            yield None

    async def scenario():
        busy, quiet = Pacer(process := Turns()), Pacer(process)
        floods = asyncio.gather(*(busy.run(slices("busy", 2, 0.01)) for _ in range(5)))
        await asyncio.sleep(0)
        await quiet.run(slices("quiet", 3, 0))
        await floods

    asyncio.run(scenario())

    assert happened == ["busy", *["quiet"] * 3, *["busy"] * 9]


def test_the_loop_runs_between_the_long_slices_of_quiet_sessions():
    happened = []

    def long_slice():
        yield long_slice_next
        happened.append("slice")
        asyncio.get_running_loop().call_soon(happened.append, "others")

    async def scenario():
        process = Turns()
        await asyncio.gather(*(Pacer(process).run(long_slice()) for _ in range(3)))

    asyncio.run(scenario())

    assert happened == ["slice", "others"] * 3


def test_the_loop_runs_between_the_error_bodies_of_one_session(clock):
    happened = []

    class SlowMask(Mask):
        def text(self, text):
            happened.append(text)
            clock.now += 0.01
            asyncio.get_running_loop().call_soon(happened.append, "others")
            return text

    async def scenario():
        pacer = Pacer(Turns())
        await asyncio.gather(*(explanation_in(b"<p>Busy</p>", SlowMask([]), pacer) for _ in range(3)))

    asyncio.run(scenario())

    assert happened == ["Busy", "others"] * 3
