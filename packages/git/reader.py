"""Reads a package from a git repo, and looks there for a newer one."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from functools import partial

from semver import Version

from egress.check import Egress
from formats.git_source import COMMIT_ID, MAX_REF_LENGTH, GitSource
from formats.manifests.definition import Package, pin_label
from formats.manifests.reader import MANIFEST, MAX_FILE_BYTES, PACKAGE_JSON, read_package_files
from formats.paths import MAX_ICON_BYTES
from formats.refusal import Refusal
from packages.git.fetch import TAGS, fetch_commit, full_names, list_refs
from packages.git.package_files import package_files
from packages.git.smart_http import MEGABYTE, Remote

MAX_FETCH_BYTES = 20 * MEGABYTE
MAX_FETCH_SECONDS = 60

_VERSION_AT_THE_END = re.compile(r"(?<![0-9])(?<![0-9]\.)([0-9]+\.[0-9]+\.[0-9]+([-+].+)?|[0-9]+(\.[0-9]+)?)$")


@dataclass(frozen=True)
class NewerRef:
    """`ref` is the one to Upgrade from: empty for the default branch."""

    ref: str
    commit: str
    label: str


def read_git_package(source: GitSource, egress: Egress) -> tuple[Package, GitSource]:
    pick = partial(package_files, [PACKAGE_JSON, MANIFEST], MAX_FILE_BYTES)
    fetched = fetch_commit(_remote(source, egress), source.ref, source.folder, pick)

    def read(name: str) -> bytes:
        if isinstance(content := fetched.result[name], dict):
            raise Refusal.from_data(content)
        return content

    icon = fetched.result.get("icon")
    icon_file = icon if isinstance(icon, bytes) and len(icon) <= MAX_ICON_BYTES else None
    return replace(read_package_files(read), commit=fetched.commit, icon_file=icon_file), fetched.source


def find_newer(source: GitSource, version: str, commit: str, egress: Egress) -> NewerRef | None:
    """Fetches only the ref listing. Returns None if nothing is newer, and raises a Refusal if the host fails."""
    if COMMIT_ID.fullmatch(source.ref):
        return None
    tag = source.ref.removeprefix(TAGS)
    prefix = _prefix_of_version_tag(tag, version)
    names = full_names(source.ref)
    refs = list_refs(_remote(source, egress), names if prefix is None else [*names, TAGS + prefix])
    name = next((name for name in names if name in refs), None)
    if name and not name.startswith(TAGS):
        label = pin_label(source.ref or "the default branch", refs[name])
        return NewerRef(source.ref, refs[name], label) if refs[name] != commit else None
    if prefix is None:
        return None
    higher = _higher_tags(tag, prefix, {n.removeprefix(TAGS) for n in refs if n.startswith(TAGS) and refs[n] != commit})
    if not higher:
        return None
    newest = max(higher, key=higher.__getitem__)
    return NewerRef(newest, refs[TAGS + newest], pin_label(newest, refs[TAGS + newest]))


def _remote(source: GitSource, egress: Egress) -> Remote:
    return Remote(source.url, egress, MAX_FETCH_BYTES, MAX_FETCH_SECONDS)


def _prefix_of_version_tag(tag: str, version: str) -> str | None:
    """What comes before the version in `v1.2.0` or `@acme/linear@1.2.0`."""
    if version and re.search(rf"(?<![0-9]){re.escape(version)}$", tag):
        return tag.removesuffix(version)
    found = _VERSION_AT_THE_END.search(tag)
    return tag[: found.start()] if found else None


def _higher_tags(pinned_tag: str, prefix: str, tags: set[str]) -> dict[str, Version]:
    pinned = _version_in(pinned_tag, prefix)
    if pinned is None:
        return {}
    return {
        tag: found
        for tag in sorted(tags)
        if (found := _version_in(tag, prefix)) is not None
        and found > pinned
        # Only someone who is on a pre-release is offered another.
        and (pinned.prerelease or not found.prerelease)
        and _numbers_in(tag, prefix) == _numbers_in(pinned_tag, prefix)
    }


def _version_in(tag: str, prefix: str) -> Version | None:
    if not tag.startswith(prefix) or len(tag) > MAX_REF_LENGTH or not tag.removeprefix(prefix).isascii():
        return None
    try:
        return Version.parse(tag.removeprefix(prefix), optional_minor_and_patch=True)
    except ValueError:
        return None


def _numbers_in(tag: str, prefix: str) -> int:
    """`v2` and `v2.0.0` belong to different series."""
    return re.split("[-+]", tag.removeprefix(prefix))[0].count(".") + 1
