"""Asks the person questions, and reads stdin. A secret is never an argument, which `ps` would show."""

from __future__ import annotations

import sys

import typer

from formats.text import quoted_line
from hubctl.errors import Failure

MAX_INPUT_BYTES = 1024 * 1024


def is_interactive() -> bool:
    return sys.stdin.isatty()


def piped_bytes() -> bytes:
    content = sys.stdin.buffer.read(MAX_INPUT_BYTES + 1)
    if len(content) > MAX_INPUT_BYTES:
        raise Failure("Standard input is larger than 1 MiB.")
    return content


def piped_text() -> str:
    try:
        return piped_bytes().decode("utf-8-sig")
    except UnicodeDecodeError:
        raise Failure("Standard input is not UTF-8 text.") from None


def ask_hidden(question: str) -> str:
    return str(typer.prompt(quoted_line(question), "", hide_input=True, show_default=False, err=True))


def read_secret(question: str) -> str:
    return (ask_hidden(question) if is_interactive() else piped_text()).strip()


def confirm(question: str, *, yes: bool) -> None:
    if yes:
        return
    if not is_interactive():
        raise Failure(f"{question} Nothing was changed: pass --yes to agree without a terminal.")
    if not typer.confirm(quoted_line(question, 400), err=True):
        raise Failure("Nothing was changed.")
