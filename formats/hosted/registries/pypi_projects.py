"""Reads a project's page on a Python package index, in HTML (PEP 503) or JSON (PEP 691)."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from html import unescape
from typing import Any
from urllib.parse import unquote

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import parse_wheel_filename
from packaging.version import Version

from formats.refusal import Refusal

_ANCHOR = re.compile(r"""<a\s((?:[^<>"']++|"[^"]*+"|'[^']*+')*+)>""", re.IGNORECASE)
_ATTRIBUTE = re.compile(r"""([\w-]++)(?:\s*+=\s*+(?:"([^"]*)"|'([^']*)'|(\S+)))?""")
_FILENAME = re.compile(r"[\w.!+-]{1,250}", re.ASCII)
_SOURCE = re.compile(r".+?-(\d[^-]*)\.(?:tar\.gz|tar\.bz2|zip)")


@dataclass(frozen=True)
class ProjectFile:
    filename: str
    version: Version
    # As the page has it, so it may be relative.
    link: str
    sha256: str
    requires_python: str
    is_yanked: bool
    # Whether the index also serves the file's METADATA alone (PEP 658).
    has_metadata: bool

    @property
    def is_wheel(self) -> bool:
        return self.filename.endswith(".whl")

    def runs_on(self, python_version: str) -> bool:
        """Upper bounds don't count, as they don't for uv."""
        try:
            bounds = [each for each in SpecifierSet(self.requires_python) if not each.operator.startswith("<")]
        except InvalidSpecifier:
            return True
        return all(each.contains(python_version, prereleases=True) for each in bounds)


def read_project(name: str, body: bytes) -> list[ProjectFile]:
    """Files that are neither a wheel nor a source archive are left out."""
    try:
        is_json = body.lstrip().startswith(b"{")
        listed = json.loads(body)["files"] if is_json else map(_as_json, _ANCHOR.findall(body.decode(errors="replace")))
        return [file for file in map(_file, listed) if file]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise Refusal(f"The index's answer about {name} is not that of a Python package index.") from None


def newest(files: Iterable[ProjectFile]) -> Version | None:
    """A pre-release or a yanked version counts only if there is nothing else."""
    ranked = [(not each.is_yanked, not each.version.is_prerelease, each.version) for each in files]
    return max(ranked)[-1] if ranked else None


def _as_json(anchor: str) -> dict[str, Any]:
    given = {name.lower(): unescape("".join(values)) for name, *values in _ATTRIBUTE.findall(anchor)}
    link, _, fragment = given.get("href", "").partition("#")
    return {
        "filename": unquote(link.partition("?")[0].rpartition("/")[2]),
        "url": link,
        "hashes": dict([fragment.partition("=")[::2]]),
        "requires-python": given.get("data-requires-python"),
        "yanked": "data-yanked" in given,
        "core-metadata": given.get("data-core-metadata", given.get("data-dist-info-metadata", "false")) != "false",
    }


def _file(listed: dict[str, Any]) -> ProjectFile | None:
    filename = listed["filename"]
    if not _FILENAME.fullmatch(filename):
        return None
    try:
        version = Version(source[1]) if (source := _SOURCE.fullmatch(filename)) else parse_wheel_filename(filename)[1]
    except ValueError:
        return None
    return ProjectFile(
        filename,
        version,
        link=str(listed["url"]),
        sha256=str(listed.get("hashes", {}).get("sha256", "")).lower(),
        requires_python=str(listed.get("requires-python") or ""),
        is_yanked=bool(listed.get("yanked")),
        has_metadata=bool(listed.get("core-metadata")),
    )
