"""Compares the dependency trees of two locks."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Literal

from formats.hosted.locks import Lock

Kind = Literal["other_hashes", "more_files", "added", "removed", "new_version"]
# In the order in which people should look at them.
_WORDS: dict[Kind, str] = {
    "other_hashes": "same version with other hashes",
    "more_files": "same version with more wheels",
    "added": "added",
    "removed": "removed",
    "new_version": "new version",
}


@dataclass(frozen=True)
class TreeChange:
    name: str
    kind: Kind
    # Versions, with commas between them: npm may install several of one package.
    before: str
    after: str

    @property
    def words(self) -> str:
        return _WORDS[self.kind]

    @property
    def versions(self) -> str:
        return f"{self.before} to {self.after}" if self.kind == "new_version" else self.before or self.after

    def __str__(self) -> str:
        return f"{self.name} {self.versions} ({self.words})"


def tree_changes(old: Lock, new: Lock) -> list[TreeChange]:
    before, after = _hashes(old), _hashes(new)
    found = []
    for registry, name in before.keys() | after.keys():
        was, now = before[registry, name], after[registry, name]
        if was.keys() != now.keys():
            kind: Kind = "new_version" if was and now else "added" if now else "removed"
            found.append(TreeChange(name, kind, ", ".join(was), ", ".join(now)))
        for version in (each for each in was if now.get(each, was[each]) != was[each]):
            # PyPI never replaces a file, but makers do add wheels to a release, as for a new Python.
            kind = "more_files" if registry == "pypi" and was[version] < now[version] else "other_hashes"
            found.append(TreeChange(name, kind, version, version))
    return sorted(found, key=lambda each: (list(_WORDS).index(each.kind), each.name, each.before))


def tree_summary(found: list[TreeChange]) -> str:
    """Such as "added: 2, new version: 5"."""
    return ", ".join(f"{words}: {number}" for words, number in Counter(each.words for each in found).items())


def _hashes(lock: Lock) -> dict[tuple[str, str], dict[str, set[str]]]:
    """By registry and name, and then by version."""
    found: dict[tuple[str, str], dict[str, set[str]]] = defaultdict(dict)
    for each in lock.packages:
        found[lock.registry, each.name].setdefault(each.version, set()).update(each.hashes)
    return found
