from __future__ import annotations

from django.contrib import admin

from core import jobs
from core.admin.actions import for_each
from core.admin.base import HubAdmin
from core.models import Job
from core.refusal import Conflict


@admin.register(Job)
class JobAdmin(HubAdmin[Job]):
    list_display = ["name", "state", "periodic", "due_at", "attempts", "error"]
    list_filter = ["state", "periodic", "name"]
    search_fields = ["name", "error"]
    details = ("arguments", "dispatched_at")
    actions = ["run_now"]

    @for_each("Run now, or try again", "Queued")
    def run_now(self, job: Job, actor: object) -> None:
        if not jobs.retry(Job.objects.filter(pk=job.pk)):
            raise Conflict("It is running.")
