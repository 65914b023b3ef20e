"""A hosted server's arguments, variables and hosts as the text of a form, and back. No error quotes that text."""

from __future__ import annotations

import json
import re
import shlex
from collections.abc import Iterable, Mapping

from formats.hosted.hosts import parse_host
from formats.refusal import Refusal
from formats.typed_keys import may_hold_a_key

_MAX_HOSTS_LENGTH = 16 * 1024
_NEEDS_QUOTES = re.compile(r"""^$|[\s'"\\]""")


def args_text(args: Iterable[str]) -> str:
    """Each flag starts a line."""
    words = (("\n" if each.startswith("-") else " ") + _quoted(each) for each in args)
    return "".join(words).lstrip()


def read_args(text: str) -> list[str]:
    try:
        return shlex.split(text.replace("\r\n", "\n").replace("\\\n", " "))
    except ValueError:
        raise Refusal("A quote is never closed, or the text ends with a backslash.", field="args") from None


def env_text(env: Mapping[str, str]) -> str:
    return "\n".join(f"{name}={json.dumps(value) if _is_odd(value) else value}" for name, value in env.items())


def read_env(text: str) -> dict[str, str]:
    env: dict[str, str] = {}
    for number, line in enumerate(text.split("\n"), 1):
        name, equals, value = (part.strip() for part in line.strip().removeprefix("export ").partition("="))
        if name.startswith("#") or not line.strip():
            continue
        if not equals or not re.fullmatch(r"[A-Za-z_]\w*", name):
            raise Refusal(f"Line {number} is not written as NAME=value.", field="env")
        if name in env:
            raise Refusal(f"Line {number} sets a variable again: set each once.", field="env")
        env[name] = _unquoted(value)
    return env


def read_hosts(text: str) -> list[str]:
    """Commas part hosts too, unless they may be in a password."""
    return [word.rstrip(",") for word in text.split()] if "@" in text else text.replace(",", " ").split()


def hosts_to_show(text: str) -> str:
    """Typed hosts, less whatever may be a credential. A whole connection string may stand for its host."""
    return "\n".join(filter(None, map(_host_to_show, read_hosts(text[:_MAX_HOSTS_LENGTH]))))


def _host_to_show(text: str) -> str:
    try:
        return str(parse_host(text))
    except Refusal:
        return "" if "@" in text or may_hold_a_key(text) else text


def _quoted(word: str) -> str:
    """`shlex.quote` would also quote every {key}."""
    return shlex.quote(word) if _NEEDS_QUOTES.search(word) else word


def _is_odd(value: str) -> bool:
    return value != value.strip() or "\n" in value or value.startswith(("'", '"'))


def _unquoted(value: str) -> str:
    """As in a .env file, a value may be in quotes."""
    if len(value) < 2 or value[0] != value[-1] or value[0] not in "'\"":
        return value
    try:
        return str(json.loads(value))
    except ValueError:
        return value[1:-1]
