from __future__ import annotations

from django.db import models
from django.utils import timezone


class ChangeCounter(models.Model):
    """One row. Every change locks it, so expiries commit in the order of their numbers."""

    value = models.BigIntegerField(default=0)

    def __str__(self) -> str:
        return str(self.value)


class Expiry(models.Model):
    """Tells each Gateway process to forget what it cached about a subject."""

    number = models.BigIntegerField(primary_key=True)
    subject = models.CharField(max_length=80)
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        verbose_name_plural = "expiries"

    def __str__(self) -> str:
        return self.subject


class Job(models.Model):
    """The stored record of a Celery task, from which it is sent again if the broker loses its message."""

    class State(models.TextChoices):
        WAITING = "waiting"
        RUNNING = "running"
        DONE = "done"
        FAILED = "failed"

    name = models.CharField(max_length=80)
    arguments = models.JSONField(default=dict)
    periodic = models.BooleanField(default=False)
    state = models.CharField(max_length=10, choices=State, default=State.WAITING)
    # While waiting: when it may start. While running: when its lease runs out.
    due_at = models.DateTimeField(default=timezone.now)
    dispatched_at = models.DateTimeField(default=timezone.now)
    attempts = models.PositiveIntegerField(default=0)
    error = models.CharField(max_length=200, blank=True)

    class Meta:
        indexes = [models.Index(fields=["state", "due_at"])]
        constraints = [
            models.UniqueConstraint(fields=["name"], condition=models.Q(periodic=True), name="one_row_per_periodic_job")
        ]

    def __str__(self) -> str:
        return self.name


class VaultKey(models.Model):
    """The id of a key that nodes seal with, never the key itself. A node that lacks the key refuses to start."""

    id = models.CharField(max_length=8, primary_key=True)
    # An operator has said that the key is gone for good.
    is_lost = models.BooleanField(default=False)

    def __str__(self) -> str:
        return self.id
