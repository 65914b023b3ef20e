"""Says why a machine can't have the sandbox, and what to do about it."""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from pathlib import Path

from runner.sandbox.filters import ARCHITECTURES

_THEN = "and restart the Hub or its runner. Or attach a runner on another machine with HUB_RUNNER_URL"
# A kernel setting, the value at which it forbids user namespaces, and the cure.
_SWITCHES = (
    ("user/max_user_namespaces", "0", "Set the sysctl user.max_user_namespaces to 10000"),
    ("kernel/unprivileged_userns_clone", "0", "Set the sysctl kernel.unprivileged_userns_clone to 1"),
    (
        "kernel/apparmor_restrict_unprivileged_userns",
        "1",
        "Give bwrap the AppArmor profile in the manual of hosted servers",
    ),
)
_CONTAINER_MARKS = (".dockerenv", "run/.containerenv", "run/secrets/kubernetes.io")


def missing_part(bwrap: str | None) -> str:
    if sys.platform != "linux" or os.uname().machine not in ARCHITECTURES:
        return (
            "Hosted servers need a sandbox, which works only on Linux for x86-64 or ARM64. "
            "Run `hubctl runner` on such a machine, and attach it with HUB_RUNNER_URL."
        )
    if not bwrap:
        return (
            "Hosted servers need bubblewrap for their sandbox, and the runner's PATH has no bwrap. "
            f"Install it (`apt install bubblewrap`) {_THEN}."
        )
    return ""


def explain_failure(failure: str, root: Path = Path("/")) -> str:
    """`failure` is the sentence from a start that failed."""
    return f"{failure} {_cure(root)}, {_THEN}."


def _cure(root: Path) -> str:
    if any((root / mark).exists() for mark in _CONTAINER_MARKS):
        return (
            "Let the container make user namespaces, with the security options seccomp=unconfined, "
            "apparmor=unconfined and systempaths=unconfined"
        )
    for name, forbidding, cure in _SWITCHES:
        with suppress(OSError):
            if (root / "proc/sys" / name).read_text().strip() == forbidding:
                return cure
    return "Install bubblewrap 0.6 or later, not setuid, let the runner's user make user namespaces"
