"""The periodic job that deletes old expiries, jobs and browser sign-ins."""

from __future__ import annotations

from datetime import timedelta

from celery import shared_task
from django.core.management import call_command
from django.utils import timezone

from core import jobs
from core.models import Expiry, Job


@shared_task(name="core.sweep")
def sweep() -> None:
    """Release 0.1.0 sent this message every second, so Redis may still hold one."""
    jobs.sweep()


@jobs.job("core.tidy", every=timedelta(hours=1))
def tidy() -> None:
    now = timezone.now()
    Expiry.objects.filter(at__lt=now - timedelta(hours=1)).delete()
    Job.objects.filter(state=Job.State.DONE, due_at__lt=now - timedelta(days=1)).delete()
    Job.objects.filter(state=Job.State.FAILED, due_at__lt=now - timedelta(days=30)).delete()
    call_command("clearsessions")
