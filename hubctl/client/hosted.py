"""Makes the Draft of a hosted server from hubctl's options, and prints what such a server runs."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from formats.hosted.program import REGISTRY_NAMES, words_as_line
from formats.refusal import Refusal
from formats.text import counted
from hubctl.errors import Failure
from hubctl.terminal.output import Row


@dataclass(frozen=True)
class HostedOptions:
    """What the command line changes. Lists add to what the server has, but `args` replaces its arguments."""

    name: str = ""
    command: str = ""
    args: list[str] = field(default_factory=list)
    env: list[str] = field(default_factory=list)
    secrets: list[str] = field(default_factory=list)
    hosts: list[str] = field(default_factory=list)
    requirements: list[str] = field(default_factory=list)
    drop: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return any(vars(self).values())


def names_a_package(source: str) -> bool:
    return source.startswith(tuple(f"{registry}:" for registry in REGISTRY_NAMES))


def name_for(source: str) -> str:
    """The package's name without its version. A scope stays, since many packages are called only mcp-server."""
    package = re.split(r"(?<=.)[@\[=<>~!]", source.partition(":")[2])[0]
    return package.removeprefix("@").replace("/", " ")


def with_package(hosted: Row, source: str) -> Row:
    """`source` is such as npm:@acme/mcp-server@1.2.0 or pypi:mcp-server[cli]. The Hub splits and checks it."""
    registry, _, package = source.partition(":")
    kept = {name: value for name, value in hosted.items() if name not in ("version", "command", "extras")}
    return kept | {"registry": registry, "package": package}


def with_options(hosted: Row, options: HostedOptions) -> Row:
    hosted = {"args": [], "env": {}, "secrets": [], "hosts": [], "requirements": []} | hosted
    for name in options.drop:
        hosted = _without(hosted, name)
    if not all("=" in each for each in options.env):
        raise Failure("Write each --env as NAME=VALUE.")
    if any("=" in each for each in options.secrets):
        raise Failure("Give --secret only a name. Each Installation enters its own value.")
    args, known = options.args or hosted["args"], {each["key"] for each in hosted["secrets"]}
    secrets = [
        {"key": name, "env": "" if any(f"{{{name}}}" in each for each in args) else name}
        for name in options.secrets
        if name not in known
    ]
    return hosted | {
        **{name: text for name, text in [("name", options.name), ("command", options.command)] if text},
        "args": args,
        "env": hosted["env"] | dict(each.split("=", 1) for each in options.env),
        "secrets": [*hosted["secrets"], *secrets],
        "hosts": [*hosted["hosts"], *options.hosts],
        "requirements": [*hosted["requirements"], *options.requirements],
    }


def package_label(hosted: Row) -> str:
    return f"{hosted['registry']}:{hosted['package']}"


def facts(server: Row) -> list[tuple[str, str]]:
    hosted = server["hosted"]
    extras = f"[{','.join(hosted['extras'])}]" if hosted["extras"] else ""
    return [
        ("Package", f"{package_label(hosted)}{extras} {hosted['version']}"),
        *(("With", each) for each in hosted["requirements"]),
        ("Publisher", hosted["publisher"] or "the registry does not say"),
        ("Command", words_as_line([hosted["command"], *hosted["args"]])),
        *(("Variable", f"{name}={value}") for name, value in hosted["env"].items()),
        *(("Secret", _secret_line(each, hosted["args"])) for each in hosted["secrets"]),
        ("Hosts", ", ".join(hosted["hosts"]) or "no network"),
        ("Locked", counted(len(hosted["dependencies"]), "package")),
        *(("Note", each) for each in hosted["notes"]),
        ("Digest", server["digest"]),
    ]


def _secret_line(secret: Row, args: list[str]) -> str:
    places = [secret["env"]] if secret["env"] else []
    if any(f"{{{secret['key']}}}" in each for each in args):
        places.append("an argument, which shows in ps on the runner's machine")
    return f"{secret['title']} ({secret['key']}), in {' and '.join(places)}"


def _without(hosted: Row, name: str) -> Row:
    from formats.hosted.hosts import parse_host

    try:
        host = str(parse_host(name))
    except Refusal:
        host = ""
    left = hosted | {
        "env": {each: value for each, value in hosted["env"].items() if each != name},
        "secrets": [each for each in hosted["secrets"] if name not in (each["key"], each["env"])],
        "hosts": [each for each in hosted["hosts"] if each != host],
        "requirements": [each for each in hosted["requirements"] if each != name],
    }
    if left == hosted:
        raise Failure(f"--drop {name}: the server has no such host, variable, secret or requirement.")
    return left
