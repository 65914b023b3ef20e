"""Reads the names, versions and requirements of npm and PyPI packages.

They are handed to npm and uv, which would also take a flag, a URL, a git repo or a path in their place. None of those
passes here. A refusal is a predicate, which never quotes the text: a URL may hold a password.
"""

from __future__ import annotations

import re

import semver
from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from formats.hosted.program import REGISTRY_NAMES, Registry
from formats.refusal import Refusal

MAX_PACKAGE_LENGTH = 214
MAX_VERSION_LENGTH = 100
MAX_REQUIREMENT_LENGTH = 300

# Old npm packages have capitals in their names.
_NPM_NAME = re.compile(r"(@[A-Za-z0-9][A-Za-z0-9._-]*/[A-Za-z0-9_]|[A-Za-z0-9])[A-Za-z0-9._-]*")
_NPM_VERSION = re.compile(r"[A-Za-z0-9^~<>=*][A-Za-z0-9^~<>=*|.+ -]*")
_PYPI_NAME = re.compile(r"[A-Za-z0-9]([A-Za-z0-9._-]*[A-Za-z0-9])?")
_FILE_NAME = re.compile(r"\.(tgz|tar|tar\.gz|whl|zip)$", re.IGNORECASE)
_NPM_SPEC = re.compile(r"(?P<name>@?[^@]+)@(?P<version>.*)")
_PYPI_SPEC = re.compile(r"(?P<name>[\w.-]+) *(?:\[(?P<extras>[^\]]*)\])? *(?:@|(?=[<>=~!])|$)(?P<version>.*)")
_ONLY_REGISTRIES = "Flags, URLs, git repos and paths can't be hosted."


def split_spec(registry: Registry, text: str) -> tuple[str, list[str], str]:
    """The name, extras and version in `name@1.2` or `name[extra]==1.2`, none of them checked."""
    found = (_NPM_SPEC if registry == "npm" else _PYPI_SPEC).fullmatch(text)
    if found is None:
        return text, [], ""
    extras = (found.groupdict().get("extras") or "").split(",")
    return found["name"], [each.strip() for each in extras if each.strip()], found["version"].strip()


def package_name(registry: Registry, text: str) -> str:
    pattern, example = (_NPM_NAME, "@acme/mcp-server") if registry == "npm" else (_PYPI_NAME, "mcp-server-time")
    if len(text) > MAX_PACKAGE_LENGTH:
        raise Refusal(f"must be at most {MAX_PACKAGE_LENGTH} characters.")
    if not pattern.fullmatch(text) or _FILE_NAME.search(text):
        where = REGISTRY_NAMES[registry]
        raise Refusal(f"must be a package's name on {where}, such as {example}. {_ONLY_REGISTRIES}")
    return text if registry == "npm" else canonicalize_name(text)


def wanted_version(registry: Registry, text: str) -> str:
    """An exact version in its plain form, a range, one of npm's tags, or `latest`."""
    if len(text) > MAX_VERSION_LENGTH:
        raise Refusal(f"must be at most {MAX_VERSION_LENGTH} characters.")
    if text in ("", "latest"):
        return text
    return _npm_version(text) if registry == "npm" else _pypi_version(text)


def extra_name(text: str) -> str:
    if len(text) > MAX_PACKAGE_LENGTH or not _PYPI_NAME.fullmatch(text):
        raise Refusal("must be the name of one of the package's extras, such as cli.")
    return canonicalize_name(text)


def requirement(text: str) -> str:
    if len(text) > MAX_REQUIREMENT_LENGTH:
        raise Refusal(f"must be at most {MAX_REQUIREMENT_LENGTH} characters.")
    try:
        # In a marker's string, an escape could stand for a quote or a line break.
        read = Requirement(text) if text.isascii() and text.isprintable() and "\\" not in text else None
    except (InvalidRequirement, RecursionError):
        read = None
    if read is None or read.url or _FILE_NAME.search(read.name) or "===" in text:
        raise Refusal(f"must be a requirement on PyPI, such as httpx>=0.27. {_ONLY_REGISTRIES}")
    read.name = canonicalize_name(read.name)
    return str(read)


def version_order(registry: Registry, one: str, other: str) -> int | None:
    """Below zero if `one` is older, zero if they are the same version, and None if either is no exact version."""
    try:
        if registry == "npm":
            return semver.Version.parse(one).compare(other)
        return (Version(one) > Version(other)) - (Version(one) < Version(other))
    except ValueError:
        return None


def _npm_version(text: str) -> str:
    if not _NPM_VERSION.fullmatch(text) or _FILE_NAME.search(text):
        raise Refusal(f"must be a version, a range or a tag, such as 1.2.0, ^1.2 or latest. {_ONLY_REGISTRIES}")
    exact = text.removeprefix("=").removeprefix("v")
    return exact if semver.Version.is_valid(exact) else text


def _pypi_version(text: str) -> str:
    try:
        return str(Version(text.removeprefix("==")))
    except InvalidVersion:
        pass
    try:
        if "===" not in text and (specifiers := SpecifierSet(text)):
            return str(specifiers)
    except InvalidSpecifier:
        pass
    raise Refusal(f"must be a version or a range, such as 1.2.0 or >=1.2,<2. {_ONLY_REGISTRIES}")
