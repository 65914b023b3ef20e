"""What an Installation's hosted server has lately written, and the names that it was refused."""

from __future__ import annotations

from django.db import models
from django.utils import timezone

from installations.models.installations import Installation
from workspaces.models import User


class OutputLine(models.Model):
    class Kind(models.TextChoices):
        STDERR = "stderr", "A line of stderr"
        EXITED = "exited", "How a process ended"
        REFUSED = "refused", "A name that was refused"

    # Lines are written without the global lock. With a constraint, one that arrives late could fail a deletion.
    installation = models.ForeignKey(Installation, models.CASCADE, related_name="output", db_constraint=False)
    # The member whose personal keys the process had. Nobody else sees the line.
    member = models.ForeignKey(User, models.CASCADE, null=True, blank=True, related_name="+", db_constraint=False)
    kind = models.CharField(max_length=10, choices=Kind)
    # Masked, and without control characters.
    text = models.TextField()
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.text
