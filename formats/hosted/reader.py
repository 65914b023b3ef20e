"""Reads the `hosted` object that describes a hosted server, and lists every problem of it."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from formats.hosted import package_specs
from formats.hosted.fields import Fields
from formats.hosted.hosts import parse_host
from formats.hosted.program import REGISTRY_NAMES, Program, Registry
from formats.hosted.run_settings import MAX_SECRETS, one_line, read_run_settings
from formats.hosted.values.credentials import IsSetting, take_out_credentials
from formats.manifests.definition import Definition
from formats.manifests.reader import MAX_FILE_BYTES, MAX_PROBLEMS
from formats.manifests.rules import MAX_DESCRIPTION_LENGTH, MAX_NAME_LENGTH
from formats.refusal import Problem, Refusal

MAX_HOSTS = 50
# For extras, and for other requirements.
MAX_REQUIREMENTS = 20

_PACKAGE_FIELDS = ("registry", "package", "version", "extras", "requirements")
_FIELDS = ("name", "description", *_PACKAGE_FIELDS, "command", "args", "env", "secrets", "hosts")
# The API gives these too. They are ignored, so that its object can be edited and sent back.
_READ_ONLY_FIELDS = ("publisher", "notes", "dependencies")
_COMMAND = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.+-]{0,213}")
_NO_IMAGES = (
    "can't be Docker or OCI: the Hub hosts packages, not images. Use the server's npm or PyPI package if it has one. "
    "Otherwise run the image yourself behind an HTTP bridge, and add its URL."
)


@dataclass(frozen=True)
class Hosted:
    name: str
    description: str
    # Not yet resolved, and free of anything that looks like a credential.
    program: Program
    # Sentences for the Draft, on the values that were turned into secrets.
    notes: list[str]


def parse_hosted(data: object, is_setting: IsSetting | None = None) -> Hosted:
    problems: list[Problem] = []
    fields = Fields(data, ("hosted",), (*_FIELDS, *_READ_ONLY_FIELDS), problems)
    name = fields.text("name", partial(one_line, MAX_NAME_LENGTH), is_required=True)
    description = fields.text("description", partial(one_line, MAX_DESCRIPTION_LENGTH))
    program = _read_package(fields)
    command = fields.text("command", _command)
    args, env, secrets = read_run_settings(fields)
    hosts = tuple(sorted(set(fields.each("hosts", MAX_HOSTS, parse_host))))
    program = replace(program, command=command, args=args, env=env, secrets=secrets, hosts=hosts)
    if len(json.dumps(program.as_data(), ensure_ascii=False).encode()) > MAX_FILE_BYTES:
        fields.refuse((), "is larger than 64 KiB.", "too_large")
    if problems:
        raise Refusal(*problems[:MAX_PROBLEMS])
    program, notes = take_out_credentials(program, is_setting)
    if len(program.secrets) > MAX_SECRETS:
        too_many = f"must have at most {MAX_SECRETS} entries, counting the values that look like credentials."
        raise Refusal(Problem.about(("hosted", "secrets"), too_many, "too_large"))
    return Hosted(name, description, program, notes)


def hosted_data(definition: Definition) -> dict[str, Any]:
    """The `hosted` object of a server, from which an edit starts."""
    assert definition.program
    data = {"name": definition.display_name, "description": definition.description} | definition.program.as_data()
    return {name: data[name] for name in _FIELDS}


def _read_package(fields: Fields) -> Program:
    named = fields.text("registry", _registry, is_required=True)
    spec = fields.text("package", partial(one_line, 2 * package_specs.MAX_PACKAGE_LENGTH), is_required=True)
    if not named:
        # The rules for the rest depend on the registry.
        return Program("npm", "")
    registry: Registry = "npm" if named == "npm" else "pypi"
    read_version = partial(package_specs.wanted_version, registry)
    name, extras_in_spec, version_in_spec = package_specs.split_spec(registry, spec)
    package = spec and fields.checked(("package",), name, partial(package_specs.package_name, registry))
    version = fields.text("version", read_version)
    if package and version_in_spec:
        in_spec = fields.checked(("package",), version_in_spec, read_version)
        if in_spec and version and in_spec != version:
            fields.refuse(("version",), "differs from the version in the package's name: give it once.")
        version = version or in_spec or ""
    extras = fields.each("extras", MAX_REQUIREMENTS, package_specs.extra_name)
    extras += [fields.checked(("package",), each, package_specs.extra_name) or "" for each in extras_in_spec]
    requirements = fields.each("requirements", MAX_REQUIREMENTS, package_specs.requirement)
    for field, given in [("extras", extras), ("requirements", requirements)]:
        if given and registry == "npm":
            fields.refuse((field,), "are only for PyPI packages.")
    return Program(
        registry, package or "", version, extras=tuple(sorted(set(extras))), requirements=tuple(sorted({*requirements}))
    )


def _registry(text: str) -> str:
    if text.lower() in ("docker", "oci"):
        raise Refusal(_NO_IMAGES)
    if text.lower() not in REGISTRY_NAMES:
        raise Refusal('must be "npm" or "pypi".')
    return text.lower()


def _command(text: str) -> str:
    if not _COMMAND.fullmatch(text):
        raise Refusal("must be the name of one of the package's commands, with no path. Arguments go in args.")
    return text
