"""Reads a hosted server's arguments, variables and secrets, and checks that they fit together."""

from __future__ import annotations

import re
from functools import partial

from formats.credential_detection import names_a_credential
from formats.hosted.fields import Fields
from formats.hosted.program import ProgramSecret
from formats.manifests.rules import KEY, MAX_NAME_LENGTH
from formats.refusal import FieldPath, Refusal
from formats.server_entries import MAX_ARGUMENTS
from formats.text import is_one_line
from formats.urls.embedded_keys import has_a_random_key

MAX_VARIABLES = 100
MAX_SECRETS = 20
MAX_VALUE_LENGTH = 8000

_VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,127}")
_NOT_A_VARIABLE = "a letter or _, then at most 127 letters, digits or underscores, such as API_KEY."
# A secret's value is not part of the digest, so in one of these it could load code that no operator approved.
_LOADS_CODE = re.compile(r"PATH|HOME|NODE_OPTIONS|NODE_PATH|PYTHON[A-Z]*|LD_(PRELOAD|AUDIT|LIBRARY_PATH)|BASH_ENV")
_PLACEHOLDER = re.compile(r"\$?\{([A-Za-z_][A-Za-z0-9_]{0,63})\}")


def read_run_settings(fields: Fields) -> tuple[tuple[str, ...], dict[str, str], tuple[ProgramSecret, ...]]:
    secrets = _read_secrets(fields)
    keys = {secret.key for secret in secrets.values()}
    args = fields.each("args", MAX_ARGUMENTS, partial(_argument, keys))
    env = {}
    for position, (name, value) in enumerate(fields.entries("env", MAX_VARIABLES).items(), 1):
        if not _VARIABLE.fullmatch(name):
            # The name is not quoted, since it may be a whole NAME=value.
            fields.refuse(("env",), f"has a bad name in entry {position}: it must be {_NOT_A_VARIABLE}")
        elif (text := fields.checked(("env", name), value, partial(_variable_value, keys))) is not None:
            env[name] = text
    holders: dict[str, str] = dict.fromkeys(env, "env")
    for index, secret in secrets.items():
        path: FieldPath = ("secrets", index)
        if secret.env in holders:
            fields.refuse((*path, "env"), f"is set by {holders[secret.env]} too: set each variable once.", "duplicate")
        elif secret.env:
            holders[secret.env] = f"secrets[{index}]"
        elif not any(secret.placeholder in each for each in args) and not fields.has_refused((*path, "env")):
            fields.refuse(path, f"is not used: give it an env, or put {secret.placeholder} in an argument.")
    return tuple(args), env, tuple(secrets.values())


def one_line(limit: int, text: str) -> str:
    if len(text) > limit or not is_one_line(text):
        raise Refusal(f"must be one line of at most {limit} characters.")
    return text


def _read_secrets(fields: Fields) -> dict[int, ProgramSecret]:
    """Those with a usable key, by their index."""
    secrets: dict[int, ProgramSecret] = {}
    for index, item in enumerate(fields.items("secrets", MAX_SECRETS)):
        own = Fields(item, (*fields.path, "secrets", index), ("key", "title", "env"), fields.problems)
        key = own.text("key", _key, is_required=True)
        title, env = own.text("title", partial(one_line, MAX_NAME_LENGTH)), own.text("env", _secret_variable)
        if any(key == each.key for each in secrets.values()):
            own.refuse(("key",), "is the key of an earlier secret: use each key once.", "duplicate")
        elif key:
            secrets[index] = ProgramSecret(key, title or (env or key)[:MAX_NAME_LENGTH], env)
    return secrets


def _key(text: str) -> str:
    if not KEY.match(text):
        raise Refusal("must be a letter, then at most 63 letters, digits or underscores, such as apiKey.")
    return _only_a_name(text)


def _secret_variable(text: str) -> str:
    if not _VARIABLE.fullmatch(text):
        raise Refusal(f"must be {_NOT_A_VARIABLE}")
    if _LOADS_CODE.fullmatch(text):
        raise Refusal(f"can't be {text}, which decides what code runs: an operator must see its value.")
    return _only_a_name(text)


def _only_a_name(text: str) -> str:
    if has_a_random_key(text):
        raise Refusal("looks like the secret's value. Give only a name here: each Installation enters its own value.")
    return text


def _argument(keys: set[str], text: str) -> str:
    def plain(found: re.Match[str]) -> str:
        if found[1] in keys:
            return found[0].removeprefix("$")
        if _is_meant_for_a_secret(found, keys):
            raise Refusal(f"holds {found[0]}, but no secret has that key: add the secret, or correct the key.")
        return found[0]

    return _PLACEHOLDER.sub(plain, _value(text))


def _variable_value(keys: set[str], text: str) -> str:
    for found in _PLACEHOLDER.finditer(_value(text)):
        if _is_meant_for_a_secret(found, keys):
            raise Refusal(f"holds {found[0]}, which is filled only in args: make this variable a secret's env instead.")
    return text


def _is_meant_for_a_secret(found: re.Match[str], keys: set[str]) -> bool:
    """Other names in braces may be the server's own templates, such as /users/{id}."""
    return names_a_credential(found[1]) or found[1].lower() in map(str.lower, keys)


def _value(text: str) -> str:
    if len(text) > MAX_VALUE_LENGTH:
        raise Refusal(f"must be at most {MAX_VALUE_LENGTH:,} characters.")
    if not is_one_line(text.replace("\n", "").replace("\t", "")):
        raise Refusal("can't hold control characters, other than tabs and line feeds.")
    return text
