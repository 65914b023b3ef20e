"""Builds the members' wheel, hubctl without the server, from the files that this Hub runs.

The wheel is made in memory, so it needs no build tool, network or writable disk. Its bytes depend only on those files
and on the Hub's own package metadata, so every node of one release serves the same wheel.
"""

from __future__ import annotations

import base64
import hashlib
import io
import re
import stat
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from importlib.metadata import distribution
from importlib.util import find_spec
from pathlib import Path
from zipfile import ZipFile, ZipInfo

from formats.distributions import CLI_DISTRIBUTION, HUB_DISTRIBUTION

PACKAGES = ("formats", "hubctl")
# The libraries that hubctl imports. Their version ranges are the Hub's own, from pyproject.toml.
DEPENDENCIES = frozenset({"packaging", "pydantic", "pyyaml", "requests", "rich", "semver", "tomlkit", "typer", "yarl"})


@dataclass(frozen=True)
class Wheel:
    version: str
    filename: str
    content: bytes

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.content).hexdigest()


@cache
def current_wheel() -> Wheel:
    return build_wheel(dict(_source_files()))


def build_wheel(sources: Mapping[str, bytes]) -> Wheel:
    """Returns the wheel of these files, which are keyed by their paths in it."""
    hub = distribution(HUB_DISTRIBUTION)
    requirements = sorted(each for each in hub.requires or [] if _is_hubctls(each))
    metadata = [
        "Summary: hubctl, the command line for a Hub's members, without the Hub's server.",
        f"Requires-Python: {hub.metadata['Requires-Python']}",
        *(f"Requires-Dist: {each}" for each in requirements),
    ]
    # Installers skip a version that they have, and cache by URL, so any change of content must change the version.
    digest = hashlib.sha256(_lines(*metadata, *_record(sources))).hexdigest()
    # The letter keeps installers from reading a digest of digits alone as a number, and dropping its leading zeros.
    version = f"{hub.version}+h{digest[:12]}"
    name = f"{CLI_DISTRIBUTION.replace('-', '_')}-{version}"
    dist_info = {
        "METADATA": _lines("Metadata-Version: 2.1", f"Name: {CLI_DISTRIBUTION}", f"Version: {version}", *metadata),
        "WHEEL": _lines("Wheel-Version: 1.0", f"Generator: {hub.name}", "Root-Is-Purelib: true", "Tag: py3-none-any"),
        "entry_points.txt": _lines("[console_scripts]", f"hubctl = {hub.entry_points['hubctl'].value}"),
    }
    files = dict(sorted(sources.items())) | {f"{name}.dist-info/{each}": dist_info[each] for each in dist_info}
    record = f"{name}.dist-info/RECORD"
    files[record] = _lines(*_record(files), f"{record},,")
    return Wheel(version, f"{name}-py3-none-any.whl", _zip(files))


def _source_files() -> Iterator[tuple[str, bytes]]:
    for package in PACKAGES:
        # This finds the package without importing it.
        spec = find_spec(package)
        assert spec and spec.origin
        folder = Path(spec.origin).parent
        for file in folder.rglob("*.py"):
            path = file.relative_to(folder.parent)
            # Only modules: a checkout may also hold an editor's files, such as .#main.py.
            if all(part.isidentifier() for part in path.with_suffix("").parts):
                yield path.as_posix(), file.read_bytes()


def _is_hubctls(requirement: str) -> bool:
    return re.split(r"[^\w.-]", requirement)[0] in DEPENDENCIES and "extra ==" not in requirement


def _record(files: Mapping[str, bytes]) -> Iterator[str]:
    for path, content in sorted(files.items()):
        digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
        yield f"{path},sha256={digest},{len(content)}"


def _lines(*lines: str) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode()


def _zip(files: Mapping[str, bytes]) -> bytes:
    """The entries are undated and uncompressed, because zlib's output differs between machines."""
    buffer = io.BytesIO()
    with ZipFile(buffer, "w") as archive:
        for path, content in files.items():
            entry = ZipInfo(path)
            entry.external_attr = (stat.S_IFREG | 0o644) << 16
            archive.writestr(entry, content)
    return buffer.getvalue()
