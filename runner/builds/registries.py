"""Which registry a build reads, and with which credentials: by a setting, or as npm and pip are set on this machine."""

from __future__ import annotations

import base64
import configparser
import netrc
import re
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

from formats.hosted.program import Registry
from formats.refusal import Refusal
from formats.urls.origins import host_of, origin_of, parse_url

SETTING_NAMES: dict[Registry, str] = {"npm": "HUB_NPM_REGISTRY", "pypi": "HUB_PYPI_INDEX"}
_CA_VARIABLES = ("NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE")


@dataclass(frozen=True, repr=False)
class Source:
    """One registry's address, which ends in a slash and holds no password."""

    url: str
    authorization: str = ""


@dataclass(frozen=True, repr=False)
class Sources:
    registry: Registry
    main: Source
    # npm can take each scope, such as "@acme", from a registry of its own.
    scopes: dict[str, Source] = field(default_factory=dict)
    ca_files: tuple[str, ...] = ()

    def of(self, package: str) -> Source:
        return self.scopes.get(package.partition("/")[0], self.main)

    def at(self, url: str) -> Source | None:
        """The registry on the URL's origin. If several share it, the one with the longest path that fits."""
        here = [each for each in (self.main, *self.scopes.values()) if origin_of(each.url) == origin_of(url)]
        return max(here, key=lambda each: len(each.url) * url.startswith(each.url), default=None)


class MachineSettings:
    """What npm's or pip's files and variables say. Extra indexes and find-links are not read."""

    def __init__(self, registry: Registry, environment: Mapping[str, str], node_prefix: Path | None = None) -> None:
        self._registry, self._environment = registry, environment
        self._home = Path(environment.get("HOME") or Path("~").expanduser())
        self._values = self._read_npm(node_prefix) if registry == "npm" else self._read_pip()

    @property
    def url(self) -> str:
        """Empty if the tool is left at its default."""
        return self._values.get("registry" if self._registry == "npm" else "index-url", "")

    def sources(self, url: str, *, with_scopes: bool) -> Sources:
        scoped = {name: value for name, value in self._values.items() if re.fullmatch("@.+:registry", name)}
        scopes = {name.partition(":")[0]: self._source(value) for name, value in scoped.items() if with_scopes}
        files = [self._values.get("cafile"), self._values.get("cert"), *map(self._environment.get, _CA_VARIABLES)]
        return Sources(self._registry, self._source(url), scopes, tuple(dict.fromkeys(filter(None, files))))

    def _source(self, text: str) -> Source:
        found = re.fullmatch(r"(\w+://)(?:([^/]*)@)?(.*)", text.strip())
        try:
            url = str(parse_url(f"{found[1]}{found[3].rstrip('/')}/" if found else ""))
        except Refusal as refusal:
            name, tool = SETTING_NAMES[self._registry], "npm" if self._registry == "npm" else "pip"
            raise Refusal(f"The registry's address, from {name} or else {tool}'s settings, {refusal}") from None
        if found and found[2]:
            user, _, password = found[2].partition(":")
            return Source(url, _basic(unquote(user), unquote(password)))
        return Source(url, self._npm_login(url) if self._registry == "npm" else self._netrc_login(url))

    def _npm_login(self, url: str) -> str:
        """npm keeps credentials under the registry's address without its scheme, or under a shorter path of it."""
        place = url.partition(":")[2]
        while len(place) > len("//"):
            token, pair, user, password = (
                self._values.get(f"{place}:{name}", "") for name in ("_authToken", "_auth", "username", "_password")
            )
            if token or pair:
                return f"Bearer {token}" if token else f"Basic {pair}"
            if user and password:
                with suppress(ValueError):
                    return _basic(user, base64.b64decode(password).decode())
            place = re.sub(r"([^/]+|/)$", "", place)
        return ""

    def _netrc_login(self, url: str) -> str:
        with suppress(OSError, ValueError, netrc.NetrcParseError):
            logins = netrc.netrc(self._environment.get("NETRC") or self._home / ".netrc")
            if login := logins.hosts.get(host_of(url)):
                return _basic(login[0], login[2])
        return ""

    def _read_npm(self, node_prefix: Path | None) -> dict[str, str]:
        given = self._variables("npm_config_")
        files = [given.get("globalconfig") or (node_prefix or Path("/")) / "etc/npmrc"]
        files.append(given.get("userconfig") or self._home / ".npmrc")
        values = {}
        for file in files:
            with suppress(OSError):
                for line in Path(file).read_text(errors="replace").splitlines():
                    name, _, value = re.sub(r"\$\{(\w+)\??}", self._expanded, line).partition("=")
                    values[name.strip()] = re.sub(r"\s+[;#].*", "", value).strip().strip("\"'")
        return values | given

    def _read_pip(self) -> dict[str, str]:
        shared = (self._environment.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(":")
        own = self._environment.get("XDG_CONFIG_HOME") or self._home / ".config"
        folders = [*(f"{each}/pip" for each in shared), "/etc", self._home / ".pip", f"{own}/pip", sys.prefix]
        chosen = self._environment.get("PIP_CONFIG_FILE", "")
        parser = configparser.RawConfigParser(strict=False)
        # pip reads no file at all when it is given the null device.
        for file in [] if chosen == "/dev/null" else [*(f"{each}/pip.conf" for each in folders), chosen]:
            with suppress(configparser.Error, ValueError):
                parser.read(file)
        sections = [parser[name] for name in ("global", "install") if parser.has_section(name)]
        values = {name.replace("_", "-"): value for section in sections for name, value in section.items()}
        return values | self._variables("pip_")

    def _variables(self, prefix: str) -> dict[str, str]:
        given = {name[len(prefix) :]: v for name, v in self._environment.items() if name.lower().startswith(prefix)}
        return {name if name[:2] == "//" else name.lower().replace("_", "-"): v for name, v in given.items() if v}

    def _expanded(self, variable: re.Match[str]) -> str:
        return self._environment.get(variable[1], "")


def _basic(user: str, password: str) -> str:
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()
