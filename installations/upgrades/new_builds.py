"""What a preview and the change log say when a hosted server gets another build."""

from __future__ import annotations

from dataclasses import dataclass, field

from formats.hosted.origins import SHORT_DIGEST_LENGTH
from formats.hosted.program import Program
from formats.hosted.tree_changes import TreeChange
from formats.manifests.definition import Definition
from formats.text import quoted_line
from installations.upgrades.resealing import moved_slots
from packages.differences import Change
from packages.hosted.locks import changes_in_tree
from policy.endpoints.lookups import endpoint_at

MAX_DEPENDENCIES_LOGGED = 20
_NO_VALUE_FOLLOWS = (
    " No value follows, because whoever entered it did not agree to that: each is cleared, and must be entered again."
)


@dataclass(frozen=True)
class BuildChange:
    changes: list[Change] = field(default_factory=list)
    tree: list[TreeChange] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    needs_approval: bool = False

    @property
    def for_log(self) -> list[str]:
        """Clauses to follow the changed fields."""
        named = [quoted_line(str(each)) for each in self.tree[:MAX_DEPENDENCIES_LOGGED]]
        if more := len(self.tree) - len(named):
            named.append(f"and {more:,} more")
        said = [f"dependencies: {', '.join(named)}"] if named else []
        return [*said, "an operator must approve the new build"] if self.needs_approval else said


def build_change(old: Definition, new: Definition) -> BuildChange:
    """Empty for a remote server, and for an edit that leaves the digest alone."""
    was, now = old.program, new.program
    if not (was and now) or was.digest == now.digest:
        return BuildChange()
    tree, needs_approval = changes_in_tree(was, now), awaits_approval(new)
    warnings = _on_values(old, new, was, now)
    if swapped := [each.name for each in tree if each.kind == "other_hashes"]:
        warnings.append(
            f"The registry has other files than before for the same version of {quoted_line(', '.join(swapped))}. "
            "Find out why before you trust them."
        )
    if needs_approval:
        # A Session whose values are cleared or sealed again can't go on with its build.
        goes_on = " Running Sessions keep the build that they have." if old.slots.keys() <= new.slots.keys() else ""
        warnings.append(
            f"This is a new build, which new Sessions can't use until an operator has approved it.{goes_on}"
        )
    digests = (each.digest[:SHORT_DIGEST_LENGTH] for each in (was, now))
    return BuildChange([Change("digest", "Build", *digests)], tree, warnings, needs_approval)


def awaits_approval(definition: Definition) -> bool:
    return bool(definition.program) and endpoint_at(definition.origin) is None


def _on_values(old: Definition, new: Definition, was: Program, now: Program) -> list[str]:
    if moved_slots(old, new):
        return [
            "Values are kept, but no longer given to a build that can reach the removed hosts. "
            "So running Sessions need a Restart to use this server."
        ]
    cleared = _NO_VALUE_FOLLOWS if old.secrets else ""
    if not was.is_same_package(now):
        return [f"It will run another package, {now.package_label}. Make sure that you trust its maker.{cleared}"]
    if added := [str(host) for host in now.hosts if host not in was.hosts]:
        return [f"It will be able to reach {', '.join(added)}.{cleared}"]
    return []
