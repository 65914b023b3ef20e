"""Finds every variable that a plugin's remote servers name, so that no agent is given one.

The search does not use the reader of server entries, and refuses nothing: a variable holds a credential even
if its server is left out, is shadowed by a namesake, or belongs to a plugin that the Hub refuses.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

import yaml

from formats.manifests.header_templates import VARIABLE_NAME
from formats.paths import joined
from formats.plugins.bundles.copying import folded
from formats.plugins.components.front_matter import field_lines, front_matter_of
from formats.plugins.contents import FOLDER_VARIABLES, RemoteNames
from formats.plugins.documents import Document
from formats.plugins.files import Files, Node
from formats.plugins.mcp_servers.variables import option_variable
from formats.refusal import Refusal
from formats.server_entries import SERVER_LIST_KEYS, URL_FIELDS

# Past any of these limits, the result says that it is incomplete.
MAX_PATHS = 100_000
MAX_SEARCHED_BYTES = 100 * 1024 * 1024
MAX_PARSED_BYTES = 5 * 1024 * 1024
MAX_YAML_BYTES = 64 * 1024

_MANIFEST = re.compile(r"(\.(claude|codex|cursor)-plugin/)?plugin\.json")
_SERVER_FILE = re.compile(r"(.*/)?\.mcp\.json|(\.claude-plugin/)?mcp\.json|\.app\.json")
_REMOTE_FIELD = re.compile(r"(url|uri|endpoint)$|header|bearer|auth(?!or$)", re.IGNORECASE)
_URL = re.compile(r"\s*[a-z]+://", re.IGNORECASE)
# Fields such as bearer_token_env_var, env_http_headers and clientSecretEnv hold variables' names with no $.
_HOLDS_BARE_NAMES = re.compile("env|var", re.IGNORECASE)

# $NAME, ${NAME…, {{ secrets.NAME }}, {env:NAME}, $env:NAME, $(NAME), <NAME> and %NAME%.
_REFERENCE = re.compile(
    rf"[$<{{][{{(!#\s]{{0,8}}(?:(?i:process\.env|env|localenv|input|secrets?|vars)[:.])?(?P<name>{VARIABLE_NAME.pattern})"
    rf"|%(?P<windows>[A-Za-z_][A-Za-z0-9_]{{2,127}})%"
)
_OPTION = re.compile(r"user_config\.([A-Za-z0-9_-]+)")
_LOOKS_LIKE_A_VARIABLE = re.compile("[A-Z0-9]*_[A-Z0-9_]+")
_MAX_NAME_LENGTH = 128


class _Pairs(list[tuple[str, object]]):
    """A JSON object that keeps both values of a key that is given twice."""


def find_remote_names(repo: Files, folder: str | None, plugin: str, entries: Iterable[Document]) -> RemoteNames:
    """`entries` are the marketplace's for this plugin. `folder` is None if its files are not in this repo."""
    search = _Search(repo, folder, plugin)
    for entry in entries:
        search.manifest(entry)
    search.files()
    return RemoteNames.of(search.certain, search.possible, is_complete=search.is_complete)


def variables_in_any_form(text: str) -> set[str]:
    return {found["name"] or found["windows"] for found in _REFERENCE.finditer(text)} - {"user_config"}


