"""`hubctl manage backup` writes a backup file."""

from __future__ import annotations

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand

from core.vault.key_rotation import key_source_name
from formats.refusal import Refusal
from formats.text import counted
from hub.backups.making import back_up


class Command(BaseCommand):
    help = "Write the whole Hub, as it is at one moment, to a new file. The Hub may be running."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)

    def handle(self, *args: Any, file: Path, **options: Any) -> None:
        try:
            header, rows = back_up(file)
        except OSError as error:
            raise Refusal(f"{file} was not written: {error.strerror}.") from None
        self.stdout.write(f"Wrote {counted(rows, 'row')} to {file}.")
        if keys := " and ".join(header.vault_keys):
            self.stdout.write(f"It needs the vault key {keys}, which is not in it: keep a copy of {key_source_name()}.")
