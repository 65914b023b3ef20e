"""A package's whole dependency tree, with exact versions and hashes."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

from formats.hosted.program import Registry, sha256_of


@dataclass(frozen=True, order=True)
class LockedPackage:
    name: str
    version: str
    # npm's integrity, or sha256:<hex> for each wheel that may be installed.
    hashes: tuple[str, ...]


@dataclass(frozen=True)
class Lock:
    registry: Registry
    # Sorted, and with the server's own package. They are read from `text`, for people to see.
    packages: tuple[LockedPackage, ...]
    # What npm or uv installs from. It names no registry, so that a mirror gives the same build.
    text: str

    @cached_property
    def sha256(self) -> str:
        return sha256_of(self.as_data())

    def as_data(self) -> dict[str, Any]:
        return {"registry": self.registry, "packages": [asdict(each) for each in self.packages], "text": self.text}

    @classmethod
    def from_stored(cls, data: dict[str, Any]) -> Lock:
        packages = (LockedPackage(each["name"], each["version"], tuple(each["hashes"])) for each in data["packages"])
        return cls(data["registry"], tuple(packages), data["text"])
