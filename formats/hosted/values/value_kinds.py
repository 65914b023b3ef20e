"""Judges one value of a program's arguments or environment: a setting, a credential, or a placeholder for either."""

from __future__ import annotations

import re
from enum import Enum

from formats.credential_detection import looks_like_a_credential, names_a_credential
from formats.manifests.plain_headers import holds_a_credential
from formats.typed_keys import may_hold_a_key
from formats.urls.embedded_keys import has_a_random_key, key_in_url

# A longer value is not looked at, and counts as a credential.
MAX_JUDGED_LENGTH = 8192

# Clients and shells fill these in with folders of the member's machine.
_FOLDER_VARIABLE = (
    r"(?:\$\{?(?:env:)?|%)(?:workspace(?:Folder|Root)|userHome|cwd|HOME|PWD|USERPROFILE|APPDATA|CLAUDE_\w+)\b[}%]?"
)
_PATH = re.compile(
    rf"(?:\w+:///|file:)?(?:{_FOLDER_VARIABLE}|~|\.\.?|[A-Za-z]:(?=[/\\])|/[^/\s]++(?=/)|(?i:sqlite|file):(?=//))"
    r"(?:[/\\].*)?|/(?:tmp|data|workspace|projects?)|(?i:path[/\\]to[/\\].*)"
    r"|[\w./\\-]+\.(?:json|ya?ml|toml|env|db|sqlite3?|duckdb|pem|crt|csv|txt)"
)
_VARIABLE = re.compile(r"\$\{\{? ?(?:[a-z_]+[:.])?([\w.-]+)(?::-[^{}]*)? ?\}?\}|\$(?:env:)?([A-Z_][A-Z0-9_]+)|%(\w+)%")
_WITH_A_DEFAULT = re.compile(r"\$\{(\w+):-([^{}]*)\}")
_PLACEHOLDER = re.compile(
    r"\$\{|\$\(|\$(?:env:)?[A-Z_]{2}|%[A-Z_]{3,}%|\{\{|^\{[\w .-]+\}$|<[^<>]+>|^\[[A-Za-z][\w -]*\]$|\.\.\.|…|\*\*\*"
    r"|(?i:(?<![a-z])(?:your(?!s?$)|xxx|placeholder|(?:change|replace|insert).?(?:me|this|with))|[-_ ]here$|^todo$)"
)
_SWITCH = re.compile(r"true|false|yes|no|on|off|none|null|auto|[01]|enabled|disabled|required|optional", re.IGNORECASE)
# A name that ends so is about a credential, and does not hold one: AUTH_MODE, TOKEN_TTL, MAX_TOKENS.
_ABOUT_A_CREDENTIAL = re.compile(
    r"(?:mode|type|method|scheme|provider|strategy|flow|scopes?|prefix|region|version|host|port|domain|header(?:.?name)?"
    r"|url|uri|endpoint|audience|issuer|(?:project|space|partition|primary|sort).?keys?)$"
)
_COUNT = re.compile(r"tokens|sessions|timeout|ttl|limit|budget|count|size|length|seconds|minutes|expir|max|min|_ms$")
_WAY_TO_SIGN_IN = re.compile(r"oauth2?|basic|bearer|token|pat|api.?key|azcli|interactive|env(?:var)?|iam|sso", re.I)
_CONNECTION = re.compile(r"conn(?:ection)?.?str|webhook|(?:access|invite|security|activation).?code|(?:^|_)sid$")
_DATABASE_URL = re.compile(
    r"(?:jdbc:)?(?:postgres(?:ql)?|mysql|mariadb|mongodb|rediss?|mssql|sqlserver|oracle|clickhouse|amqps?)(?:\+\w+)?://",
    re.IGNORECASE,
)
_USER_AND_PASSWORD = re.compile(r":[^\s:@]*+@|(?i:\b(?:bearer|basic) \S)")
_ID_NAME = re.compile(r"(?:id|uuid|guid|tenant|org|account|workspace|project|ref|subscription|model|arn|bucket)s?$")


class Kind(Enum):
    SETTING = "setting"
    CREDENTIAL = "credential"
    # It stands for a value that is not named like a credential.
    PLACEHOLDER = "placeholder"


