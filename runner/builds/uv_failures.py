"""Says why uv failed, and what to do. uv explains only in prose, which is passed on whenever it isn't recognized."""

from __future__ import annotations

import re

from formats.hosted.registries.npm_packages import foreign_dependency
from formats.refusal import Refusal
from runner.builds import installer
from runner.builds.mirror import hash_differs
from runner.builds.workspace import one_line

_DECORATION = re.compile(r"[\u2500-\u25ff\u00d7]|^Using .*? environment at: \S+|error:")


def explain(stderr: str, unknown_names: list[str], python_version: str) -> Refusal:
    said = " ".join(stderr.split())
    if found := re.search(r"Hash mismatch for `([^`]+)`", said):
        return hash_differs(found[1].replace("==", " "))
    if found := re.search(r"Package `([^`]+)` was included as a URL dependency", said):
        return foreign_dependency("The package", found[1])
    if unknown := next((each for each in unknown_names if f" {each} was not found" in said), None):
        return installer.unknown_dependency(unknown)
    if found := re.search(r"Wheels are required for `([^`]+)`", said):
        return source_only(f"It needs {one_line(found[1])}, which has no wheel for this runner.")
    if found := re.search(r"does not satisfy Python(\S+) and (?:all versions of )?([\w.-]+)", said):
        return installer.needs_newer(f"Its dependency {one_line(found[2])}", "Python", found[1], python_version)
    # uv words it so when the index does not say which Python a file needs.
    if found := re.search(r"([\w.-]+)==(\S+) requires Python (\S+?),? ", said):
        return installer.needs_newer(one_line(f"{found[1]} {found[2]}"), "Python", found[3], python_version)
    return installer.cannot_install("uv", _DECORATION.sub("", said))


def source_only(sentence: str) -> Refusal:
    return Refusal(
        f"{sentence} Building one would run its code. Choose a version that has a wheel, or run it as a plugin's "
        "local server.",
        field="package",
        code="source_only",
    )
