import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from core.jobs.per_party_pool import THREADS_PER_PARTY, PerPartyPool


def test_work_for_a_full_lane_waits_without_a_thread_and_is_done_once():
    pool, done, may_finish = PerPartyPool(), [], threading.Event()
    all_stuck = threading.Barrier(THREADS_PER_PARTY + 1)

    def be_stuck():
        all_stuck.wait(20)
        may_finish.wait(20)

    with ThreadPoolExecutor(THREADS_PER_PARTY) as threads:
        for key in range(THREADS_PER_PARTY):
            threads.submit(pool.run, "slow", key, be_stuck)
        all_stuck.wait(20)
        for party, key in [("slow", "a"), ("slow", "b"), ("slow", "a"), ("other", "c")]:
            pool.run(party, key, partial(done.append, key))
        assert done == ["c"]
        may_finish.set()

    assert sorted(done) == ["a", "b", "c"]


def test_work_that_fails_gives_its_place_back():
    pool = PerPartyPool()

    for key in range(THREADS_PER_PARTY + 1):
        with pytest.raises(ZeroDivisionError):
            pool.run("lane", key, lambda: 1 / 0)
