"""Finds the package in the command line of npx, uvx and their like.

A refusal's sentence continues "It can't be hosted:". It quotes no argument, since any of them may be a key.
"""

from __future__ import annotations

import re
from collections import deque
from dataclasses import dataclass, field

from formats.hosted.program import Registry
from formats.refusal import Refusal
from formats.urls.embedded_keys import has_a_random_key

INSTEAD = "Paste its npx or uvx command or its URL, if it has one, or put this command in a plugin."
LOCAL_CODE = f"it runs code from the member's machine, and the Hub hosts only packages from npm and PyPI. {INSTEAD}"
OTHER_INDEX = (
    "it takes packages from another index than the Hub's. Leave that out if the Hub's has the package too. "
    "An operator sets the Hub's with HUB_NPM_REGISTRY and HUB_PYPI_INDEX."
)
_NOT_PUBLISHED = f"its package comes from git, a URL or a folder, and the Hub hosts only published versions. {INSTEAD}"
_PUBLIC_INDEX = re.compile(r"https://(registry\.npmjs\.(org|com)|pypi\.org(/simple)?|pypi\.python\.org/simple)/?")
_INDEX_OPTIONS = {"registry", "index", "default-index", "index-url", "extra-index-url", "i", "find-links", "f"}
_LOCAL_OPTIONS = {
    "directory", "project", "with-editable", "with-requirements", "editable", "e", "script", "path", "constraints",
    "constraint", "overrides", "prefix", "workspace",
}  # fmt: skip
# These say how the launcher works on the member's machine, so they are passed over.
_SWITCH = re.compile(
    r"[yqsvnUA]|qq|yes|quiet|silent|verbose|bun|isolated|refresh|reinstall|upgrade|offline|native-tls|system-certs"
    r"|force|ignore-(existing|scripts)|legacy-peer-deps|compile-bytecode|managed-python|(no|prefer|allow)-[a-z-]+"
)
_WITH_A_VALUE = {
    "loglevel", "cache", "cache-dir", "link-mode", "color", "refresh-package", "reinstall-package", "upgrade-package",
    "python-preference", "index-strategy", "reporter", "package", "p", "python", "from", "spec", "with", "w",
}  # fmt: skip
# The Draft says that these were left out.
_CHANGE_THE_RUN = {"node-options", "node-arg", "env-file", "prerelease", "exclude-newer", "resolution", "pip-args"}
_NPM_SPEC = re.compile(r"(?P<name>(?:@[\w.~-]+/)?\w[\w.~-]*)(?:@(?P<version>[\w .^~<>=|*+-]*))?", re.ASCII)
_PYPI_SPEC = re.compile(
    r"(?P<name>[A-Za-z0-9][\w.-]*) ?(?:\[(?P<extras>[\w, .-]*)\])? ?(?P<version>@[\w.!+-]+|[=<>~!][\w .,=<>~!*+-]+)?",
    re.ASCII,
)
_FILE = re.compile(r".*\.(?:py|[cm]?ts|[cm]js|tgz|tar\.gz|whl|zip|git)")
_INTERPRETER = re.compile(r"node|tsx|ts-node|bun|deno|python[\d.]*|fastmcp|mcp|uvicorn")


@dataclass
class Launched:
    registry: Registry
    package: str = ""
    version: str = ""
    command: str = ""
    # As written, so they may hold keys.
    args: list[str] = field(default_factory=list, repr=False)
    extras: list[str] = field(default_factory=list)
    requirements: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def launched_by(program: str, arguments: list[str]) -> Launched | None:
    """None if the program is no launcher of packages."""
    words, options = deque(arguments), list[tuple[str, str]]()
    if program in ("npm", "pnpm", "yarn", "bun", "deno", "uv", "pipx"):
        options = _take_options(words)
        for _ in range(2 if words and words[0] == "tool" else 1):
            program += f" {words.popleft()}" if words else ""
    match program:
        case "npx" | "bunx" | "pnpx" | "pnpm dlx" | "yarn dlx" | "bun x":
            return _of_npm(options + _take_options(words), words)
        case "npm exec" | "npm x":
            options += _take_options(words)
            return _of_npm(options, deque(word for word in words if word != "--"))
        case "deno run" if any(word.startswith("npm:") for word in words):
            return _of_npm(options + _take_options(words), words)
        case "uvx" | "uv tool run" | "pipx run":
            return _of_pypi(options + _take_options(words), words)
        case "uv run":
            return _of_uv_run(options + _take_options(words), words)
    return None


def is_another_index(url: str) -> bool:
    return not _PUBLIC_INDEX.fullmatch(url)


