"""Compares two definitions of an MCP server, field by field, for previews and the change log."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Protocol

from semver import Version

from formats.credential_detection import looks_like_a_credential, looks_random
from formats.hosted.origins import SHORT_DIGEST_LENGTH
from formats.hosted.package_specs import version_order
from formats.hosted.program import Program, words_as_line
from formats.manifests.definition import Definition, HeaderSecret, Package
from formats.text import counted, quoted_line
from formats.urls.origins import origin_of


@dataclass(frozen=True)
class Change:
    """`field` is the manifest's path and `label` its name for people. An absent side is empty."""

    field: str
    label: str
    before: str
    after: str

    def __str__(self) -> str:
        before, after = (f"“{text}”" if text else "nothing" for text in (self.before, self.after))
        return f"{self.label} from {before} to {after}"


def changes(old: Definition, new: Definition) -> list[Change]:
    compared = [
        Change("displayName", "Name", old.display_name, new.display_name),
        Change("description", "Description", old.description, new.description),
        Change("icon", "Icon", old.icon, new.icon),
    ]
    if old.program and new.program:
        compared += _program_fields(old.program, new.program)
        compared.append(Change("hosted.publisher", "Publisher", old.about.publisher, new.about.publisher))
    else:
        compared += _remote_fields(old, new)
    return [change for change in compared if change.before != change.after]


def _program_fields(old: Program, new: Program) -> list[Change]:
    before, after = _program_texts(old), _program_texts(new)
    return [Change(*named, before.get(named, ""), after.get(named, "")) for named in before | after]


def _program_texts(program: Program) -> dict[tuple[str, str], str]:
    """By field and label."""
    texts = {
        ("hosted.package", "Package"): program.package_label,
        ("version", "Version"): program.version,
        ("hosted.extras", "Extras"): ", ".join(program.extras),
        ("hosted.requirements", "Other requirements"): ", ".join(program.requirements),
        ("hosted.lock", "Lock"): program.lock_sha256[:SHORT_DIGEST_LENGTH],
        ("hosted.command", "Command"): program.command,
        ("hosted.args", "Arguments"): words_as_line(program.args),
        ("hosted.hosts", "Hosts"): ", ".join(map(str, program.hosts)),
    }
    texts |= {(f"hosted.env.{name}", f"Variable {name}"): words_as_line([value]) for name, value in program.env.items()}
    for secret in program.secrets:
        places = [secret.env] * bool(secret.env) + ["an argument"] * (secret in program.secrets_in_args)
        texts[f"hosted.secrets.{secret.key}", f"Secret {secret.key}"] = f"{secret.title}, in {' and '.join(places)}"
    return texts


def _remote_fields(old: Definition, new: Definition) -> list[Change]:
    compared = [
        Change("mcp.url", "URL", old.url, new.url),
        Change("mcp.transport", "Transport", old.transport, new.transport),
        Change("auth.type", "Authentication", old.auth_type, new.auth_type),
        Change("auth.scopes", "OAuth scopes", " ".join(old.scopes), " ".join(new.scopes)),
    ]
    for name in old.header_templates | new.header_templates:
        sent = (side.header_templates.get(name, "") for side in (old, new))
        compared.append(Change(f"mcp.headers.{name}", f"Header {name}", *sent))
    for name in old.default_headers | new.default_headers:
        values = (side.default_headers.get(name, "") for side in (old, new))
        compared.append(Change(f"mcp.defaultHeaders.{name}", f"Default header {name}", *values))
    before, after = ({secret.key: secret for secret in side.secrets} for side in (old, new))
    for key, secret in (before | after).items():
        field, was, now = f"auth.headers.{key}", before.get(key), after.get(key)
        if was and now:
            compared += [
                Change(f"{field}.title", f"{secret.title}: title", was.title, now.title),
                Change(f"{field}.header", f"{secret.title}: header", was.header, now.header),
                Change(f"{field}.template", f"{secret.title}: template", was.template, now.template),
            ]
        else:
            compared.append(Change(field, f"Header secret {secret.title}", _header_line(was), _header_line(now)))
    return compared


