"""`hubctl manage rotate_vault_key` reseals every secret with the newest vault key."""

from __future__ import annotations

from typing import Any

from django.core.management.base import BaseCommand

from changelog.log import THE_COMMAND_LINE
from core.vault import key_rotation
from formats.text import counted
from hub.management.vault_keys import require_only, rotate_key


class Command(BaseCommand):
    help = (
        "Reseal every secret with the first key of HUB_VAULT_KEYS, or without that setting with a new key that it "
        "adds to the data folder. The Hub may be running."
    )

    def handle(self, *args: Any, **options: Any) -> None:
        newest, moved = rotate_key(actor=THE_COMMAND_LINE)
        self.stdout.write(f"Resealed {counted(moved, 'secret')} with the key {newest}.")
        require_only(newest)
        self.stdout.write(f"Only earlier backups need the other keys in {key_rotation.key_source_name()} now.")
