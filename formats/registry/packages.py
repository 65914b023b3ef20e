"""Reads the packages of a server.json, of which the Hub can host those on npm and PyPI that speak stdio."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from packaging.utils import canonicalize_name

from formats.hosted.launching.commands import HostedCommand, hosted_of_package
from formats.hosted.launching.launchers import is_a_launchers_option, is_another_index, launched_by
from formats.hosted.program import REGISTRY_NAMES
from formats.json_values import line_of, object_of, objects_in, text_of
from formats.refusal import Problem, Refusal
from formats.registry.package_inputs import Filler, PackageInput, member
from formats.server_entries import MAX_ARGUMENTS
from formats.text import counted, quoted_line

MAX_PACKAGES = 10
_LAUNCHERS = {"npm": "npx", "pypi": "uvx"}
_OTHER_KINDS = {"oci": "a Docker image", "docker": "a Docker image", "mcpb": "a desktop bundle", "nuget": "on NuGet"}
_LISTS = ("runtimeArguments", "packageArguments", "environmentVariables")
_PACKAGE_NAME = re.compile(r"(@[\w.-]+/)?\w[\w.-]*", re.ASCII)
_MOST_NAMED = 8


@dataclass(frozen=True)
class ListedPackage:
    registry: str
    package: str
    version: str
    entry: dict[str, Any] = field(repr=False)

    @property
    def problem(self) -> str:
        """Why it can't be hosted, if it can't. The sentence continues "The server was left out:"."""
        if self.registry not in _LAUNCHERS:
            kind = _OTHER_KINDS.get(self.registry, "in another registry")
            return f"its package is {kind}, and the Hub hosts only packages from npm and PyPI."
        if not _PACKAGE_NAME.fullmatch(self.package):
            return "its package's name is not valid."
        if (object_of(self.entry.get("transport")).get("type") or "stdio") != "stdio":
            return "its package listens on a port, and the Hub hosts only those that speak stdio."
        if (index := text_of(member(self.entry, "registryBaseUrl"))) and is_another_index(index):
            return "its package is not in npm's or PyPI's public registry."
        if any(len(objects_in(member(self.entry, name))) > MAX_ARGUMENTS for name in _LISTS):
            return f"its package describes more than {MAX_ARGUMENTS} arguments or variables."
        return ""

    @property
    def label(self) -> str:
        return f"{self.package} on {REGISTRY_NAMES.get(self.registry, self.registry)}"

    @property
    def listed_as(self) -> str:
        """As in a hosted server's Definition."""
        return f"{self.registry}:{self.package if self.registry == 'npm' else canonicalize_name(self.package)}"

    @cached_property
    def inputs(self) -> list[PackageInput]:
        self._fill(filler := Filler({}, ()))
        return list(filler.inputs.values())

    def hosted(self, given: Mapping[str, str], wanted: Collection[str] = ()) -> HostedCommand:
        """The arguments are `Filler`'s, and have been checked. A refusal continues "The server was left out:"."""
        if self.problem:
            raise Refusal(self.problem)
        runtime, args, env = self._fill(filler := Filler(given, wanted))
        # Publishers also put the package itself, or its command, among the runtime's arguments.
        launched = launched_by(_LAUNCHERS[self.registry], [*runtime, self.package])
        assert launched is not None
        if canonicalize_name(launched.package) != canonicalize_name(self.package):
            raise Refusal("its runtime's arguments name another package than the one that it lists.")
        command = "" if launched.command == self.package else launched.command
        args = [*launched.args[:-1], *args]
        # A server.json in a repo often has a mark that its release fills in.
        version = self.version if re.match(r"v?\d[\w.+!-]*$", self.version) else ""
        launched = replace(launched, version=version, command=command, args=args)
        hosted = hosted_of_package(launched, env, filler.secrets.values())
        return replace(hosted, notes=[*hosted.notes, *_notes_on(filler.left_out)])

    def check_choices(self, given: Mapping[str, str], wanted: Collection[str]) -> None:
        """No refusal quotes a value."""
        inputs, problems = {each.name: each for each in self.inputs}, []
        for name, value in given.items():
            if (asked := inputs.get(name)) is None:
                text = "is not a setting of its package."
            elif asked.is_secret:
                text = "is a secret: each Installation enters its own value."
            elif asked.choices and value.strip() not in ("", *asked.choices):
                text = f"must be one of: {', '.join(asked.choices)}."
            else:
                continue
            problems.append(Problem(text, ("variables", quoted_line(name, 64)), subject=quoted_line(name, 64)))
        unknown = [quoted_line(name, 64) for name in wanted if name not in inputs]
        problems += [Problem("is not a secret of its package.", ("secrets",), subject=name) for name in unknown]
        if problems:
            raise Refusal(*problems)

    def _fill(self, filler: Filler) -> tuple[list[str], list[str], dict[str, str]]:
        """The launcher's arguments, the package's, and its plain variables."""
        of_runtime, of_package, variables = (objects_in(member(self.entry, name))[:MAX_ARGUMENTS] for name in _LISTS)
        env = {name: value for each in variables for name, value in filler.variable(each).items()}
        runtime, args = list[str](), list[str]()
        for each in of_runtime:
            words = filler.argument(each)
            # Some publishers list the package's own options here.
            is_the_packages = words and words[0].startswith("-") and not is_a_launchers_option(words[0])
            (args if is_the_packages else runtime).extend(words)
        return runtime, args + [word for each in of_package for word in filler.argument(each)], env


def packages_of(document: dict[str, Any]) -> list[ListedPackage]:
    """Those that can be hosted come first."""
    packages = [
        ListedPackage(
            registry=line_of(member(entry, "registryType") or entry.get("registry_name"), 20).lower(),
            package=line_of(entry.get("identifier") or entry.get("name"), 214),
            version=line_of(entry.get("version"), 100),
            entry=entry,
        )
        for entry in objects_in(document.get("packages"))[:MAX_PACKAGES]
    ]
    return sorted(packages, key=lambda each: bool(each.problem))


def _notes_on(left_out: list[PackageInput]) -> list[str]:
    notes = []
    for noun, is_secret in [("optional secret", True), ("optional setting", False)]:
        if names := list(dict.fromkeys(each.name for each in left_out if each.is_secret == is_secret)):
            listed = ", ".join(names[:_MOST_NAMED]) + (" and more" if len(names) > _MOST_NAMED else "")
            notes.append(f"Left out {counted(len(names), noun)}: {listed}. Add any that you need.")
    return notes
