"""`hubctl manage restore` fills an unused database from a backup."""

from __future__ import annotations

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand

from changelog.log import THE_COMMAND_LINE
from formats.text import counted
from hub.backups.restoring import restore


class Command(BaseCommand):
    help = "Fill an unused database, SQLite or PostgreSQL, from a backup of either."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)
        parser.add_argument("--without-keys", action="store_true", help="Even though its secrets won't open.")

    def handle(self, *args: Any, file: Path, without_keys: bool, **options: Any) -> None:
        header, rows = restore(file, without_keys=without_keys, actor=THE_COMMAND_LINE)
        self.stdout.write(f"Restored {counted(rows, 'row')}, as they were at {header.made_at:%Y-%m-%d %H:%M} UTC.")
