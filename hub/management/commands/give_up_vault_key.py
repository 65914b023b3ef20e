from __future__ import annotations

from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand

from changelog.log import THE_COMMAND_LINE, record
from core.changes import change
from core.vault import key_rotation
from formats.refusal import Refusal
from formats.text import counted


class Command(BaseCommand):
    help = "Let the Hub start without a vault key that is gone for good. What it sealed must be entered again."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("key_ids", nargs="+", metavar="ID", help="As `hubctl serve` names it when it refuses.")

    def handle(self, *args: Any, key_ids: list[str], **options: Any) -> None:
        with change():
            missing = key_rotation.missing()
            if set(key_ids) - missing.keys():
                raise Refusal(f"Name only keys that are missing. Those are: {', '.join(missing) or 'none'}.")
            for key_id in key_ids:
                key_rotation.give_up(key_id)
                lost = counted(missing[key_id], "secret")
                record(f"gave up the vault key {key_id}, which sealed {lost}", actor=THE_COMMAND_LINE)
        secrets = counted(sum(missing[key_id] for key_id in set(key_ids)), "secret")
        self.stdout.write(f"The Hub will start, with {secrets} that it can't open.")
