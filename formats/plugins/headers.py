"""A remote server's headers, from Claude Code's one field and Codex's three."""

from __future__ import annotations

import re
from collections.abc import Iterator

from formats.manifests.rules import HEADER_NAME, MAX_HEADERS, RESERVED_HEADER
from formats.plugins.contents import FOLDER_VARIABLES, VARIABLE
from formats.plugins.documents import Document, object_of
from formats.plugins.variables import NAME, Variables
from formats.refusal import Refusal
from formats.text import quoted_line

MAX_VALUE_LENGTH = 1024
_PLAIN = re.compile(f"[ -~]{{1,{MAX_VALUE_LENGTH}}}")


def written_headers(server: Document) -> Iterator[tuple[str, object]]:
    """Of two with one name the first counts, so those with variables go before Codex's fixed ones."""
    yield from object_of(server.get("headers")).items()
    if bearer := server.get("bearer_token_env_var"):
        yield "Authorization", _naming(bearer, "Bearer ")
    yield from ((name, _naming(variable)) for name, variable in object_of(server.get("env_http_headers")).items())
    yield from object_of(server.get("http_headers")).items()


def read_headers(server: Document, variables: Variables, notes: list[str]) -> dict[str, str]:
    for field in ("headers", "env_http_headers", "http_headers"):
        if not isinstance(server.get(field) or {}, dict):
            notes.append(f"{field} was left out: it must be an object.")
    headers: dict[str, tuple[str, str]] = {}
    for written_name, written in written_headers(server):
        name = written_name.strip()
        value = variables.rewritten(str(written)).strip() if type(written) in (str, int) else ""
        if problem := _problem(name, value):
            notes.append(f'The header "{quoted_line(name, 80)}" was left out: {problem}')
        elif headers.setdefault(name.lower(), (name, value))[1] != value:
            notes.append(f"The header {name} is given two values, and only the first counts.")
        elif re.search(r"\$[A-Z_]{2}", value):
            notes.append(f"The header {name} is sent with its $ as written. For a variable, write ${{NAME}}.")
    if len(headers) > MAX_HEADERS:
        raise Refusal(f"it has more than {MAX_HEADERS} headers.")
    return dict(headers.values())


def _naming(variable: object, prefix: str = "") -> str | None:
    if not isinstance(variable, str):
        return None
    # Codex wants the bare name, but people copy ${NAME} from the line below.
    name = variable.strip().removeprefix("$").removeprefix("{").removesuffix("}")
    return f"{prefix}${{{name}}}" if NAME.fullmatch(name.removeprefix("user_config.")) else None


def _problem(name: str, value: str) -> str:
    if not HEADER_NAME.match(name):
        return "that is not an HTTP header's name."
    if RESERVED_HEADER.match(name):
        return "the Gateway sets it itself."
    if not _PLAIN.fullmatch(value):
        return f"its value must be 1 to {MAX_VALUE_LENGTH} plain (printable ASCII) characters, or name a variable."
    if "${" in VARIABLE.sub(r"\g<default>", value):
        return "write a variable as ${NAME} or ${NAME:-default}."
    if folders := FOLDER_VARIABLES & {found["name"] for found in VARIABLE.finditer(value)}:
        return f"{min(folders)} means nothing to a remote server."
    return ""
