"""Makes a hosted server of the command that a client would run. No credential is kept or repeated.

A refusal's sentence continues "It can't be hosted:".
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from formats.hosted.launching.launchers import INSTEAD, LOCAL_CODE, OTHER_INDEX, Launched, is_another_index, launched_by
from formats.hosted.launching.named_hosts import hosts_named
from formats.hosted.program import Host, ProgramSecret
from formats.hosted.run_settings import MAX_VALUE_LENGTH
from formats.hosted.values.credentials import Separated, separate_secrets
from formats.hosted.values.value_kinds import is_a_path, is_a_variables_name
from formats.refusal import Refusal
from formats.snippets.names import name_of_package
from formats.snippets.syntax.shell_words import command_at
from formats.text import quoted_line
from formats.urls.origins import is_loopback

_NO_NETWORK = (
    "It will have no network, because it names no host. If it calls an API or a database, add those hosts to it."
)
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
_SHELL = re.compile("cmd|(ba|z|da)?sh|powershell|pwsh")
_PREFIXES = ("env", "cross-env", "sudo", "wsl", "exec")
_INDEX_VARIABLE = re.compile(r"npm_config_registry|(uv|pip)_(default_|extra_)?index(_url)?", re.IGNORECASE)
# These describe the member's machine, or its launcher.
_OF_THE_MACHINE = re.compile(
    r"path|home|(local)?appdata|systemroot|userprofile|programfiles|tmp|temp|tmpdir|node_path|pythonpath|virtual_env"
    r"|(https?|no|all)_proxy|(npm_config|uv|pip|nvm)_\w+",
    re.IGNORECASE,
)
_NOT_SERVERS = {
    r"@smithery/cli|smithery|@michaellatman/mcp-get|install-mcp|mcp-add|add-mcp|skills": "an installer of servers",
    r"@modelcontextprotocol/inspector|@wong2/mcp-cli": "a tool for testing servers",
    r"mcp-remote(-client)?|mcp[-_]proxy|supergateway|mcpo": "a bridge to another server",
}
_OTHER_TRANSPORT = re.compile(
    r"(?i)(?:^| )(?:--|\w*)transport(?:_type)?[ =](?:sse|http|streamable)|(?:^| )--(?:sse|http)( |$)"
)


@dataclass(frozen=True)
class HostedCommand:
    # The API's `hosted` object, not yet validated.
    data: dict[str, Any]
    notes: list[str]
    # By a secret's key, the variable that stood alone in its place.
    variables: dict[str, str]
    # Those of `notes` that are about its proposed hosts.
    network_notes: list[str]


def hosted_of_command(words: Sequence[str], env: Mapping[str, str]) -> HostedCommand:
    program, arguments, assigned = _unwrapped(list(words))
    if launched := launched_by(program, arguments):
        return hosted_of_package(launched, {**env, **assigned})
    if program in ("docker", "podman", "nerdctl", "container"):
        raise Refusal(f"it runs a Docker image, and the Hub hosts only packages from npm and PyPI. {INSTEAD}")
    if re.fullmatch(r"py(thon[\d.]*)?", program) and "-m" in arguments:
        raise Refusal(
            "it runs a Python module of the member's machine. If that is on PyPI, paste uvx and its name there."
        )
    if not program or program.startswith("-"):
        raise Refusal("it has no command.")
    raise Refusal(LOCAL_CODE)


def hosted_of_package(
    launched: Launched, env: Mapping[str, str], declared: Iterable[ProgramSecret] = ()
) -> HostedCommand:
    for pattern, what in _NOT_SERVERS.items():
        if re.fullmatch(pattern, launched.package):
            raise Refusal(f"{launched.package} is {what}. Paste the server's own command or URL.")
    if any(len(each) > MAX_VALUE_LENGTH for each in [*launched.args, *env.values()]):
        raise Refusal(f"one of its arguments or variables is longer than {MAX_VALUE_LENGTH:,} characters.")
    if any(_INDEX_VARIABLE.fullmatch(name) and is_another_index(value) for name, value in env.items()):
        raise Refusal(OTHER_INDEX)
    if not all(map(is_a_variables_name, env)):
        raise Refusal("one of its variables is not named like API_KEY.")
    left_out = [name for name in env if _OF_THE_MACHINE.fullmatch(name)]
    env = {name: value for name, value in env.items() if name not in left_out}
    kept, hosts = separate_secrets(launched.args, env, declared), hosts_named(launched.args, env)
    data = {
        "name": name_of_package(launched.package),
        **{name: getattr(launched, name) for name in ("registry", "package", "version", "command")},
        "extras": launched.extras,
        "requirements": launched.requirements,
        "args": list(kept.args),
        "env": kept.env,
        "secrets": [{name: text for name, text in vars(each).items() if text} for each in kept.secrets],
        "hosts": [str(each) for each in hosts],
    }
    on_network = network_notes(hosts)
    notes = [*kept.notes, *on_network, *_warnings(kept), *launched.notes]
    if left_out:
        notes.append(f"Left out {', '.join(left_out)}: the sandbox has its own folders, programs and network.")
    return HostedCommand({name: value for name, value in data.items() if value}, notes, kept.variables, on_network)


def _unwrapped(words: list[str]) -> tuple[str, list[str], dict[str, str]]:
    """The program's bare name, its arguments, and the variables set before it, without any shell around them."""
    env: dict[str, str] = {}
    while words:
        first, *words = words
        program = re.sub(r"\.(cmd|exe|bat|ps1)$", "", re.split(r"[/\\]", first)[-1].lower())
        if assignment := _ASSIGNMENT.fullmatch(first):
            env[assignment[1]] = assignment[2]
        elif _SHELL.fullmatch(program):
            while words and re.fullmatch(r"/[A-Za-z]|--?[A-Za-z]+", words[0]):
                words.pop(0)
            if len(words) == 1:
                line = words[0]
                words, end = command_at(line)
                if line[end:].strip():
                    raise Refusal("it runs several commands in a shell. Paste only the one that starts the server.")
        elif program not in _PREFIXES:
            return program, words, env
    return "", [], env


def network_notes(hosts: Sequence[Host]) -> list[str]:
    if not hosts:
        return [_NO_NETWORK]
    notes = [f"It may reach only {', '.join(map(str, hosts))}. Add any other host that it needs."]
    if any(is_loopback(each.name) for each in hosts):
        notes.append("A loopback host is the machine of the Hub's runner, not the member's.")
    return notes


def _warnings(kept: Separated) -> list[str]:
    notes = []
    values = [*(each.partition("=")[2] if each.startswith("-") else each for each in kept.args), *kept.env.values()]
    if paths := ", ".join(dict.fromkeys(filter(is_a_path, values))):
        notes.append(
            f"It names {quoted_line(paths)}, but a hosted server sees none of the member's files, and keeps none of "
            "its own. If it needs them, put it in a plugin instead."
        )
    if _OTHER_TRANSPORT.search(" ".join([*kept.args, *map("=".join, kept.env.items())])):
        notes.append("It seems set to listen on a port, but a hosted server must speak stdio: take that setting out.")
    return notes
