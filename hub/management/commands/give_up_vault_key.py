"""`hubctl manage give_up_vault_key` lets the Hub start without a lost vault key."""

from __future__ import annotations

from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand

from changelog.log import THE_COMMAND_LINE
from formats.text import counted
from hub.management.vault_keys import give_up_keys


class Command(BaseCommand):
    help = "Let the Hub start without a vault key that is gone for good. What it sealed must be entered again."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("key_ids", nargs="+", metavar="ID", help="As `hubctl serve` names it when it refuses.")

    def handle(self, *args: Any, key_ids: list[str], **options: Any) -> None:
        secrets = counted(give_up_keys(key_ids, actor=THE_COMMAND_LINE), "secret")
        self.stdout.write(f"The Hub will start, with {secrets} that it can't open.")