class _Search:
    def __init__(self, repo: Files, folder: str | None, plugin: str) -> None:
        self._repo, self._folder, self._plugin = repo, folder, plugin
        self._listed: set[str] = set()
        self._bytes_left = MAX_SEARCHED_BYTES
        self.certain: set[str] = set()
        self.possible: set[str] = set()
        self.is_complete = True

    def manifest(self, manifest: object) -> None:
        for field, value in _pairs(manifest):
            for each in _items(value) if field in SERVER_LIST_KEYS else ():
                if isinstance(each, str) and "://" not in each:
                    self._listed.add(each.strip().removeprefix("${CLAUDE_PLUGIN_ROOT}/").replace("\\", "/"))
                else:
                    self._servers(each)

    def files(self) -> None:
        for path in self._paths():
            name = folded(path)
            if _MANIFEST.fullmatch(name):
                self.manifest(self._json(path))
            elif _SERVER_FILE.fullmatch(name):
                self._listed.add(path)
            elif f"/{name}".endswith("/agents/openai.yaml"):
                self._yaml(field_lines(self._read(path), "dependencies"))
            elif name.endswith(".md"):
                self._yaml(field_lines(front_matter_of(self._read(path)), "mcpServers"))
        for path in sorted(self._listed):
            self._servers(self._json(path))

    def _paths(self) -> Iterator[str]:
        """The paths of the plugin's files, the shallowest first."""
        root = self._find("")
        folders: list[tuple[str, Node, tuple[Node, ...]]] = [("", root, ())] if root else []
        paths_left = MAX_PATHS
        for path, folder, above in folders:
            for name, child in folder.children.items():
                if (paths_left := paths_left - 1) < 0:
                    self.is_complete = False
                    return
                node = self._find(joined(path, name)) if child.kind == "link" else child
                if node and node.kind != "folder":
                    yield joined(path, name)
                elif node and not any(node is each for each in (*above, folder)):
                    folders.append((joined(path, name), node, (*above, folder)))

    def _find(self, path: str) -> Node | None:
        """Resolves a path from the repo's root, since one that leaves the plugin still leads to a declaration."""
        with suppress(Refusal):
            return None if self._folder is None else self._repo.find(f"{self._folder}/{path}")
        return None

    def _read(self, path: str) -> bytes:
        node = self._find(path)
        if node is None or node.kind == "folder":
            return b""
        content = node.read(self._bytes_left) if self._bytes_left >= 0 else b""
        self._bytes_left -= len(content)
        self.is_complete &= self._bytes_left >= 0
        return content

    def _json(self, path: str) -> object:
        content = self._read(path)
        if len(content) <= MAX_PARSED_BYTES:
            with suppress(ValueError, RecursionError):
                return json.loads(content, object_pairs_hook=_Pairs, parse_int=float)
        self._unparsed(content)
        return None

    def _yaml(self, content: bytes) -> None:
        if 0 < len(content) <= MAX_YAML_BYTES:
            with suppress(yaml.YAMLError, RecursionError, ValueError, OverflowError):
                # BaseLoader builds nothing but strings, lists and dicts.
                self._servers(yaml.load(content, yaml.BaseLoader))  # noqa: S506
                return
        self._unparsed(content)

    def _unparsed(self, content: bytes) -> None:
        """Searches a file that does not parse, where a remote server's variable can't be told from a local one's."""
        text = content.replace(b"\0", b"").decode(errors="replace")
        self.possible |= self._names_in(text, bare=False)
        for found in re.finditer(r"""(?i)env_?(?:var|http_?headers)["']?\s*:\s*(\{[^{}]*|\S*)""", text):
            self.possible |= self._names_in(found[1], bare=True)
        # A manifest that doesn't parse may still say which files hold its servers.
        for found in re.finditer(r"""mcp(?:S|_s)ervers["']?\s*:\s*(\[[^\[\]{}]*|["'][^"']*["'])""", text):
            self.manifest({"mcpServers": re.findall(r"""["']([^"']+)["']""", found[1])})

    def _servers(self, declared: object) -> None:
        """Searches the remote servers, however they are wrapped. It uses a stack, as nesting has no limit."""
        stack: list[tuple[object, bool, bool]] = [(declared, False, False)]
        # YAML's aliases can make a value hold itself.
        seen: dict[tuple[int, bool, bool], object] = {}
        while stack:
            value, in_remote, bare = stack.pop()
            if isinstance(value, str) and (in_remote or _URL.match(value)):
                self.certain |= self._names_in(value, bare=bare)
            if not isinstance(value, dict | list) or (id(value), in_remote, bare) in seen:
                continue
            seen[id(value), in_remote, bare] = value
            pairs = _pairs(value)
            if not pairs:
                stack += [(each, in_remote, bare) for each in value]
            elif in_remote or _is_remote(pairs):
                stack += self._fields(pairs, bare)
            elif _is_local(pairs):
                # An entry with both a command and a URL is run as a local server, but its headers count.
                stack += self._fields([(key, child) for key, child in pairs if _REMOTE_FIELD.search(key)], bare)
                stack += [(child, False, False) for key, child in pairs if key != "env" and _is_server(_pairs(child))]
            else:
                # An editor's list of prompts has types, but no servers.
                stack += [(child, False, False) for key, child in pairs if key != "inputs" or _pairs(child)]

    def _fields(self, pairs: list[tuple[str, object]], bare: bool) -> list[tuple[object, bool, bool]]:
        """Searches the keys of an object in a remote server, and returns its values for the stack."""
        for key, _ in pairs:
            self.certain |= variables_in_any_form(key) - FOLDER_VARIABLES
            if bare and VARIABLE_NAME.fullmatch(key) and key.isupper():
                self.certain.add(key)
        return [(child, True, bare or bool(_HOLDS_BARE_NAMES.search(key))) for key, child in pairs]

    def _names_in(self, text: str, *, bare: bool) -> set[str]:
        options = {option_variable(self._plugin, option) for option in _OPTION.findall(text)}
        words = {
            word
            for word in VARIABLE_NAME.findall(_OPTION.sub("", text))
            if bare or _LOOKS_LIKE_A_VARIABLE.fullmatch(word)
        }
        names = variables_in_any_form(text) | options | words
        return {name for name in names if len(name) <= _MAX_NAME_LENGTH} - FOLDER_VARIABLES


def _pairs(value: object) -> list[tuple[str, object]]:
    return list(value.items()) if isinstance(value, dict) else value if isinstance(value, _Pairs) else []


def _items(value: object) -> list[object]:
    return value if isinstance(value, list) and not isinstance(value, _Pairs) else [value]


def _types(pairs: list[tuple[str, object]]) -> set[str]:
    return {value.strip().lower() for key, value in pairs if key == "type" and isinstance(value, str)} - {""}


def _is_local(pairs: list[tuple[str, object]]) -> bool:
    has_command = any(key == "command" and value and not _pairs(value) for key, value in pairs)
    return (has_command or bool(_types(pairs))) and _types(pairs) <= {"stdio", "local"}


def _is_server(pairs: list[tuple[str, object]]) -> bool:
    return any(key in ("type", "command", *URL_FIELDS) and not _pairs(value) for key, value in pairs)


def _is_remote(pairs: list[tuple[str, object]]) -> bool:
    if _is_local(pairs) or _types(pairs) or any(key in URL_FIELDS and not _pairs(value) for key, value in pairs):
        return not _is_local(pairs)
    # With no type, url or command, it is either a collection of servers or a server with other words for those.
    if any(key in (*SERVER_LIST_KEYS, "servers") or _is_server(_pairs(value)) for key, value in pairs):
        return False
    return any(_REMOTE_FIELD.search(key) or (isinstance(value, str) and _URL.match(value)) for key, value in pairs)
