"""Admin pages for background jobs."""

from __future__ import annotations

from django.contrib import admin

from changelog.job_retries import retry_job
from core.models import Job
from operators.common.actions import action_for_each_row
from operators.common.base import HubAdmin


@admin.register(Job)
class JobAdmin(HubAdmin[Job]):
    list_display = ["name", "state", "periodic", "due_at", "attempts", "error"]
    list_filter = ["state", "periodic", "name"]
    search_fields = ["name", "error"]
    details = ("arguments", "dispatched_at")
    actions = ["run_now"]

    @action_for_each_row("Run now, or try again", "Queued")
    def run_now(self, job: Job, actor: object) -> None:
        retry_job(job, actor=actor)
