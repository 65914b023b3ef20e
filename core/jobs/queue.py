"""Celery tasks that survive a lost message or a killed worker. A job may run twice, so it must be safe to."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import datetime, timedelta
from functools import partial
from typing import TypeVar

from celery import current_app, shared_task
from django.conf import settings
from django.db import Error as DatabaseError
from django.db import connection, transaction
from django.db.models import F, QuerySet, Value
from django.utils import timezone
from django.utils.module_loading import autodiscover_modules

from core import open_files
from core.jobs.per_party_pool import PerPartyPool
from core.models import Job

logger = logging.getLogger(__name__)

LEASE = timedelta(seconds=15)
# A message that no worker took in this time is taken for lost.
REDISPATCH_AFTER = timedelta(seconds=5)
MAX_ATTEMPTS = 4
SWEEP_EVERY_SECONDS = 1
SWEEP_BATCH = 200
# Nodes' clocks may differ by this much. A time that is further ahead was written before the clock stepped back.
CLOCK_TOLERANCE = timedelta(seconds=10)
# When a worker stops, jobs that are under way get this long to finish.
GRACE_SECONDS = 5

_UNFINISHED = (Job.State.WAITING, Job.State.RUNNING)
_Arguments = Mapping[str, str | int | None]
_Work = TypeVar("_Work", bound=Callable[..., None])
_work_by_name: dict[str, Callable[..., None]] = {}
_intervals: dict[str, timedelta] = {}


class _ThisProcess:
    has_worker = False
    is_stopping = False
    # An event for each job that is under way, set when the job ends.
    running: set[threading.Event] = set()
    broker_failed_at = float("-inf")
    # Messages are sent from this thread, so that no request waits for the broker.
    sender = ThreadPoolExecutor(1, "dispatch")
    outside_pool = PerPartyPool()
    # Leases are renewed one at a time, so that all of them take one database connection.
    renewing = threading.Lock()


def job(
    name: str, *, every: timedelta | None = None, waits_for: Callable[..., Hashable] | None = None
) -> Callable[[_Work], _Work]:
    """Registers a function as the Celery task `name`. With `every`, one worker of the Hub runs it that often.

    A job that dials out needs `waits_for`, which names the outside party from the job's arguments. Such jobs run on
    threads of their own, of which each party gets only a few.
    """

    def register(work: _Work) -> _Work:
        def run(job_id: int) -> None:
            if not _ThisProcess.is_stopping:
                with _counted_as_running(), _surviving_the_database():
                    _run(job_id, work)

        def run_on_own_thread(job_id: int) -> None:
            try:
                run(job_id)
            finally:
                connection.close()

        def task(job_id: int) -> None:
            if waits_for is None:
                return run(job_id)
            with _surviving_the_database():
                if row := _due().filter(pk=job_id).first():
                    party = waits_for(**row.arguments)
                    _ThisProcess.outside_pool.submit(party, job_id, partial(run_on_own_thread, job_id))
            return None

        shared_task(name=name)(task)
        _work_by_name[name] = work
        if every:
            _intervals[name] = every
        return work

    return register


def enqueue(name: str, *, delay: timedelta | None = None, **arguments: str | int | None) -> None:
    """Runs the job once the current transaction commits. Arguments are stored in clear: pass ids, never secrets."""
    enqueue_each(name, [arguments], delay=delay)


def enqueue_each(name: str, arguments: Iterable[_Arguments], *, delay: timedelta | None = None) -> None:
    """Like `enqueue`, for many jobs of one name in one query."""
    # The memory broker reaches no other process, so without a worker here the jobs are left to the next sweep.
    is_sent_now = not delay and (bool(settings.REDIS_URL) or _ThisProcess.has_worker)
    now = timezone.now()
    times = {"due_at": now + (delay or timedelta()), "dispatched_at": now if is_sent_now else now - REDISPATCH_AFTER}
    rows = Job.objects.bulk_create(Job(name=name, arguments=each, **times) for each in arguments)
    if is_sent_now and rows:
        transaction.on_commit(lambda: _ThisProcess.sender.submit(_dispatch, rows))


def run_here(name: str, **arguments: str | int | None) -> None:
    """Does a job's work now, in the caller's transaction, for a change that must not overtake that job."""
    if name not in _work_by_name:
        # Celery loads these modules only in a process that has a worker.
        autodiscover_modules("tasks")
    _work_by_name[name](**arguments)


@contextmanager
def working() -> Iterator[None]:
    """Lasts for as long as this process has a worker. Jobs cut off at the end are finished by the next worker."""
    _add_periodic_rows()
    connection.close()
    _ThisProcess.has_worker = True
    try:
        yield
    finally:
        _ThisProcess.is_stopping = True
        give_up = time.monotonic() + GRACE_SECONDS
        for finished in list(_ThisProcess.running):
            finished.wait(max(0, give_up - time.monotonic()))


def sweep_for_ever() -> None:
    """The Hub's schedule. Celery's own follows the wall clock, so it would stop for as long as that stepped back."""
    while True:
        time.sleep(SWEEP_EVERY_SECONDS)
        try:
            sweep()
        except Exception:
            logger.exception("The sweep for due jobs failed.")
        connection.close_if_unusable_or_obsolete()


def sweep() -> None:
    """Dispatches what is due: periodic and delayed jobs, retries, lost messages and leases that ran out."""
    with _surviving_the_database():
        now = timezone.now()
        _follow_clock_back(now)
        due = list(_due().filter(dispatched_at__lte=now - REDISPATCH_AFTER).order_by("dispatched_at")[:SWEEP_BATCH])
        if due:
            Job.objects.filter(pk__in=[row.pk for row in due]).update(dispatched_at=now)
            _dispatch(due)


def retry(jobs: QuerySet[Job]) -> int:
    """Has the jobs that are not running start again at once. Returns how many there were."""
    return jobs.exclude(state=Job.State.RUNNING).update(state=Job.State.WAITING, attempts=0, due_at=timezone.now())


def _add_periodic_rows() -> None:
    rows = [Job(name=name, periodic=True, due_at=timezone.now() + every) for name, every in _intervals.items()]
    Job.objects.bulk_create(rows, ignore_conflicts=True)


def _follow_clock_back(now: datetime) -> None:
    """Moves rows that were written before the clock stepped back, so that none waits longer than was meant."""
    unfinished, latest = Job.objects.filter(state__in=_UNFINISHED), now + CLOCK_TOLERANCE
    # Each is read first, because on SQLite even an update of no rows takes the write lock.
    if (written_later := unfinished.filter(dispatched_at__gt=latest)).exists():
        written_later.update(due_at=Value(now) + (F("due_at") - F("dispatched_at")), dispatched_at=now)
    if (leased_for_longer := unfinished.filter(state=Job.State.RUNNING, due_at__gt=latest + LEASE)).exists():
        leased_for_longer.update(due_at=now + LEASE)
    for name, due_at in unfinished.filter(periodic=True, state=Job.State.WAITING).values_list("name", "due_at"):
        if name in _intervals and due_at > latest + _intervals[name]:
            unfinished.filter(periodic=True, name=name, due_at=due_at).update(due_at=now + _intervals[name])


@contextmanager
def _surviving_the_database() -> Iterator[None]:
    """Logs a database error and goes on. The rows stay as they were, so a later sweep takes them up."""
    try:
        yield
    except DatabaseError as error:
        cause = open_files.OUT_OF_FILES if open_files.caused(error) else error
        logger.warning("The worker could not use the database: %s", cause)


def _due() -> QuerySet[Job]:
    return Job.objects.filter(state__in=_UNFINISHED, due_at__lte=timezone.now())


def _dispatch(rows: Iterable[Job]) -> None:
    for row in rows:
        if time.monotonic() - _ThisProcess.broker_failed_at < REDISPATCH_AFTER.total_seconds():
            return
        try:
            current_app.send_task(row.name, args=[row.pk], retry=False)
        except Exception:
            _ThisProcess.broker_failed_at = time.monotonic()
            logger.warning("The broker did not take job %s; it will be sent again.", row.name)


def _run(job_id: int, work: Callable[..., None]) -> None:
    leased = {"state": Job.State.RUNNING, "due_at": timezone.now() + LEASE, "attempts": F("attempts") + 1}
    if not _due().filter(pk=job_id).update(**leased) or not (row := Job.objects.filter(pk=job_id).first()):
        return
    error = ""
    try:
        if row.attempts > MAX_ATTEMPTS:
            error = "Its worker died each time."
        else:
            with _lease_renewed(job_id):
                work(**row.arguments)
    except Exception as exception:
        logger.exception("Job %s failed.", row.name, extra={"fields": {"job_id": job_id}})
        # The failure may have been the connection's.
        connection.close_if_unusable_or_obsolete()
        error = type(exception).__name__
    _store_outcome(row, error)


def _store_outcome(row: Job, error: str) -> None:
    # If our lease ran out and another worker took the job, the row is theirs.
    now, ours = timezone.now(), Job.objects.filter(pk=row.pk, state=Job.State.RUNNING, attempts=row.attempts)
    if row.periodic:
        ours.update(state=Job.State.WAITING, due_at=now + _intervals[row.name], attempts=0, error=error)
    elif error and row.attempts < MAX_ATTEMPTS:
        ours.update(state=Job.State.WAITING, due_at=now + timedelta(seconds=4**row.attempts), error=error)
    else:
        ours.update(state=Job.State.FAILED if error else Job.State.DONE, due_at=now, error=error)


@contextmanager
def _counted_as_running() -> Iterator[None]:
    _ThisProcess.running.add(finished := threading.Event())
    try:
        yield
    finally:
        _ThisProcess.running.remove(finished)
        finished.set()


@contextmanager
def _lease_renewed(job_id: int) -> Iterator[None]:
    finished = threading.Event()

    def renew() -> None:
        while not finished.wait(LEASE.total_seconds() / 3):
            with _ThisProcess.renewing:
                try:
                    Job.objects.filter(pk=job_id, state=Job.State.RUNNING).update(due_at=timezone.now() + LEASE)
                except DatabaseError:
                    logger.warning("The lease of job %s could not be renewed.", job_id)
                finally:
                    connection.close()

    threading.Thread(target=renew, daemon=True).start()
    try:
        yield
    finally:
        finished.set()
