"""Jobs that wait for parties that hang leave threads for the jobs of other parties."""

import threading
from collections import Counter
from functools import partial

import pytest

from core.jobs.per_party_pool import MAX_THREADS, SHARED_THREADS, THREADS_PER_PARTY, PerPartyPool
from tests.support.loopback import eventually


class Parties:
    def __init__(self):
        self.pool, self.begun, self.may_finish = PerPartyPool(), [], threading.Event()

    def hang(self, party, keys):
        for key in keys:
            self.pool.submit(party, key, partial(self._wait, party))

    def _wait(self, party):
        self.begun.append(party)
        self.may_finish.wait(60)


@pytest.fixture
def parties():
    yield (made := Parties())
    made.may_finish.set()


def test_a_party_gets_a_few_threads_and_work_that_waits_twice_is_done_once(parties):
    parties.hang("slow", [*range(THREADS_PER_PARTY), "a", "b", "a"])
    parties.hang("other", ["c"])

    eventually(lambda: Counter(parties.begun) == {"slow": THREADS_PER_PARTY, "other": 1})
    parties.may_finish.set()
    eventually(lambda: not parties.pool._running)
    assert parties.begun.count("slow") == THREADS_PER_PARTY + 2


def test_many_parties_that_hang_leave_a_thread_for_the_next(parties):
    for party in range(SHARED_THREADS):
        parties.hang(party, range(MAX_THREADS))
    parties.hang("healthy", [1])

    eventually(lambda: "healthy" in parties.begun)
    for party in range(100, 200):
        parties.hang(party, [1])
    assert parties.pool._running.total() == MAX_THREADS


def test_work_that_fails_gives_its_thread_back(parties):
    for key in range(THREADS_PER_PARTY):
        parties.pool.submit("party", key, lambda: 1 / 0)
    parties.hang("party", ["last"])

    eventually(lambda: parties.begun)
