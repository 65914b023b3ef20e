"""Jobs in admin. This is not in `core`, which is below the change log and so could not log a retry."""

from __future__ import annotations

from django.contrib import admin

from changelog.log import record
from core import jobs
from core.changes import change
from core.models import Job
from formats.refusal import Conflict
from operators.common.actions import for_each
from operators.common.base import HubAdmin


@admin.register(Job)
class JobAdmin(HubAdmin[Job]):
    list_display = ["name", "state", "periodic", "due_at", "attempts", "error"]
    list_filter = ["state", "periodic", "name"]
    search_fields = ["name", "error"]
    details = ("arguments", "dispatched_at")
    actions = ["run_now"]

    @for_each("Run now, or try again", "Queued")
    @change()
    def run_now(self, job: Job, actor: object) -> None:
        if not jobs.retry(Job.objects.filter(pk=job.pk)):
            raise Conflict("It is running.")
        arguments = "".join(f", {name} {value}" for name, value in job.arguments.items() if value is not None)
        verb = "retried" if job.error else "queued"
        record(f"{verb} the job {job.name} (number {job.pk}{arguments}), which was {job.state}", actor=actor)
