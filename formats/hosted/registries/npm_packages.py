"""Reads what an npm registry and a package.json say about a package."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import msgspec

from formats.json_values import object_of
from formats.refusal import Refusal
from formats.text import quoted_line

# Old packages have capitals in their names.
NAME = r"(?:@[\w~-][\w.~-]{0,200}/)?[\w~-][\w.~-]{0,213}"
VERSION = r"\d{1,20}\.\d{1,20}\.\d{1,20}(?:[-+]?[0-9A-Za-z][0-9A-Za-z.+-]{0,200})?"
DEPENDENCY_FIELDS = ("dependencies", "optionalDependencies", "peerDependencies")
# For one version's entry in a registry's list. The longest real ones have a README, or 1,000 dependencies.
MAX_RELEASE_BYTES = 1024 * 1024
_RANGE_OR_TAG = re.compile(r"(?!\.)[\w\s.*<>=~^|+-]*(?<!\.tgz)(?<!\.tar)(?<!\.tar\.gz)", re.ASCII | re.IGNORECASE)
# A registry that cuts a README short can split an emoji's two escapes, and msgspec refuses a lone one.
_HALF_A_PAIR = re.compile(rb"\\u[dD](?:([89abAB]\w\w\\u[dD][c-fC-F]\w\w)|[89a-fA-F]\w\w)")
_ALIAS = re.compile(rf"npm:{NAME}(?:@(.*))?", re.ASCII | re.DOTALL)


class Release(msgspec.Struct, rename="camel", omit_defaults=True):
    """One version. Publishers write anything in these fields, and one odd version must not spoil the others."""

    dist: Any = None
    dependencies: Any = None
    optional_dependencies: Any = None
    peer_dependencies: Any = None
    peer_dependencies_meta: Any = None
    bundle_dependencies: Any = None
    bundled_dependencies: Any = None
    bin: Any = None
    engines: Any = None
    os: Any = None
    cpu: Any = None
    libc: Any = None
    deprecated: Any = None
    description: Any = None
    author: Any = None
    npm_user: Any = msgspec.field(name="_npmUser", default=None)


class _Page(msgspec.Struct):
    versions: dict[str, msgspec.Raw] = {}
    tags: dict[str, msgspec.Raw] = msgspec.field(name="dist-tags", default_factory=dict)


_decode_release = msgspec.json.Decoder(Release).decode


@dataclass(frozen=True)
class Packument:
    # Each Release as JSON, because as objects the lists of a large tree would take many times the memory.
    versions: dict[str, bytes]
    tags: dict[str, str]

    @property
    def size(self) -> int:
        return sum(map(len, self.versions.values()))

    def release(self, version: str) -> Release | None:
        return _decode_release(self.versions[version]) if version in self.versions else None

    def releases(self) -> Iterator[tuple[str, Release]]:
        return ((version, _decode_release(text)) for version, text in self.versions.items())

    def newest_for(self, node_version: str) -> str:
        """The newest version that is no pre-release and runs on that Node. Empty if there is none."""
        needs = {version: object_of(each.engines).get("node") for version, each in self.releases()}
        released = (each for each in needs if "-" not in each)
        fitting = [each for each in released if not needs_newer_node(needs[each], node_version)]
        return max(fitting, key=_numbers, default="")


def read_packument(name: str, body: bytes) -> Packument:
    """It decodes one version at a time, so that in a thread it lets other work go on."""
    try:
        body = _HALF_A_PAIR.sub(lambda found: found[0] if found[1] else rb"\ufffd", body)
        page = msgspec.json.decode(body, type=_Page)
        usable = ((each, text) for each, text in page.versions.items() if len(text) <= MAX_RELEASE_BYTES)
        versions = {each: msgspec.json.encode(_decode_release(text)) for each, text in usable if is_version(each)}
        tags = {tag: msgspec.json.decode(text) for tag, text in page.tags.items() if len(text) <= MAX_RELEASE_BYTES}
        return Packument(versions, {tag: version for tag, version in tags.items() if is_version(version)})
    except (ValueError, RecursionError):
        raise Refusal(f"The registry's answer about {name} is not that of an npm registry.") from None


def is_name(text: str) -> bool:
    return bool(re.fullmatch(NAME, text, re.ASCII))


def is_version(text: object) -> bool:
    return isinstance(text, str) and bool(re.fullmatch(VERSION, text, re.ASCII))


def is_range_or_tag(text: str) -> bool:
    return bool(_RANGE_OR_TAG.fullmatch(text))


def is_from_registry(spec: object) -> bool:
    """Whether npm would ask the registry for a dependency that is written so, and not git, a URL or the disk."""
    if not isinstance(spec, str):
        return False
    alias = _ALIAS.fullmatch(spec)
    return is_range_or_tag(alias[1] or "" if alias else spec)


def foreign_dependency(dependent: str, name: str) -> Refusal:
    """The address is left out, since it may hold a password."""
    return Refusal(
        f"{quoted_line(dependent)} takes its dependency {quoted_line(name)} from git, a URL or a file, and a hosted "
        "server takes only what the registry holds. Choose another version, or run it as a plugin's local server.",
        field="package",
        code="foreign_dependency",
    )


def bundled_names(bundled: object, dependencies: object) -> list[Any]:
    """The dependencies that come inside the package's own tarball."""
    return list(object_of(dependencies)) if bundled is True else bundled if isinstance(bundled, list) else []


def commands_of(name: str, bin_field: object) -> dict[str, str]:
    """Each command's file."""
    given = {name: bin_field} if isinstance(bin_field, str) else object_of(bin_field)
    return {command.rpartition("/")[2]: file for command, file in given.items() if isinstance(file, str)}


def needs_newer_node(wanted: object, node_version: str) -> bool:
    """Only lower bounds count: a package that names just older releases of Node nearly always runs on newer ones."""
    have, floors = _numbers(node_version), []
    for choice in wanted.split("||") if isinstance(wanted, str) else []:
        floor = _numbers(re.sub(r"<=?\s*\S+", "", choice))
        is_one_older_major = floor and floor[0] < have[0] and not re.search("[<>]| - ", choice)
        if not is_one_older_major:
            floors.append(floor)
    return bool(floors) and min(floors) > have


def _numbers(text: str) -> tuple[int, ...]:
    found = re.search(r"\d{1,9}(\.\d{1,9}){0,2}", text)
    return tuple(map(int, found[0].split("."))) if found else ()