def is_a_launchers_option(word: str) -> bool:
    name = word.lstrip("-").partition("=")[0]
    return bool(_SWITCH.fullmatch(name)) or name in _INDEX_OPTIONS | _LOCAL_OPTIONS | _WITH_A_VALUE | _CHANGE_THE_RUN


def _take_options(words: deque[str]) -> list[tuple[str, str]]:
    options = []
    while words and words[0].startswith("-"):
        name, equals, value = words.popleft().lstrip("-").partition("=")
        if not name:
            break
        if _SWITCH.fullmatch(name):
            continue
        if name in _LOCAL_OPTIONS:
            raise Refusal(LOCAL_CODE)
        is_an_index = name in _INDEX_OPTIONS or name.endswith(":registry")
        if not (is_an_index or name in _WITH_A_VALUE or name in _CHANGE_THE_RUN):
            shown = f"the option {name}" if re.fullmatch("[a-z-]{1,24}", name) else "an option"
            raise Refusal(f"the Hub does not know {shown} before its package's name. Leave that out, or use the form.")
        value = value if equals or not words else words.popleft()
        if is_an_index and is_another_index(value):
            raise Refusal(OTHER_INDEX)
        options.append((name, value))
    return options


def _of_npm(options: list[tuple[str, str]], words: deque[str]) -> Launched:
    packages = [value for name, value in options if name in ("p", "package")]
    if len(packages) > 1:
        raise Refusal(f"it installs several npm packages, and a hosted server is one. {INSTEAD}")
    launched, spec = _begun("npm", options, packages, words)
    found = _matched(_NPM_SPEC, spec.removeprefix("npm:"), launched)
    launched.version = (found["version"] or "").removeprefix("latest")
    return launched


def _of_pypi(options: list[tuple[str, str]], words: deque[str]) -> Launched:
    launched, spec = _begun("pypi", options, [value for name, value in options if name in ("from", "spec")], words)
    found = _matched(_PYPI_SPEC, spec, launched)
    launched.version = re.sub(r"^(@latest|@|==(?=[\w.!+]+$))", "", (found["version"] or "").replace(" ", ""))
    launched.extras = re.findall(r"[\w.-]+", found["extras"] or "")
    launched.requirements = _requirements(options)
    if any(name in ("p", "python") for name, _ in options):
        launched.notes.append("Left out its choice of Python: it runs on the runner's.")
    if not all(_PYPI_SPEC.fullmatch(each) and not _FILE.fullmatch(each) for each in launched.requirements):
        raise Refusal(_NOT_PUBLISHED)
    return launched


def _of_uv_run(options: list[tuple[str, str]], words: deque[str]) -> Launched:
    """Outside a project, `uv run --with PACKAGE COMMAND` does what uvx does."""
    requirements = _requirements(options)
    named = [each for each in requirements if words and re.split(r"[^\w.-]", each)[0] == words[0]] or requirements
    if len(named) != 1:
        raise Refusal(LOCAL_CODE)
    others = [("with", each) for each in requirements if each != named[0]]
    return _of_pypi([("from", named[0]), *others, *(each for each in options if each[0] not in ("with", "w"))], words)


def _requirements(options: list[tuple[str, str]]) -> list[str]:
    """A comma parts two requirements, but not two extras or two bounds of a version."""
    lists = (value for name, value in options if name in ("with", "w"))
    return [each.strip() for listed in lists for each in re.split(r",(?! ?[=<>~!]|[\w, .-]{0,200}\])", listed)]


def _begun(
    registry: Registry, options: list[tuple[str, str]], packages: list[str], words: deque[str]
) -> tuple[Launched, str]:
    """Where an option names the package, the first word is its command."""
    if not words:
        raise Refusal("its command names no package to run.")
    first = words.popleft()
    notes = [f"Left out --{name}, which the Hub can't use." for name, _ in options if name in _CHANGE_THE_RUN]
    launched = Launched(registry, command=first if packages else "", args=list(words), notes=notes)
    return launched, packages[-1] if packages else first


def _matched(pattern: re.Pattern[str], spec: str, launched: Launched) -> re.Match[str]:
    found = pattern.fullmatch(spec[:500])
    if re.search(r"[<{$]\w|^\.\.\.", spec) and not found:
        raise Refusal("its package's name or version is a placeholder: put the real one there.")
    if not found or _FILE.fullmatch(spec):
        raise Refusal(_NOT_PUBLISHED)
    runs = launched.command or found["name"]
    if _INTERPRETER.fullmatch(runs) or _FILE.fullmatch(runs) or "/" in launched.command:
        raise Refusal(LOCAL_CODE)
    if has_a_random_key(f"{spec} {launched.command}"):
        raise Refusal("what stands in the place of its package's name seems to be a key.")
    launched.package = found["name"]
    return found
