"""Makes a hosted server of a plugin's local one, or says why that can't be done."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from formats.credential_detection import names_a_credential
from formats.hosted.launching.commands import hosted_of_command
from formats.hosted.program import Program
from formats.hosted.reader import parse_hosted
from formats.manifests.header_templates import VARIABLE, variables_in
from formats.plugins.contents import PLUGIN_DATA, PLUGIN_ROOT, PROJECT_FOLDER, LocalServer, Option
from formats.refusal import Refusal
from formats.text import quoted_line

_FILES_BY_VARIABLE = {
    PLUGIN_ROOT: "the plugin's own files",
    PLUGIN_DATA: "the plugin's data folder",
    PROJECT_FOLDER: "the project's folder",
    "PWD": "the project's folder",
    "HOME": "the member's home folder",
}
# The sandbox sets these itself.
_OF_THE_SANDBOX = frozenset(["HOME", "PATH", "TMPDIR"])
_RELATIVE_PATH = re.compile(r"(?:--[\w-]+=)?(\.\.?|~)(?:/.*)?")


@dataclass(frozen=True)
class WorkspaceValues:
    """What a Workspace has for a plugin's variables. Of its credentials, only the names."""

    settings: Mapping[str, str] = field(default_factory=dict)
    credentials: Collection[str] = ()
    options: Collection[Option] = ()

    def is_credential(self, name: str) -> bool:
        is_sensitive = any(each.is_sensitive for each in self.options if each.variable == name)
        return name not in self.settings and (name in self.credentials or is_sensitive or names_a_credential(name))

    def plain_value(self, name: str, default: str | None) -> str | None:
        """None if each Installation has to enter it."""
        if name in self.settings:
            return self.settings[name]
        if name in self.credentials:
            return None
        option = next((each for each in self.options if each.variable == name), None)
        is_optional = option is not None and not option.is_required and not self.is_credential(name)
        return "" if default is None and is_optional else default


@dataclass(frozen=True)
class Proposal:
    # The API's `hosted` object.
    data: dict[str, Any]
    program: Program
    notes: list[str]
    # Notes that hold only for the hosts in `data`.
    network_notes: list[str]
    # The variables whose places its secrets take.
    variables: list[str]


def credentials_of(server: LocalServer, values: WorkspaceValues) -> list[str]:
    named = variables_in(texts_of(server))
    return sorted(name for name in named if name not in _FILES_BY_VARIABLE and values.is_credential(name))


def texts_of(server: LocalServer) -> list[str]:
    return [server.command, *server.args, *server.env.values()]


def propose_hosting(server: LocalServer, values: WorkspaceValues) -> Proposal:
    """A refusal's sentence continues "It can't be hosted:"."""
    written = {name: text for name, text in server.env.items() if name not in _OF_THE_SANDBOX}
    texts = [server.command, *server.args, *written.values()]
    _refuse_files(texts)

    def filled(text: str) -> str:
        def value(found: re.Match[str]) -> str:
            plain = values.plain_value(found["name"], found["default"])
            return f"${{{found['name']}}}" if plain is None else plain

        return VARIABLE.sub(value, text)

    words = [filled(each) for each in (server.command, *server.args)]
    env = {name: text for name, each in written.items() if (text := filled(each))}
    try:
        hosted = hosted_of_command(words, env)
    except Refusal as refusal:
        # Only the first sentence is the cause. The others advise someone who pasted a command.
        raise Refusal(f"{str(refusal).partition('. ')[0].removesuffix('.')}.") from None
    data = hosted.data
    if left := variables_in([*data.get("args", ()), *data.get("env", {}).values()]):
        raise Refusal(f"it uses {quoted_line(', '.join(left))} in a path of the member's machine.")
    secret_variables = sorted(variables_in([*words, *env.values()]))
    notes = [each for each in hosted.notes if each not in hosted.network_notes]
    notes += _whole_texts(words, env, data)
    notes += _filled_in([name for name in variables_in(texts) if name not in secret_variables], values)
    return Proposal(data, parse_hosted(data).program, notes, hosted.network_notes, secret_variables)


def _refuse_files(texts: list[str]) -> None:
    files = [_FILES_BY_VARIABLE[name] for name in variables_in(texts) if name in _FILES_BY_VARIABLE]
    paths = filter(None, map(_RELATIVE_PATH.fullmatch, texts))
    files += [_FILES_BY_VARIABLE["HOME" if found[1] == "~" else PROJECT_FOLDER] for found in paths]
    if files:
        raise Refusal(f"it uses {files[0]}, and a hosted server sees nothing of the member's machine.")


def _whole_texts(words: list[str], env: Mapping[str, str], data: Mapping[str, Any]) -> Iterator[str]:
    """Says where a secret stands for more than the variable did, as for a password inside a connection string."""
    # The package's arguments are the command's last words.
    arguments = list(zip(reversed(words), reversed(data.get("args", ())), strict=False))
    for secret in data.get("secrets", ()):
        marker = f"{{{secret['key']}}}"
        in_arguments = (word.removeprefix(kept.removesuffix(marker)) for word, kept in arguments if marker in kept)
        text = env.get(secret.get("env", "")) or next(in_arguments, "")
        if VARIABLE.search(text) and not VARIABLE.fullmatch(text):
            yield f"For {secret['title']}, enter all of {quoted_line(text)} with its variables filled in."


def _filled_in(names: list[str], values: WorkspaceValues) -> Iterator[str]:
    if settings := ", ".join(name for name in names if name in values.settings):
        yield (
            f"It gets today's value of {settings}, which everyone on the Hub can then read. "
            "It does not follow a later change of the Workspace's settings."
        )
    if unset := ", ".join(name for name in names if name not in values.settings):
        yield f"The Workspace has no {unset}, so the plugin's default applies. To change that, edit the server."
