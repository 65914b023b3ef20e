"""Stores and reads hosted servers' recent stderr, how their processes ended, and the names that they were refused."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from formats.hosted.hosts import parse_host
from formats.hosted.program import Host
from formats.hosted.runner_api import Event
from formats.refusal import Refusal
from formats.urls.origins import is_loopback
from installations.hosted.launches import hub_addresses
from installations.hosted.output_text import OutputCleaner
from installations.models import Installation, OutputLine
from installations.permits import Permit
from packages.models import Revision
from policy.masking import MASK
from workspaces.models import User
from workspaces.permissions import Action, require

# For each Installation, or each member where keys are personal.
MAX_LINES = 200
MAX_REFUSED_NAMES = 20
KEPT_FOR = timedelta(days=7)

Kind = OutputLine.Kind


@dataclass(frozen=True)
class RefusedName:
    name: str
    at: datetime
    # What to add to the server's hosts. If that would not help, it is empty and `note` says why.
    host: str = ""
    note: str = ""


@dataclass(frozen=True)
class Output:
    # Oldest first.
    lines: list[OutputLine]
    refused: list[RefusedName]


def store_events(permit: Permit, events: Iterable[Event]) -> None:
    """Masks them with the values that their process was given, so a later change of a value uncovers nothing."""
    written: list[tuple[str, str]] = []
    names = []
    for event in events:
        if event.kind == "refused":
            names.append(event.text)
        elif event.kind in ("stderr", "exited"):
            written += [(event.kind, line) for line in event.text.split("\n") if line.strip()]
    if not (written or names):
        return
    cleaner = OutputCleaner(permit.masked_values)
    lines = [(kind, cleaner.line(line)) for kind, line in written[-MAX_LINES:]]
    refused = {cleaner.name(name): None for name in list(dict.fromkeys(names))[-MAX_REFUSED_NAMES:]}
    whose = {"installation_id": permit.installation_id, "member_id": permit.account_member_id}
    stored = OutputLine.objects.filter(**whose)
    with transaction.atomic():
        if not Installation.objects.filter(pk=permit.installation_id).exists():
            return
        stored.filter(kind=Kind.REFUSED, text__in=list(refused)).delete()
        new = [*lines, *((Kind.REFUSED, name) for name in refused)]
        OutputLine.objects.bulk_create(OutputLine(**whose, kind=kind, text=text) for kind, text in new if text)
        _keep_newest(stored.exclude(kind=Kind.REFUSED), MAX_LINES)
        _keep_newest(stored.filter(kind=Kind.REFUSED), MAX_REFUSED_NAMES)


def recent_output(installation: Installation, *, actor: User) -> Output:
    """A server may print what it was asked and what it found, so only those who manage the Installation see it.

    With personal keys, each member sees what their own processes wrote, and nobody sees another's.
    """
    require(actor, right_to_see_output(installation), installation.workspace_id)
    rows = list(installation.output.filter(member=actor if installation.has_personal_keys else None))
    # Two processes may have stored one name at the same moment.
    names = {row.text: row for row in rows if row.kind == Kind.REFUSED}
    refused = (_refused_name(row, installation.server.revision) for row in names.values())
    return Output([row for row in rows if row.kind != Kind.REFUSED], list(filter(None, refused)))


def right_to_see_output(installation: Installation) -> Action:
    return Action.CONNECT_OWN_ACCOUNT if installation.has_personal_keys else Action.MANAGE_INSTALLATIONS


def delete_old_output() -> None:
    OutputLine.objects.filter(at__lt=timezone.now() - KEPT_FOR).delete()
    OutputLine.objects.exclude(installation__in=Installation.objects.all()).delete()


def _refused_name(row: OutputLine, revision: Revision) -> RefusedName | None:
    """None if the server has been given that host since."""
    if MASK.decode() in row.text:
        return RefusedName(row.text, row.at, note="It holds part of a secret.")
    try:
        host = parse_host(row.text)
    except Refusal:
        return RefusedName(row.text, row.at, note="It can't be one of a server's hosts.")
    if _is_the_hubs_own(host):
        return RefusedName(
            row.text, row.at, note="It is the Hub's or the runner's own port, which no server may reach."
        )
    listed = revision.definition.program.hosts if revision.definition.program else ()
    # A name that did not resolve comes without a port.
    if not (host in listed or row.text in (each.name for each in listed)):
        return RefusedName(row.text, row.at, str(host))
    if row.at < revision.made_at:
        return None
    if row.text == str(host):
        note = "It is listed, but the egress check forbids its address: a private one, or the Hub's or runner's own."
    else:
        note = "It is listed now, so a Session that has an older Revision needs restarting."
    return RefusedName(row.text, row.at, note=note)


def _is_the_hubs_own(host: Host) -> bool:
    """By its name alone. The runner, which judges by address, may refuse more."""
    return any(
        own.port == host.port and (own.name == host.name or (is_loopback(own.name) and is_loopback(host.name)))
        for own in hub_addresses()
    )


def _keep_newest(rows: QuerySet[OutputLine], count: int) -> None:
    if beyond := list(rows.order_by("-pk").values_list("pk", flat=True)[count : count + 1]):
        rows.filter(pk__lte=beyond[0]).delete()
