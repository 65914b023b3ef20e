"""Jobs are run here by calling their Celery tasks. Each row's time of dispatch keeps the Hub's own worker off it."""

import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from functools import partial

import pytest
from celery import current_app
from django.db import connection
from django.utils import timezone

from core import jobs
from core.changes import change
from core.jobs import queue
from core.models import Job
from tests.support.loopback import eventually

pytestmark = pytest.mark.both_databases


class Work:
    def __init__(self):
        self.runs, self.action = 0, lambda: None
        self.row = Job.objects.create(name="tests.work", dispatched_at=timezone.now() + queue.CLOCK_TOLERANCE)
        _current[:] = [self]

    def deliver(self):
        self.set(dispatched_at=timezone.now() + queue.CLOCK_TOLERANCE)
        current_app.tasks["tests.work"].run(self.row.pk)
        return Job.objects.get(pk=self.row.pk)

    def deliver_elsewhere(self):
        try:
            return self.deliver()
        finally:
            connection.close()

    def set(self, **fields):
        Job.objects.filter(pk=self.row.pk).update(**fields)


_current = []


@jobs.job("tests.work")
def _work():
    _current[0].runs += 1
    _current[0].action()


@pytest.fixture
def work(hub):
    return Work()


def test_a_message_that_comes_twice_runs_its_job_once(work):
    may_finish = threading.Event()
    work.action = lambda: may_finish.wait(30)

    with ThreadPoolExecutor() as threads:
        first = threads.submit(work.deliver_elsewhere)
        eventually(lambda: work.runs)
        assert work.deliver().state == "running"
        may_finish.set()

    assert first.result().state == work.deliver().state == "done"
    assert work.runs == 1


def test_a_failing_job_waits_longer_each_time_then_fails_and_keeps_no_message(work):
    work.action = lambda: int("a-secret")
    waits = []

    while (row := work.deliver()).state == "waiting":
        assert work.deliver().attempts == row.attempts
        waits.append(row.due_at - timezone.now())
        work.set(due_at=timezone.now())

    assert waits == sorted(waits) and len(waits) == queue.MAX_ATTEMPTS - 1
    assert (row.state, row.error, work.runs) == ("failed", "ValueError", queue.MAX_ATTEMPTS)
    work.action = lambda: None
    assert jobs.retry(Job.objects.filter(pk=row.pk)) == 1
    assert work.deliver().state == "done"


def test_a_job_whose_lease_ran_out_is_taken_over_unless_it_keeps_killing_workers(work):
    work.set(state="running", attempts=1, due_at=timezone.now())
    assert work.deliver().state == "done"

    work.set(state="running", attempts=queue.MAX_ATTEMPTS, due_at=timezone.now())
    assert work.deliver().error == "Its worker died each time."
    assert work.runs == 1


def test_a_worker_that_lost_its_lease_leaves_the_row_to_the_one_that_has_it(work):
    work.action = lambda: work.set(attempts=2)

    assert work.deliver().state == "running"


def test_a_long_job_keeps_its_lease(work, monkeypatch):
    monkeypatch.setattr(queue, "LEASE", timedelta(seconds=0.15))

    def wait_for_a_renewal():
        first = Job.objects.get(pk=work.row.pk).due_at
        eventually(lambda: Job.objects.get(pk=work.row.pk).due_at > first)

    work.action = wait_for_a_renewal

    assert work.deliver().state == "done"


def test_a_job_commits_with_its_change_and_another_process_runs_it(hub):
    def enqueue_and_fail():
        with change():
            jobs.enqueue("core.tidy")
            raise KeyError

    with pytest.raises(KeyError):
        enqueue_and_fail()
    jobs.enqueue("core.tidy", delay=timedelta(hours=1))
    jobs.enqueue("core.tidy")

    enqueued = Job.objects.filter(name="core.tidy", periodic=False).order_by("pk").values_list("state", flat=True)
    eventually(lambda: list(enqueued.all()) == ["waiting", "done"])


def test_rows_from_before_the_clock_stepped_back_wait_only_as_long_as_they_were_meant_to(hub):
    then, wait = timezone.now() + timedelta(hours=2), timedelta(minutes=10)
    written_then = partial(Job.objects.create, name="core.tidy", dispatched_at=then)
    at_once = [written_then(due_at=then).pk, written_then(due_at=then, state="running", attempts=1).pk]
    delayed = written_then(due_at=then + wait)
    leased = Job.objects.create(name="core.tidy", state="running", attempts=1, due_at=then + queue.LEASE)
    Job.objects.filter(periodic=True).update(due_at=then)

    eventually(lambda: not Job.objects.filter(pk__in=at_once).exclude(state="done").exists())

    due = dict(Job.objects.values_list("pk", "due_at"))
    assert timezone.now() + wait / 2 < due[delayed.pk] < timezone.now() + wait
    assert due[leased.pk] < timezone.now() + queue.LEASE
    assert Job.objects.get(name="installations.check_due").due_at < timezone.now() + timedelta(minutes=5)


def test_a_job_that_no_broker_can_carry_is_left_to_the_very_next_sweep(hub, settings):
    settings.REDIS_URL = ""

    with change():
        jobs.enqueue("core.tidy")
        row = Job.objects.get(name="core.tidy", periodic=False)

    assert row.dispatched_at <= timezone.now() - queue.REDISPATCH_AFTER
