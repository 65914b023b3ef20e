"""Reads npm's package-lock.json into a Lock, whose text is that file without addresses or anything that may change."""

from __future__ import annotations

import json
import re
from typing import Any

from formats.hosted.locks import Lock, LockedPackage
from formats.hosted.registries import npm_packages
from formats.hosted.registries.npm_packages import DEPENDENCY_FIELDS, NAME, foreign_dependency
from formats.json_values import object_of
from formats.refusal import Refusal
from formats.text import quoted_line

_PATH = re.compile(rf"node_modules/{NAME}(?:/node_modules/{NAME})*", re.ASCII)
_HASH = re.compile(r"sha(?:512|384|256|1)-[A-Za-z0-9+/]{27,86}={0,2}")
# As most registries arrange their files, and as GitHub's does.
_REGISTRY_TARBALL = re.compile(r"https?://[^/]+/(.+/-/|download/@)")
_KEPT_FIELDS = (
    *DEPENDENCY_FIELDS,
    *("name", "version", "integrity", "peerDependenciesMeta", "bundleDependencies", "inBundle"),
    *("bin", "engines", "os", "cpu", "libc", "optional"),
)


def tarball_path(name: str, version: str) -> str:
    """Where a build's mirror serves a package, whichever way the real registry arranges its files."""
    return f"/{name}/-/{version}.tgz"


def read_npm_lock(text: str, package: str, mirror: str = "") -> Lock:
    """`text` is a Lock's own, or else what npm wrote after asking `mirror`."""
    entries = entries_of(text)
    found = {_locked(path, entries, mirror) for path in entries}
    root = entries.get(f"node_modules/{package}")
    if root is None or root.get("name", package) != package:
        raise Refusal(f"The lock doesn't hold {package}.")
    kept = {path: {name: entry[name] for name in _KEPT_FIELDS if name in entry} for path, entry in entries.items()}
    kept[""] = {"dependencies": {package: root["version"]}}
    data = {"lockfileVersion": 3, "requires": True, "packages": kept}
    return Lock("npm", tuple(sorted(found)), json.dumps(data, sort_keys=True, separators=(",", ":")))


def with_addresses(lock: Lock, mirror: str) -> str:
    """The package-lock.json that npm installs from."""
    data = json.loads(lock.text)
    for path, entry in data["packages"].items():
        if path and not entry.get("inBundle"):
            entry["resolved"] = mirror + tarball_path(name_at(path, entry), entry["version"])
    return json.dumps(data)


def check_shrinkwrap(dependent: str, shrinkwrap: object) -> None:
    """A shrinkwrap is not followed. But if it names a fork, the registry's package is not what the publisher meant."""
    old_form = object_of(shrinkwrap).get("dependencies")
    waiting = list(object_of(object_of(shrinkwrap).get("packages") or old_form).items())
    while waiting:
        path, entry = waiting.pop()
        if not path or not isinstance(entry, dict) or entry.get("dev") or entry.get("inBundle") or entry.get("bundled"):
            continue
        is_in_a_registry = not entry.get("resolved") or _REGISTRY_TARBALL.match(str(entry["resolved"]))
        if entry.get("link") or not is_in_a_registry or not npm_packages.is_from_registry(entry.get("version", "")):
            raise foreign_dependency(dependent, name_at(path, entry))
        waiting += object_of(entry.get("dependencies")).items()


def entries_of(text: str) -> dict[str, dict[str, Any]]:
    """Each package's entry, by the folder that it is installed in."""
    try:
        return {path: dict(entry) for path, entry in json.loads(text)["packages"].items() if path}
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise Refusal("The lock is not one that npm 7 or later wrote.") from None


def name_at(path: str, entry: dict[str, Any]) -> str:
    """An alias is installed under another name than its own."""
    return str(entry.get("name") or path.rpartition("node_modules/")[2])


def _locked(path: str, entries: dict[str, dict[str, Any]], mirror: str) -> LockedPackage:
    entry = entries[path]
    name, version = name_at(path, entry), entry.get("version", "")
    if entry.get("link") or not _PATH.fullmatch(path) or not npm_packages.is_name(name):
        raise foreign_dependency("The package", name)
    for field in DEPENDENCY_FIELDS:
        for dependency, spec in object_of(entry.get(field)).items():
            if not (npm_packages.is_from_registry(spec) or _found_from(path, dependency, entries).get("inBundle")):
                raise foreign_dependency(f"{name} {version}", dependency)
    if entry.get("inBundle"):
        return LockedPackage(name, quoted_line(str(version), 100), _hashes(name, _bundler(path, entries)))
    address = mirror + tarball_path(name, version)
    if not npm_packages.is_version(version) or entry.get("resolved", address) != address:
        raise foreign_dependency("The package", name)
    return LockedPackage(name, version, _hashes(name, entry))


def _found_from(path: str, name: str, entries: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """What the package at `path` gets by that name, short of the top folder, where nothing is bundled."""
    while path and f"{path}/node_modules/{name}" not in entries:
        path = path.rpartition("/node_modules/")[0]
    return entries.get(f"{path}/node_modules/{name}", {})


def _bundler(path: str, entries: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """The package whose tarball holds a bundled one, and whose hash therefore covers it."""
    while entries.get(path, {}).get("inBundle"):
        path = path.rpartition("/node_modules/")[0]
    return entries.get(path, {})


def _hashes(name: str, entry: dict[str, Any]) -> tuple[str, ...]:
    hashes = str(entry.get("integrity", "")).split()
    if not hashes or not all(map(_HASH.fullmatch, hashes)):
        raise Refusal(f"The registry gives no hash for {name}, so its files can't be pinned.", code="no_hash")
    return tuple(sorted(hashes))
