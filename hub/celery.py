"""The Celery app, and its worker and schedule."""

from __future__ import annotations

import logging
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from celery import Celery
from celery.beat import EmbeddedService, Scheduler

# Most jobs wait for the network.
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


class _Punctual(Scheduler):
    def adjust(self, n: float, drift: float = 0) -> float:
        """Celery's wakes 10 ms early and then spins, which holds up the calls in this process."""
        return n


@contextmanager
def worker_and_schedule() -> Iterator[None]:
    """Runs both in threads of this process."""
    from core.jobs import working

    worker = app.WorkController(
        pool_cls="threads", concurrency=THREADS, without_heartbeat=True, without_mingle=True, without_gossip=True
    )
    # Celery's default scheduler keeps files in the working directory, which may be read-only.
    schedule: Any = EmbeddedService(app, thread=True, max_interval=1, scheduler_cls=_Punctual)
    with working():
        for name, run in [("worker", worker.start), ("schedule", schedule.run)]:
            threading.Thread(target=_vital, args=[run], name=name, daemon=True).start()
        yield


def _vital(run: Callable[[], None]) -> None:
    """A process that lived on without it would look healthy and do no jobs. This way, it is started again."""
    try:
        run()
    finally:
        logging.getLogger(__name__).critical("The %s has stopped.", threading.current_thread().name, exc_info=True)
        os._exit(1)
