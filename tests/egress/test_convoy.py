"""Calls that overlap take their steps together, and those that never do are not held up."""

import asyncio

import uvloop

from egress.convoy import STOPS, Convoy


def steps_of_two_calls(convoy):
    steps = []

    async def call(name):
        steps.append(f"{name} reads")
        await convoy
        steps.append(f"{name} sends")

    async def both():
        await asyncio.gather(call("a"), call("b"))

    uvloop.run(both())
    return ", ".join(steps)


APART, TOGETHER = "a reads, a sends, b reads, b sends", "a reads, b reads, a sends, b sends"


def test_calls_that_never_overlapped_do_not_stop():
    convoy = Convoy()
    for _ in range(3):
        convoy.join()
        convoy.leave()

    assert steps_of_two_calls(convoy) == APART


def test_after_an_overlap_calls_go_together_for_a_while():
    convoy = Convoy()
    convoy.join(), convoy.join(), convoy.leave(), convoy.leave()

    assert [steps_of_two_calls(convoy) for _ in range(STOPS // 2 + 1)] == [TOGETHER] * (STOPS // 2) + [APART]
