"""Begins Drafts of hosted servers, and reads them: the runner resolves the package to a lock."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from django.utils import timezone

from core.changes import change
from formats.hosted.package_specs import version_order
from formats.hosted.program import AboutPackage, Program
from formats.hosted.reader import hosted_data, parse_hosted
from formats.hosted.runner_api import Resolution
from formats.hosted.values.credentials import settings_of
from formats.json_values import line_of
from formats.manifests.definition import Definition, Package
from formats.manifests.ids import id_for_name
from formats.manifests.rules import MAX_DESCRIPTION_LENGTH, MAX_NAME_LENGTH
from formats.refusal import Problem, Refusal
from packages import draft_lifecycle
from packages.drafts import begin_draft, edit_base, package_fields, publisher_notes, server_to_upgrade
from packages.hosted import runner_client
from packages.hosted.locks import store_lock
from packages.models import Draft, Server, SourceKind
from packages.new_servers import fields_with_a_free_name
from workspaces.models import User


def draft_from_hosted(
    data: object,
    *,
    server: Server | None = None,
    base_id: int | None = None,
    relock: bool = False,
    notes: Iterable[str] = (),
    free_name: bool = False,
    keeps_ids: bool = False,
    actor: User,
    **fields: Any,
) -> Draft:
    """Makes a hosted server, or edits one. `base_id` is the id of the Revision shown, if not the current one.

    While the package, version and requirements stay, so does the lock, unless `relock` is set. With `free_name`, a
    name that is taken gets a number. `keeps_ids` is for a caller who declares the secrets: a value that only looks
    random then stays a setting.
    """
    base = edit_base(server, base_id, is_hosted=True)
    state, old = Draft.State.READING, base.definition.program if base else None
    hosted = parse_hosted(data, (lambda _: True) if keeps_ids else settings_of(old))
    server_id = server.pk if server else id_for_name(hosted.name, hosted.program.package)
    definition = Definition.hosted(server_id, hosted.name, hosted.program, hosted.description)
    if base and old and not relock and _asks_for_same_packages(old, hosted.program):
        if version_order(old.registry, old.version, hosted.program.version) == 0:
            state, definition = Draft.State.READY, _with_lock_of(base.definition, definition)
        else:
            # This tells the job to keep the lock, if what is asked for turns out to be the same version.
            definition = definition.with_program(replace(hosted.program, lock_sha256=old.lock_sha256))
    fields |= _fields(server_id, definition) | {"state": state, "notes": [*notes, *hosted.notes]}
    fields["notes"] += publisher_notes(server, definition)
    if free_name and not server:
        fields |= fields_with_a_free_name(definition, fields["notes"])
    return begin_draft(actor, server, source_kind=SourceKind.HUB, base=base, **fields)


def draft_of_newer_version(server: Server, *, actor: User) -> Draft:
    """The Upgrade that packages.newer_versions found, with everything else as it is."""
    definition = server.definition
    if not (definition.program and server.newer_ref):
        raise Refusal(f"No newer version of {server} is known: check for one first.")
    data = hosted_data(definition) | {"version": server.newer_ref}
    # What nobody chose follows the package.
    if len(definition.about.commands) == 1:
        del data["command"]
    if definition.description == definition.about.description:
        del data["description"]
    return draft_from_hosted(data, server=server, actor=actor)


def read_hosted_draft(draft: Draft) -> None:
    with draft_lifecycle.reading(draft):
        # A name that is taken is refused before the wait for the registry.
        if not draft.meant_for:
            server_to_upgrade(draft)
        asked = draft.definition
        assert asked.program
        kept = draft.base.definition if draft.base and asked.program.lock_sha256 else None
        try:
            resolution = runner_client.resolve(replace(asked.program, lock_sha256=""))
        except Refusal as refusal:
            if kept is None or asked.program.version:
                raise
            note = f"It stays at its version, because the newest could not be read: {' '.join(refusal.problems)}"
            _mark_ready(draft, _with_lock_of(kept, asked), note)
            return
        if kept and kept.program and kept.program.version == resolution.program.version:
            _mark_ready(draft, _with_lock_of(kept, asked))
        else:
            apply_resolution(draft, resolution)


@change()
def apply_resolution(draft: Draft, resolution: Resolution) -> None:
    asked, found = draft.definition, resolution.program
    assert asked.program
    program = replace(asked.program, version=found.version, command=found.command, lock_sha256=resolution.lock.sha256)
    about = AboutPackage(
        description=line_of(resolution.description, MAX_DESCRIPTION_LENGTH),
        publisher=line_of(resolution.publisher, 2 * MAX_NAME_LENGTH),
        commands=resolution.commands,
        notes=tuple(map(line_of, resolution.notes)),
    )
    store_lock(resolution.lock)
    _mark_ready(draft, _resolved(asked, program, about))


def _asks_for_same_packages(old: Program, new: Program) -> bool:
    return old.is_same_package(new) and (old.extras, old.requirements) == (new.extras, new.requirements)


def _with_lock_of(base: Definition, asked: Definition) -> Definition:
    old, new = base.program, asked.program
    assert old and new
    command, offered = new.command or old.command, base.about.commands
    if offered and command not in (old.command, *offered):
        problem = f"must be a command of {old.package} {old.version}: {line_of(', '.join(offered))}."
        raise Refusal(Problem.about(("hosted", "command"), problem))
    return _resolved(asked, replace(new, version=old.version, command=command, lock_sha256=old.lock_sha256), base.about)


def _resolved(asked: Definition, program: Program, about: AboutPackage) -> Definition:
    return replace(asked.with_program(program), description=asked.description or about.description, about=about)


def _mark_ready(draft: Draft, definition: Definition, *notes: str) -> None:
    # Resolving can take minutes, which should not come out of the time that its person has to confirm it.
    expires_at = timezone.now() + draft_lifecycle.LIFETIME
    fields = _fields(draft.name, definition)
    draft_lifecycle.mark_ready(draft, **fields, notes=[*draft.notes, *notes], expires_at=expires_at)


def _fields(server_id: str, definition: Definition) -> dict[str, Any]:
    assert definition.program
    return package_fields(Package(server_id, definition.program.version, definition))
