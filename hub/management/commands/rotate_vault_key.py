from __future__ import annotations

from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand

from changelog.log import THE_COMMAND_LINE, record
from core.changes import change
from core.vault import key_rotation
from formats.refusal import Refusal
from formats.text import counted
from hub.database import one_at_a_time
from hub.keys import add_key


class Command(BaseCommand):
    help = (
        "Reseal every secret with the first key of HUB_VAULT_KEYS, or without that setting with a new key that it "
        "adds to the data folder. The Hub may be running."
    )

    def handle(self, *args: Any, **options: Any) -> None:
        if len(set(settings.HUB_VAULT_KEYS)) == 1:
            raise Refusal("HUB_VAULT_KEYS holds one key. Put a new one before it, on every node, and run this again.")
        with one_at_a_time():
            key_rotation.require_keys()
            if not settings.HUB_VAULT_KEYS:
                add_key(settings.HUB_VAULT_KEY_FILE)
            newest = key_rotation.held()[0]
            # Resealing takes many changes, and may be cut short.
            with change():
                record(f"began to reseal every secret with the vault key {newest}", actor=THE_COMMAND_LINE)
            moved = counted(key_rotation.reseal(), "secret")
        with change():
            record(f"resealed {moved} with the vault key {newest}", actor=THE_COMMAND_LINE)
        self.stdout.write(f"Resealed {moved} with the key {newest}.")
        if left := [
            f"{key_id} ({counted(n, 'secret')})" for key_id, n in key_rotation.needed().items() if key_id != newest
        ]:
            raise Refusal(
                f"The key {' and '.join(left)} is still needed, so keep it. "
                "Either a node still seals with it, or those secrets are damaged."
            )
        self.stdout.write(f"Only earlier backups need the other keys in {key_rotation.where_keys_are()} now.")
