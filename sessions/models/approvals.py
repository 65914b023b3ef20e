from __future__ import annotations

import uuid
from datetime import timedelta

from django.db import models
from django.utils import timezone

from installations.models import Installation
from policy.call_rules.rules import Approvers
from sessions.models.sessions import Session
from workspaces.models import User

# How long a call waits for a decision, and then how long a yes or a no waits for the call.
LAPSES_AFTER = timedelta(minutes=15)


class Approval(models.Model):
    """One call that waits for a person's yes or no. It is for one Session, tool and exact arguments."""

    class State(models.TextChoices):
        WAITING = "waiting"
        APPROVED = "approved"
        DENIED = "denied"
        # Nobody decided in time, or its Session ended first.
        LAPSED = "lapsed"

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    session = models.ForeignKey(Session, models.CASCADE, related_name="approvals")
    installation = models.ForeignKey(Installation, models.SET_NULL, null=True, blank=True, related_name="+")
    # Copied, as they were when the call was made.
    qualifier = models.CharField(max_length=64)
    server = models.CharField(max_length=214)
    # The server's URL, or a hosted server's package, as people are shown it.
    destination = models.TextField()
    tool = models.CharField(max_length=256)
    read_only = models.BooleanField(default=False)
    destructive = models.BooleanField(default=True)
    rule_number = models.PositiveIntegerField()
    approvers = models.CharField(max_length=12, choices=[(each.value, each.value) for each in Approvers])
    # The arguments' canonical JSON. Empty once it has been erased.
    sealed_arguments = models.BinaryField()
    # A keyed hash by which a copy of the call finds this. Null once it is spent, told or lapsed, so that none does.
    call_digest = models.CharField(max_length=64, unique=True, null=True, blank=True, editable=False)

    state = models.CharField(max_length=10, choices=State, default=State.WAITING)
    asked_at = models.DateTimeField(default=timezone.now, db_index=True)
    lapses_at = models.DateTimeField()
    decided_at = models.DateTimeField(null=True, blank=True)
    decided_by = models.ForeignKey(User, models.SET_NULL, null=True, blank=True, related_name="+")
    # Copied, to outlive the account.
    decider = models.CharField(max_length=150, blank=True)
    reason = models.TextField(blank=True)
    # Whether the yes also stands for this tool for the rest of the Session.
    for_session = models.BooleanField(default=False)
    # When a call took the yes.
    spent_at = models.DateTimeField(null=True, blank=True)
    # That of the call which took the yes, as in its call record. Empty until that is written.
    outcome = models.CharField(max_length=20, blank=True)

    class Meta:
        ordering = ["-asked_at"]
        indexes = [models.Index(fields=["lapses_at"], condition=models.Q(state="waiting"), name="waiting_approvals")]

    def __str__(self) -> str:
        return f"{self.qualifier} {self.tool}"

    @property
    def sealing_place(self) -> tuple[str, ...]:
        return "approval", str(self.pk), str(self.session_id), self.qualifier, self.tool
