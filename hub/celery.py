"""The Celery app, and its worker and schedule."""

from __future__ import annotations

import logging
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from celery import Celery

# Jobs that wait for an outside party have threads of their own, in core.jobs.per_party_pool.
THREADS = 16

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "hub.settings")
_import_path = list(sys.path)
app = Celery("hub")
# Celery adds the working directory, where a stray sessions.py would hide our package.
sys.path[:] = _import_path
app.config_from_object("django.conf:settings", namespace="CELERY")
app.autodiscover_tasks()
# Otherwise each new thread gets a blank app that dials AMQP.
app.set_default()


@contextmanager
def worker_and_schedule() -> Iterator[None]:
    """Runs a Celery worker and the schedule in threads of this process."""
    from core.jobs import sweep_for_ever, working

    worker = app.WorkController(
        pool_cls="threads", concurrency=THREADS, without_heartbeat=True, without_mingle=True, without_gossip=True
    )
    with working():
        for name, run in [("worker", worker.start), ("schedule", sweep_for_ever)]:
            threading.Thread(target=_run_or_exit, args=[run], name=name, daemon=True).start()
        yield


def _run_or_exit(run: Callable[[], None]) -> None:
    """Ends the process when `run` ends. Otherwise it would look healthy, do no jobs, and never be started again."""
    try:
        run()
    finally:
        logging.getLogger(__name__).critical("The %s has stopped.", threading.current_thread().name, exc_info=True)
        os._exit(1)
