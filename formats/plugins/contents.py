"""The types that describe a plugin's contents, and the launch that the Hub sends to hubctl for a Session."""

from __future__ import annotations

from collections.abc import Iterable
from operator import not_
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from formats.manifests.header_templates import VARIABLE as VARIABLE
from formats.manifests.header_templates import variables_in

PLUGIN_ROOT, PLUGIN_DATA, PROJECT_FOLDER = "CLAUDE_PLUGIN_ROOT", "CLAUDE_PLUGIN_DATA", "CLAUDE_PROJECT_DIR"
# These variables are set as the harness starts, so they need no secret.
FOLDER_VARIABLES = frozenset([PLUGIN_ROOT, PLUGIN_DATA, PROJECT_FOLDER])
# No plugin may refer to these variables, and no secret may have one of their names.
RESERVED_VARIABLES = frozenset(["HUB_SESSION_TOKEN", "HUB_TOKEN", "GH_ENTERPRISE_TOKEN"])

MAX_REMOTE_NAMES = 2000

Harness = Literal["claude", "codex", "opencode"]
Transport = Literal["http", "sse"]

# An empty field with this mark is not dumped, so that the digests which were stored before it existed still match.
_IF_SET = Field(exclude_if=not_)
# How long one tool call may take. None leaves it to the harness.
Milliseconds = Annotated[int | None, _IF_SET]


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)


class RemoteServer(_Frozen):
    # As the plugin spells it, spaces and all.
    name: str
    transport: Transport
    # With its variables filled in. While one of them needs a setting, it is `url_template` itself.
    url: str
    # The URL as written, if it has variables.
    url_template: str = Field("", exclude_if=lambda template: not template)
    # By header name. A value is fixed text, with or without variables.
    headers: dict[str, str] = {}
    declares_oauth: bool = False
    scopes: list[str] = []
    timeout_ms: Milliseconds = None

    @property
    def has_address(self) -> bool:
        """Whether `url` holds no variable, and so passes formats.urls.origins.parse_url."""
        return "${" not in self.url


class LocalServer(_Frozen):
    name: str
    command: str
    args: list[str] = []
    env: dict[str, str] = {}
    timeout_ms: Milliseconds = None


def environment_variables(servers: Iterable[LocalServer]) -> dict[str, bool]:
    """The variables that the servers take from the agent's environment, and whether each needs a value."""
    named = variables_in(text for each in servers for text in (each.command, *each.args, *each.env.values()))
    return {name: is_needed for name, is_needed in named.items() if name not in FOLDER_VARIABLES}


class Item(_Frozen):
    """A skill, command or agent."""

    name: str
    description: str = ""
    # In the bundle: a skill's folder, or a command's or agent's Markdown file.
    path: str


class Option(_Frozen):
    """One entry of the plugin's `userConfig`."""

    key: str
    # The name of the secret that gives it its value.
    variable: str
    default: str | None
    is_required: bool
    is_sensitive: bool
    # Whether a hook, a skill or another file names it. MCP servers' declarations don't count.
    is_read_locally: bool


class Contents(_Frozen):
    name: str
    version: str = ""
    description: str = ""
    remote_servers: list[RemoteServer] = []
    local_servers: list[LocalServer] = []
    # By name, why each server that the Hub can't use was left out.
    left_out_servers: dict[str, str] = {}
    skills: list[Item] = []
    commands: list[Item] = []
    agents: list[Item] = []
    # One line each: the event, and what it runs.
    hooks: list[str] = []
    # The language servers and monitors that Claude Code starts. One line each: which, and what it runs.
    programs: list[str] = []
    options: Annotated[list[Option], _IF_SET] = []
    # The names of the plugins that this one needs.
    dependencies: Annotated[list[str], _IF_SET] = []
    # What was left out, and why.
    notes: list[str] = []
    # Why a harness can't have this plugin at all.
    unavailable: dict[Harness, str] = {}

    @property
    def server_names(self) -> list[str]:
        return [server.name for server in self.remote_servers] + [server.name for server in self.local_servers]

    @property
    def timeouts(self) -> dict[str, int | None]:
        servers: list[RemoteServer | LocalServer] = [*self.remote_servers, *self.local_servers]
        return {server.name: server.timeout_ms for server in servers}

    @property
    def remote_variables(self) -> dict[str, bool]:
        """The variables that the Gateway fills in, and whether each needs a value."""
        return variables_in(text for server in self.remote_servers for text in server.headers.values())

    @property
    def local_variables(self) -> dict[str, bool]:
        return self.option_variables | environment_variables(self.local_servers)

    @property
    def option_variables(self) -> dict[str, bool]:
        """Without the options that only fill a URL."""
        in_urls = variables_in(server.url_template for server in self.remote_servers)
        local = (each for each in self.options if each.is_read_locally or each.variable not in in_urls)
        return {each.variable: each.is_required and each.default is None for each in local}

    @property
    def variables(self) -> dict[str, bool]:
        return self.local_variables | self.remote_variables


class RemoteNames(_Frozen):
    """The variables that a plugin's remote servers name, whether or not the Hub could use those servers."""

    certain: list[str] = []
    # Variables in files that don't parse, which may belong to a local server instead.
    possible: list[str] = []
    # False if there may be more, in files that the Hub could not search.
    is_complete: bool = True

    @classmethod
    def of(cls, certain: Iterable[str], possible: Iterable[str] = (), *, is_complete: bool = True) -> RemoteNames:
        sure, unsure = sorted(set(certain)), sorted(set(possible))
        fits = max(len(sure), len(unsure)) <= MAX_REMOTE_NAMES
        return cls(
            certain=sure[:MAX_REMOTE_NAMES], possible=unsure[:MAX_REMOTE_NAMES], is_complete=is_complete and fits
        )

    def __or__(self, other: RemoteNames) -> RemoteNames:
        is_complete = self.is_complete and other.is_complete
        return self.of(self.certain + other.certain, self.possible + other.possible, is_complete=is_complete)


class GatewayServer(_Frozen):
    """A server that the agent reaches through the Gateway, with the Session's token."""

    # What the server's tools are named after: the plugin's name for it, or else the qualifier.
    name: str
    url: str
    transport: Transport = "http"
    # Variables that the server needs and that have no value yet.
    missing: list[str] = []
    timeout_ms: Milliseconds = None


class LaunchPlugin(_Frozen):
    name: str
    version: str
    commit: str
    # The hash of the bundle: a zip of the plugin's files, with a plugin.json and no MCP server's declaration.
    sha256: str
    bundle_url: str
    gateway_servers: list[GatewayServer]
    local_servers: list[LocalServer]
    skills: list[Item]
    commands: list[Item]
    unavailable: dict[Harness, str]


class Launch(_Frozen):
    """Everything that one Session's harness is given."""

    # The Installations that belong to no plugin, with those that take the place of a plugin's server.
    gateway_servers: list[GatewayServer]
    # In the Workspace's order.
    plugins: list[LaunchPlugin]
    # The mounted secrets that the agent may read.
    environment: dict[str, str]
    # Names that a remote server uses, which must not reach the agent from the member's own shell either.
    withheld: list[str]
    warnings: list[str]
    heartbeat_url: str
    # For a Session with tool search, the one URL, which then takes the place of `gateway_servers`.
    search_url: str = ""
    # For a Session with a lifetime. It is not a time of day, since the member's clock may be wrong.
    seconds_left: float | None = None
