"""Reads what `uv pip compile --generate-hashes` writes into a Lock, whose text is one requirement a line."""

from __future__ import annotations

import re

from packaging.utils import canonicalize_name

from formats.hosted.locks import Lock, LockedPackage
from formats.hosted.registries.npm_packages import foreign_dependency
from formats.refusal import Refusal

_NAME = r"[A-Za-z0-9][\w.-]{0,200}"
_PINNED = re.compile(rf"({_NAME})==(\d[\w.!+]{{0,200}})((?: +--hash=\w+:[0-9a-f]+)*)", re.ASCII)


def read_pypi_lock(text: str, package: str) -> Lock:
    """Anything but a pinned name is refused, since a requirements file can also name indexes, files and options."""
    lines = (line.strip() for line in text.replace("\\\n", " ").split("\n"))
    packages = sorted({_locked(line) for line in lines if line and not line.startswith("#")})
    if canonicalize_name(package) not in {each.name for each in packages}:
        raise Refusal(f"The lock doesn't hold {package}.")
    pins = (f"{each.name}=={each.version} --hash={' --hash='.join(each.hashes)}\n" for each in packages)
    return Lock("pypi", tuple(packages), "".join(pins))


def _locked(line: str) -> LockedPackage:
    if direct := re.match(rf"({_NAME}) *@", line, re.ASCII):
        raise foreign_dependency("The package", direct[1])
    if not (pinned := _PINNED.fullmatch(line)):
        raise Refusal("The lock holds a line that is not a package with its version.")
    if not (hashes := set(re.findall(r"sha256:[0-9a-f]{64}\b", pinned[3]))):
        raise Refusal(f"The index gives no SHA-256 hash for {pinned[1]}, so its files can't be pinned.", code="no_hash")
    return LockedPackage(canonicalize_name(pinned[1]), pinned[2], tuple(sorted(hashes)))
