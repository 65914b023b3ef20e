"""What a hosted server runs. Its digest covers all of that, and is what an operator approves."""

from __future__ import annotations

import hashlib
import json
import re
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

Registry = Literal["npm", "pypi"]
REGISTRY_NAMES = {"npm": "npm", "pypi": "PyPI"}
DEFAULT_PORT = 443
_PLAIN_WORD = re.compile(r"[\w@%+=:,./{}-]+", re.ASCII)
_PLACEHOLDER = re.compile(r"\{(\w+)\}")


@dataclass(frozen=True, order=True)
class Host:
    # A name in lower case, or an address in its shortest form and without brackets.
    name: str
    port: int = DEFAULT_PORT

    def __str__(self) -> str:
        return f"[{self.name}]:{self.port}" if ":" in self.name else f"{self.name}:{self.port}"

    @classmethod
    def from_stored(cls, text: str) -> Host:
        name, _, port = text.rpartition(":")
        return cls(name.strip("[]"), int(port))


@dataclass(frozen=True)
class ProgramSecret:
    key: str
    title: str
    # The variable that holds it. Empty if it stands only in an argument, as {key}.
    env: str = ""

    @property
    def placeholder(self) -> str:
        return f"{{{self.key}}}"


@dataclass(frozen=True)
class Program:
    """Until a Draft has been read, `version` may be a range or empty, and `command` and `lock_sha256` empty."""

    registry: Registry
    package: str
    version: str = ""
    command: str = ""
    args: tuple[str, ...] = ()
    env: dict[str, str] = field(default_factory=dict, hash=False)
    secrets: tuple[ProgramSecret, ...] = ()
    hosts: tuple[Host, ...] = ()
    # For PyPI: the package's extras, and other requirements, as `uvx --with` takes them.
    extras: tuple[str, ...] = ()
    requirements: tuple[str, ...] = ()
    lock_sha256: str = ""

    @cached_property
    def digest(self) -> str:
        """Approvals are stored by it, so the form that is hashed must never change."""
        secrets = sorted((each.key, each.env) for each in self.secrets)
        code = [self.registry, self.package, self.version, self.lock_sha256, self.command]
        return sha256_of([*code, self.args, self.env, secrets, sorted(map(str, self.hosts))])

    @cached_property
    def place(self) -> str:
        """The package and hosts, to which its secrets' values are sealed. This form must never change either."""
        return f"{self.registry}:{self.package}#{sha256_of(sorted(map(str, self.hosts)))}"

    @property
    def registry_name(self) -> str:
        return REGISTRY_NAMES[self.registry]

    @property
    def package_label(self) -> str:
        return f"{self.package} on {self.registry_name}"

    @property
    def command_line(self) -> str:
        return words_as_line([self.command, *self.args])

    def is_same_package(self, other: Program) -> bool:
        return (self.registry, self.package) == (other.registry, other.package)

    def filled_args(self, values: Mapping[str, str]) -> list[str]:
        """`values` are the secrets', by key. Other text in braces stays as it is."""
        return [_PLACEHOLDER.sub(lambda found: values.get(found[1], found[0]), each) for each in self.args]

    def filled_env(self, values: Mapping[str, str]) -> dict[str, str]:
        return self.env | {each.env: values[each.key] for each in self.secrets if each.env}

    @property
    def secrets_in_args(self) -> list[ProgramSecret]:
        named = {key for each in self.args for key in _PLACEHOLDER.findall(each)}
        return [each for each in self.secrets if each.key in named]

    def as_data(self) -> dict[str, Any]:
        return {
            "registry": self.registry,
            "package": self.package,
            "version": self.version,
            "command": self.command,
            "args": list(self.args),
            "env": self.env,
            "secrets": [dict(vars(each)) for each in self.secrets],
            "hosts": [str(each) for each in self.hosts],
            "extras": list(self.extras),
            "requirements": list(self.requirements),
            "lock_sha256": self.lock_sha256,
        }

    @classmethod
    def from_stored(cls, data: dict[str, Any]) -> Program:
        """The reverse of `as_data`. Nothing is validated, because a stored Revision must always open."""
        lists: dict[str, Any] = {name: tuple(data[name]) for name in ("args", "extras", "requirements")}
        lists["secrets"] = tuple(ProgramSecret(**each) for each in data["secrets"])
        lists["hosts"] = tuple(map(Host.from_stored, data["hosts"]))
        return cls(**data | lists)


@dataclass(frozen=True)
class AboutPackage:
    """What was learnt of a package when it was resolved. It is for people, and no part of the digest."""

    description: str = ""
    publisher: str = ""
    commands: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    def as_data(self) -> dict[str, Any]:
        return vars(self) | {"commands": list(self.commands), "notes": list(self.notes)}

    @classmethod
    def from_stored(cls, data: dict[str, Any]) -> AboutPackage:
        return cls(data["description"], data["publisher"], tuple(data["commands"]), tuple(data["notes"]))


def words_as_line(words: Iterable[str]) -> str:
    """For people: quoted as for a shell, except that a secret's {key} needs no quotes. No shell ever reads it."""
    return " ".join(each if _PLAIN_WORD.fullmatch(each) else shlex.quote(each) for each in words)


def sha256_of(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, separators=(",", ":")).encode()).hexdigest()
