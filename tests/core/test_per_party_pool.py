import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from core.jobs.per_party_pool import THREADS_TO_A_LANE, Lanes


def test_work_for_a_full_lane_waits_without_a_thread_and_is_done_once():
    lanes, done, may_finish = Lanes(), [], threading.Event()
    all_stuck = threading.Barrier(THREADS_TO_A_LANE + 1)

    def be_stuck():
        all_stuck.wait(20)
        may_finish.wait(20)

    with ThreadPoolExecutor(THREADS_TO_A_LANE) as threads:
        for key in range(THREADS_TO_A_LANE):
            threads.submit(lanes.run, "slow", key, be_stuck)
        all_stuck.wait(20)
        for lane, key in [("slow", "a"), ("slow", "b"), ("slow", "a"), ("other", "c")]:
            lanes.run(lane, key, partial(done.append, key))
        assert done == ["c"]
        may_finish.set()

    assert sorted(done) == ["a", "b", "c"]


def test_work_that_fails_gives_its_place_back():
    lanes = Lanes()

    for key in range(THREADS_TO_A_LANE + 1):
        with pytest.raises(ZeroDivisionError):
            lanes.run("lane", key, lambda: 1 / 0)
