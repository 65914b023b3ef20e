"""Stores and reads hosted servers' recent stderr, how their processes ended, and the names that they were refused."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from formats.hosted.runner_api import Event
from installations.hosted.output_text import OutputCleaner
from installations.models import Installation, OutputLine
from installations.permits import Permit
from workspaces.models import User
from workspaces.permissions import Action, require

# For each Installation.
MAX_LINES = 200
MAX_REFUSED_NAMES = 20
KEPT_FOR = timedelta(days=7)

Kind = OutputLine.Kind


@dataclass(frozen=True)
class Output:
    # Oldest first.
    lines: list[OutputLine]
    refused: list[OutputLine]


def store_events(permit: Permit, events: Iterable[Event]) -> None:
    """Masks them with the values that their process was given, so a later change of a value uncovers nothing."""
    written: list[tuple[str, str]] = []
    names = []
    for event in events:
        if event.kind == Kind.REFUSED:
            names.append(event.text)
        elif event.kind in (Kind.STDERR, Kind.EXITED):
            written += [(event.kind, line) for line in event.text.split("\n") if line.strip()]
    if not (written or names):
        return
    cleaner = OutputCleaner(permit.masked_values)
    lines = [(kind, cleaner.line(line)) for kind, line in written[-MAX_LINES:]]
    refused = {cleaner.name(name): None for name in list(dict.fromkeys(names))[-MAX_REFUSED_NAMES:]}
    stored = OutputLine.objects.filter(installation=permit.installation_id)
    with transaction.atomic():
        if not Installation.objects.filter(pk=permit.installation_id).exists():
            return
        stored.filter(kind=Kind.REFUSED, text__in=list(refused)).delete()
        new = [*lines, *((Kind.REFUSED, name) for name in refused)]
        OutputLine.objects.bulk_create(
            OutputLine(installation_id=permit.installation_id, kind=kind, text=text) for kind, text in new if text
        )
        _keep_newest(stored.exclude(kind=Kind.REFUSED), MAX_LINES)
        _keep_newest(stored.filter(kind=Kind.REFUSED), MAX_REFUSED_NAMES)


def recent_output(installation: Installation, *, actor: User) -> Output:
    """A server may print what it was asked and what it found, so only those who manage the Installation see it."""
    require(actor, Action.MANAGE_INSTALLATIONS, installation.workspace_id)
    rows = list(installation.output.all())
    refused = {row.text: row for row in rows if row.kind == Kind.REFUSED}
    return Output([row for row in rows if row.kind != Kind.REFUSED], list(refused.values()))


def delete_old_output() -> None:
    OutputLine.objects.filter(at__lt=timezone.now() - KEPT_FOR).delete()
    OutputLine.objects.exclude(installation__in=Installation.objects.all()).delete()


def _keep_newest(rows: QuerySet[OutputLine], count: int) -> None:
    if beyond := list(rows.order_by("-pk").values_list("pk", flat=True)[count : count + 1]):
        rows.filter(pk__lte=beyond[0]).delete()
