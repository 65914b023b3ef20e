"""The Celery app, and its worker and schedule."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from celery import Celery
from celery.beat import EmbeddedService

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


@contextmanager
def worker_and_schedule() -> Iterator[None]:
    """Runs both in threads of this process. Jobs cut off at the end are finished by the next worker."""
    from core.jobs import schedule_periodic_jobs

    worker = app.WorkController(
        pool_cls="threads", concurrency=THREADS, without_heartbeat=True, without_mingle=True, without_gossip=True
    )
    schedule_periodic_jobs()
    schedule: Any = EmbeddedService(app, thread=True, max_interval=1)
    threading.Thread(target=worker.start, name="worker", daemon=True).start()
    schedule.start()
    try:
        yield
    finally:
        schedule.service.stop()