def kind_of_value(name: str, value: str) -> Kind:
    """`name` is the variable's or the flag's, or empty."""
    # Some READMEs put a shell's quotes inside a JSON string.
    value = value.strip().strip("\"'")
    if len(value) > MAX_JUDGED_LENGTH:
        return Kind.CREDENTIAL
    if _SWITCH.fullmatch(value):
        return Kind.SETTING
    if is_a_path(value) and not has_a_random_key(value) and not _names_a_password(name):
        return Kind.SETTING
    if _is_named_a_credential(name, value) or is_a_connection_string(value):
        return Kind.CREDENTIAL
    if is_a_placeholder(value):
        return Kind.CREDENTIAL if names_a_credential(value) else Kind.PLACEHOLDER
    return Kind.CREDENTIAL if _is_shaped_like_a_credential(name, value) else Kind.SETTING


def only_looks_random(name: str, value: str) -> bool:
    """Whether it would be a setting under a name such as PAGE_ID, and its own name is no credential's."""
    return not _is_named_a_credential(name, value) and kind_of_value("id", value) is Kind.SETTING


def is_a_path(value: str) -> bool:
    return bool(_PATH.fullmatch(value))


def is_a_variables_name(text: str) -> bool:
    """False for a key that was put in a name's place. PYTHONIOENCODING only looks random."""
    is_a_name = re.fullmatch(r"[A-Za-z_]\w{0,127}", text, re.ASCII)
    return bool(is_a_name and (re.fullmatch("[A-Z_]+", text) or not has_a_random_key(text)))


def is_a_placeholder(value: str) -> bool:
    is_a_keys_name = re.fullmatch(r"[A-Z]+(_[A-Z]+)+", value) and names_a_credential(value)
    has_a_keys_name = any(map(names_a_credential, re.findall(r"\{(\w+)\}", value)))
    return bool(is_a_keys_name or has_a_keys_name or _PLACEHOLDER.search(value))


def is_a_connection_string(value: str) -> bool:
    """Even one without a password counts, since the real one has a password where a README's has none."""
    return bool(_DATABASE_URL.match(value) or re.search(r"(?i)(?:^|[; ])(?:password|pwd|accountkey) ?=", value))


def variable_in(value: str) -> str:
    """The name in ${NAME}, ${input:name} and their like, if the value is nothing else."""
    found = _VARIABLE.fullmatch(value.strip())
    name = found[found.lastindex or 0] if found else ""
    return "" if has_a_random_key(name) else name


def with_defaults(value: str) -> str:
    """Puts the default in place of each ${NAME:-default} that is no credential's."""
    return _WITH_A_DEFAULT.sub(lambda found: found[0] if names_a_credential(found[1]) else found[2], value)


def _names_a_password(name: str) -> bool:
    """A password may look like a path. KEY_FILE and GOOGLE_APPLICATION_CREDENTIALS hold real ones."""
    return bool(re.search(r"(?:pass(?:word|wd|phrase)?|pwd|secret|token|(?:api|access).?key)$", name.lower()))


def _is_named_a_credential(name: str, value: str) -> bool:
    lower = name.lower().lstrip("-")
    if _CONNECTION.search(lower):
        return True
    if not names_a_credential(name) or _ABOUT_A_CREDENTIAL.search(lower):
        return False
    if _names_a_password(name):
        return not (value.isdecimal() and lower.startswith("max"))
    return not ((value.isdecimal() and _COUNT.search(lower)) or _WAY_TO_SIGN_IN.fullmatch(value))


def _is_shaped_like_a_credential(name: str, value: str) -> bool:
    if _USER_AND_PASSWORD.search(value):
        return True
    if re.match(r"[A-Za-z][\w+.-]*://", value):
        return bool(key_in_url(value))
    if _ID_NAME.search(name.lower()):
        # Under such a name a random value says whose data is meant, unless it is plainly a key.
        return holds_a_credential("id", value)
    if holds_a_credential("", value):
        return True
    if value.startswith(("{", "[")):
        return may_hold_a_key(value)
    # A short random word is more often a password than a setting. Lists and patterns have symbols of their own.
    is_one_word = re.fullmatch(r"[^\s,*]{8,}", value) and value.isascii()
    return bool(is_one_word) and looks_like_a_credential(value) and may_hold_a_key(value)