def describe_for_log(found: Iterable[Change]) -> str:
    """The log can't be edited, so this leaves out any text that might be a credential written into a definition."""
    return "; ".join(map(_describe_one_for_log, found))


def _describe_one_for_log(change: Change) -> str:
    if change.field.startswith("mcp.headers."):
        return f"{change.label} {'added' if not change.before else 'changed' if change.after else 'removed'}"
    before, after = _without_credentials(change, change.before), _without_credentials(change, change.after)
    return f"{change.label} changed" if before == after else str(replace(change, before=before, after=after))


def _without_credentials(change: Change, text: str) -> str:
    if change.field in ("mcp.url", "icon") and text.lower().startswith(("http://", "https://")):
        plain = text.partition("?")[0]
        if looks_like_a_credential(plain):
            return f"{origin_of(plain.partition('#')[0])}/…"
        return text if plain == text else f"{plain}?…"
    if change.field.startswith("mcp.defaultHeaders."):
        return "…" if looks_like_a_credential(text) else text
    if change.field.startswith("auth.headers."):
        return " ".join("…" if looks_random(word) else word for word in text.split(" "))
    if change.field.startswith(("hosted.args", "hosted.env.")):
        return quoted_line(" ".join("…" if looks_random(word) else word for word in text.split(" ")))
    return text


class Versioned(Protocol):
    @property
    def version(self) -> str: ...
    @property
    def commit(self) -> str: ...


def version_changes(old: Versioned, new: Versioned) -> list[Change]:
    pairs = [("version", "Version", old.version, new.version), ("commit", "Commit", old.commit, new.commit)]
    return [Change(*pair) for pair in pairs if pair[2] != pair[3]]


def source_changes(old: Package, old_ref: str, new: Package, new_ref: str) -> list[Change]:
    """What an Upgrade changes outside the two files: the ref that the Hub watches, and the icon's file."""
    compared = [
        Change("ref", "Ref", old_ref or "the default branch", new_ref or "the default branch"),
        Change("icon_file", "Icon file", _file_summary(old.icon_file), _file_summary(new.icon_file)),
    ]
    return [change for change in compared if change.before != change.after]


def version_warnings(old: Package, new: Package) -> list[str]:
    if (was := old.definition.program) and (now := new.definition.program):
        is_lower = was.is_same_package(now) and version_order(now.registry, now.version, was.version) == -1
        return [f"Version {now.version} is lower than the current {was.version}."] if is_lower else []
    # A remote Hub-only server has no version.
    if not (old.version and new.version):
        return []
    if Version.parse(new.version) < Version.parse(old.version):
        return [f"Version {new.version} is lower than the current {old.version}."]
    # A folder upload never carries the icon's file, so its absence is no change.
    new_icon = None not in (old.icon_file, new.icon_file) and old.icon_file != new.icon_file
    if new.version == old.version and (new_icon or changes(old.definition, new.definition)):
        return [f"The package has changed, but its version is still {old.version}."]
    return []


def default_header_warnings(old: Definition, new: Definition) -> list[str]:
    if old.default_headers == new.default_headers:
        return []
    return ["Default headers reach only new Installations. The existing ones keep the plain headers that they have."]


def keeps_accounts(old: Definition, new: Definition) -> bool:
    # A hosted server has no accounts to lose.
    return bool(old.program and new.program) or (old.origin, old.auth_type) == (new.origin, new.auth_type)


def _file_summary(file: bytes | None) -> str:
    return f"{counted(len(file), 'byte')} (SHA-256 {hashlib.sha256(file).hexdigest()[:12]})" if file else ""


def _header_line(secret: HeaderSecret | None) -> str:
    return f"{secret.header}: {secret.template}" if secret else ""
