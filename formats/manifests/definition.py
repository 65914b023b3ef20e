"""The definition of an MCP server, which is the same whichever source it came from."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

from formats.hosted.origins import hosted_origin, server_and_digest
from formats.hosted.program import AboutPackage, Program
from formats.manifests.header_templates import variables_in
from formats.urls.origins import origin_of

AuthType = Literal["none", "headers", "oauth"]
# `sse` is the HTTP+SSE transport of MCP 2024-11-05, and `stdio` that of a hosted server.
Transport = Literal["http", "sse", "stdio"]
_NOTHING_KNOWN = AboutPackage()


@dataclass(frozen=True)
class HeaderSecret:
    key: str
    title: str
    # For a hosted server, the variable. Empty if the secret stands only in an argument.
    header: str
    template: str = "{value}"

    @property
    def names(self) -> tuple[str, ...]:
        """The texts from which the Hub guesses whether the secret's value is a credential."""
        return self.key, self.title, self.header, self.template

    def filled(self, value: str) -> str:
        return self.template.replace("{value}", value)


@dataclass(frozen=True)
class Slot:
    """The place, key and header for which a secret's value is entered. The value is sent nowhere else."""

    # The definition's `place`.
    origin: str
    key: str
    header: str


@dataclass(frozen=True)
class Definition:
    display_name: str
    url: str
    description: str = ""
    icon: str = ""
    auth_type: AuthType = "none"
    secrets: tuple[HeaderSecret, ...] = ()
    scopes: tuple[str, ...] = ()
    # A package has none of the fields below, because kndl.json can't express them.
    transport: Transport = "http"
    # The plain headers that a new Installation of a Hub-only server starts with.
    default_headers: dict[str, str] = field(default_factory=dict, hash=False)
    # For a plugin's server, by header name: text whose variables name secrets of the Workspace.
    header_templates: dict[str, str] = field(default_factory=dict, hash=False)
    workspace: str = ""
    # Whether the Hub chose OAuth because the server asked for a sign-in. Its package or plugin declares none.
    oauth_offered: bool = False
    # What a hosted server runs. Such a server's `url` is its origin, which is no address to dial.
    program: Program | None = None
    about: AboutPackage = _NOTHING_KNOWN

    @classmethod
    def hosted(cls, server_id: str, display_name: str, program: Program, description: str = "") -> Definition:
        return cls(
            display_name=display_name,
            url=hosted_origin(server_id, program.digest),
            description=description,
            auth_type="headers" if program.secrets else "none",
            secrets=tuple(HeaderSecret(each.key, each.title, each.env) for each in program.secrets),
            transport="stdio",
            program=program,
        )

    def with_program(self, program: Program, server_id: str = "") -> Definition:
        """This hosted server with another program, and with the origin and secrets that follow from that."""
        server_id = server_id or server_and_digest(self.url)[0]
        return replace(self.hosted(server_id, self.display_name, program, self.description), about=self.about)

    @cached_property
    def origin(self) -> str:
        """What an Endpoint must cover."""
        return self.url if self.program else origin_of(self.url)

    @property
    def place(self) -> str:
        """What values are sealed to: the origin, or a hosted server's package and hosts."""
        return self.program.place if self.program else self.origin

    @property
    def listed_as(self) -> str:
        """What a publisher in the MCP Registry can vouch for: the URL, or a hosted server's package."""
        return f"{self.program.registry}:{self.program.package}" if self.program else self.url.rstrip("/")

    @cached_property
    def slots(self) -> dict[Slot, HeaderSecret]:
        return {Slot(self.place, secret.key, secret.header.lower()): secret for secret in self.secrets}

    @cached_property
    def variables(self) -> dict[str, bool]:
        """The Workspace secrets that the headers name, and whether each needs a value."""
        return variables_in(self.header_templates.values())

    @property
    def may_be_personal(self) -> bool:
        """Whether each member can have a credential of their own. The Workspace's secrets are always shared."""
        return self.auth_type == "oauth" or bool(self.secrets)

    @property
    def has_no_credential(self) -> bool:
        return self.auth_type == "none" and "authorization" not in map(str.lower, self.header_templates)

    def as_manifest(self) -> dict[str, Any]:
        """The definition as a kndl.json object, plus the fields that a package lacks. Revisions are stored so."""
        auth: dict[str, Any] = {"type": self.auth_type}
        if self.secrets:
            auth["headers"] = [dict(vars(secret)) for secret in self.secrets]
        if self.scopes:
            auth["scopes"] = list(self.scopes)
        optional = {name: text for name, text in [("description", self.description), ("icon", self.icon)] if text}
        mcp: dict[str, Any] = {"url": self.url}
        if self.transport != "http":
            mcp["transport"] = self.transport
        if self.default_headers:
            mcp["defaultHeaders"] = self.default_headers
        if self.workspace:
            mcp |= {"workspace": self.workspace, "headers": self.header_templates}
        if self.oauth_offered:
            mcp["oauthOffered"] = True
        if self.program:
            mcp |= {"program": self.program.as_data(), "about": self.about.as_data()}
        return {"displayName": self.display_name, **optional, "mcp": mcp, "auth": auth}

    @classmethod
    def from_stored(cls, manifest: dict[str, Any]) -> Definition:
        """The reverse of `as_manifest`. Nothing is validated, because a stored Revision must always open."""
        auth, program = manifest["auth"], manifest["mcp"].get("program")
        about = manifest["mcp"].get("about")
        return cls(
            display_name=manifest["displayName"],
            url=manifest["mcp"]["url"],
            description=manifest.get("description", ""),
            icon=manifest.get("icon", ""),
            auth_type=auth["type"],
            secrets=tuple(HeaderSecret(**secret) for secret in auth.get("headers", ())),
            scopes=tuple(auth.get("scopes", ())),
            transport=manifest["mcp"].get("transport", "http"),
            default_headers=manifest["mcp"].get("defaultHeaders", {}),
            header_templates=manifest["mcp"].get("headers", {}),
            workspace=manifest["mcp"].get("workspace", ""),
            oauth_offered=manifest["mcp"].get("oauthOffered", False),
            program=Program.from_stored(program) if program else None,
            about=AboutPackage.from_stored(about) if about else _NOTHING_KNOWN,
        )


@dataclass(frozen=True)
class Package:
    """The name, version and definition that were read from a package's files."""

    name: str
    version: str
    definition: Definition
    commit: str = ""
    # The bytes at the manifest's icon path, not yet validated.
    icon_file: bytes | None = None


def pin_label(version: str, commit: str) -> str:
    return f"{version} ({commit[:7]})" if version and commit else version or commit[:7]
