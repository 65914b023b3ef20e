from __future__ import annotations

from django.contrib import admin
from django.utils.module_loading import import_string

from core import jobs
from core.admin.actions import for_each
from core.admin.base import HubAdmin
from core.changes import change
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
    @change()
    def run_now(self, job: Job, actor: object) -> None:
        if not jobs.retry(Job.objects.filter(pk=job.pk)):
            raise Conflict("It is running.")
        arguments = "".join(f", {name} {value}" for name, value in job.arguments.items() if value is not None)
        verb = "retried" if job.error else "queued"
        # By name, because imports point down and the change log is above this package.
        record = import_string("changelog.log.record")
        record(f"{verb} the job {job.name} (number {job.pk}{arguments}), which was {job.state}", actor=actor)
