"""Which values and accounts a new definition of an MCP server would destroy, for each of its Installations."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import asdict, dataclass

from core.confirmations import fingerprint_of
from formats.manifests.definition import Definition
from formats.text import counted
from installations.models import Connection, Installation, OAuthClient, Value
from installations.scoping.visibility import installations
from installations.upgrades.resealing import kept_slots
from packages.differences import keeps_accounts
from packages.models import Server


@dataclass(frozen=True)
class Clearing:
    installation: Installation
    # For people: the titles of header secrets, and OAuth accounts.
    titles: list[str]
    # For fingerprints: these tell a value or an account from one that has replaced it under the same title.
    identities: list[str]


def clearings(server: Server, new: Definition | None) -> list[Clearing]:
    """`new` is None if the server is removed."""
    old = server.definition
    destroyed: dict[int, list[tuple[str, str]]] = defaultdict(list)
    kept = kept_slots(old, new) if new else set()
    for slot, secret in old.slots.items():
        if slot not in kept:
            values = Value.objects.filter(installation__server=server, **asdict(slot))
            personal = defaultdict(list)
            for pk, member_id, set_at in values.order_by("pk").values_list("installation", "member", "set_at"):
                if member_id is None:
                    destroyed[pk].append((secret.title, f"{secret.key} {set_at}"))
                else:
                    personal[pk].append((member_id, set_at))
            for pk, entered in personal.items():
                title = f"{secret.title} of {counted(len(entered), 'member')}"
                destroyed[pk].append((title, f"{secret.key} {fingerprint_of(entered)}"))
    if not (new and keeps_accounts(old, new)):
        accounts = Connection.objects.filter(installation__server=server)
        rows = accounts.values_list("installation", "pk", "member__username")
        for pk, account_id, owner in sorted(rows, key=lambda row: row[2] or ""):
            destroyed[pk].append((f"OAuth account of {owner}" if owner else "OAuth account", f"account {account_id}"))
        for pk, client_id in OAuthClient.objects.filter(installation__server=server).values_list("installation", "pk"):
            destroyed[pk].append(("OAuth client", f"client {client_id}"))
    return [
        Clearing(each, [title for title, _ in found], sorted(identity for _, identity in found))
        for each in (installations().filter(server=server) if destroyed else ())
        if (found := destroyed.get(each.pk))
    ]
