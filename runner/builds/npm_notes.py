"""Looks through an installed npm tree for what the people who read its Draft should know."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from formats.hosted.locks import Lock
from formats.hosted.registries import npm_locks
from formats.hosted.registries.npm_packages import (
    DEPENDENCY_FIELDS,
    bundled_names,
    foreign_dependency,
    is_from_registry,
    needs_newer_node,
)
from formats.json_values import object_of
from runner.builds import trees
from runner.builds.installer import named
from runner.builds.npm_mirror import NpmMirror

_INSTALL_SCRIPTS = {"preinstall", "install", "postinstall"}


def notes_on(lock: Lock, tree: Path, mirror: NpmMirror, node_version: str) -> tuple[str, ...]:
    """Refuses a package whose package.json or shrinkwrap names git or a URL, which shows once it is unpacked."""
    found: dict[str, set[str]] = {}
    for path, entry in npm_locks.entries_of(lock.text).items():
        # An optional package for another platform is in the lock, but not installed.
        if not trees.file_inside(tree, f"{path}/package.json"):
            continue
        name, version = npm_locks.name_at(path, entry), entry.get("version", "")
        facts = list(_facts(tree, path, entry, node_version))
        if not entry.get("inBundle"):
            _check_manifest(f"{name} {version}", json_in(tree, f"{path}/package.json"), entry)
        if not entry.get("inBundle") and (shrinkwrap := json_in(tree, f"{path}/npm-shrinkwrap.json")):
            npm_locks.check_shrinkwrap(f"{name} {version}", shrinkwrap)
            facts.append("Dependencies were resolved anew, and not by the npm-shrinkwrap.json of")
        if (release := mirror.release(name, version)) and release.deprecated:
            facts.append("Deprecated by their publishers")
        for fact in facts:
            found.setdefault(fact, set()).add(f"{name} {version}")
    return tuple(f"{fact}: {named(labels)}." for fact, labels in found.items())


def json_in(tree: Path, path: str) -> dict[str, Any]:
    return json_object(trees.read_inside(tree, path))


def json_object(text: str | bytes) -> dict[str, Any]:
    """Empty if the text is anything else."""
    try:
        return object_of(json.loads(text))
    except (ValueError, RecursionError):
        return {}


def _check_manifest(dependent: str, manifest: dict[str, Any], entry: dict[str, Any]) -> None:
    """npm goes by the registry's metadata, so it would leave out a dependency that only the tarball names."""
    needed = object_of(manifest.get("dependencies"))
    bundled = bundled_names(manifest.get("bundleDependencies", manifest.get("bundledDependencies")), needed)
    for name, spec in needed.items():
        is_locked = any(name in object_of(entry.get(field)) for field in DEPENDENCY_FIELDS)
        if not (is_locked or name in bundled or is_from_registry(spec)):
            raise foreign_dependency(dependent, name)


def _facts(tree: Path, path: str, entry: dict[str, Any], node_version: str) -> Iterator[str]:
    scripts = object_of(json_in(tree, f"{path}/package.json").get("scripts"))
    # npm compiles a package that has a binding.gyp, even if it names no script.
    if _INSTALL_SCRIPTS & scripts.keys() or trees.file_inside(tree, f"{path}/binding.gyp"):
        yield "Install scripts were not run, so what needs them may fail"
    if needs_newer_node(object_of(entry.get("engines")).get("node"), node_version):
        yield f"These ask for a newer Node than the runner's {node_version}"
    if re.fullmatch(r"sha1-\S+", entry.get("integrity", "")):
        yield "The registry gives only a weak hash, SHA-1, for"
