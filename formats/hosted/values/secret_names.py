"""Makes a secret's key and title from the variable, flag or placeholder that stood for it."""

from __future__ import annotations

import re
from collections.abc import Container

from formats.hosted.values.value_kinds import is_a_connection_string, variable_in
from formats.manifests.rules import MAX_NAME_LENGTH
from formats.snippets.names import spelled
from formats.urls.embedded_keys import has_a_random_key

_WORD = re.compile(r"[A-Z][A-Z0-9]*(?![a-z])|[A-Za-z][a-z0-9]*")
_IN_CAPITALS = re.compile(r"api|url|uri|id|db|dsn|mcp|pat|jwt|ssh|ssl|tls|sql|http|json|sid|gcp|ai")
_PLAIN_PLACEHOLDER = re.compile(r"\{([A-Za-z]\w{0,40})\}|<(?:your[-_ ])?([a-z]+(?:[-_ ][a-z]+){0,4})>", re.IGNORECASE)
_MEMBER = re.compile(r'"([A-Za-z][A-Za-z_-]{1,30})"\s*:')


def name_of_value(name: str, value: str) -> str:
    """A value without a telling name is named by its kind, or by its placeholder's words."""
    if is_a_connection_string(value) and (name in ("", "--url", "--uri") or re.fullmatch("-.", name)):
        return "connection_string"
    if len(name.lstrip("-")) > 1:
        return name
    found = _PLAIN_PLACEHOLDER.fullmatch(value)
    words = variable_in(value) or (found and (found[1] or found[2])) or ""
    # People also write a real key between the angle brackets.
    is_plain = words and (not value.startswith("<") or re.search("(?i)key|token|url|id|name|pass|secret", words))
    return words if is_plain and not has_a_random_key(words) else "url" if "://" in value else "value"


def key_for(name: str, taken: Container[str]) -> str:
    base = "_".join(_words(name))[:60]
    numbered = (f"{base}_{number}" for number in range(2, 1000))
    return base if base not in taken else next((key for key in numbered if key not in taken), base)


def title_for(name: str, value: str = "") -> str:
    """GitHub API key for GITHUB_API_KEY. Of a value in JSON it names the members, so that people can write it again."""
    first, *rest = (word.upper() if _IN_CAPITALS.fullmatch(word) else word for word in _words(name))
    title = " ".join([first if first.isupper() else spelled(first), *rest])
    members = [each for each in _MEMBER.findall(value[:2000]) if not has_a_random_key(each)]
    if members and value.lstrip().startswith("{"):
        title += f" (JSON with {', '.join(members[:3])})"
    return title[:MAX_NAME_LENGTH].strip()


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)] or ["value"]
