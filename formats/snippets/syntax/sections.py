"""Finds the documents, commands and install links in pasted text, and skips the prose and fences between them."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from formats.refusal import Refusal
from formats.snippets.addresses import unwrapped
from formats.snippets.clients.install_links import INSTALL_LINK
from formats.snippets.syntax.decoders import decode_pasted_json, decode_toml, decode_yaml
from formats.snippets.syntax.shell_words import command_at

MAX_SECTIONS = 100
# Of the whole text, because PyYAML takes some twenty times as long as the other readers.
MAX_LENGTH_WITH_YAML = 32 * 1024

# A variable that is set for a command, on its line or on one just above, in sh, cmd or PowerShell.
_ASSIGNMENT = (
    r"""(?:(?:export|set|env) ++|\$env:(?=\w++ ?=))?+([A-Za-z_]\w{0,127}+)(?:=| = (?=["']))"""
    r"""((?:"(?:[^"\\]|\\.){0,9000}+"|'[^']{0,9000}+'|<[^<>\n]{0,99}+>|\$\([^()\n]{0,999}+\)|[^\s"';]){0,9000}+)"""
    r"(?:[ \t]*+(?:;|&&|[\\^`]?[ \t]*+(?:#[^\n]{0,999}+)?\n)\s{0,99}+(?:\$ )?|[ \t]++)"
)
_FOLDER = r"""(?:[A-Za-z]:|~)?[/\\](?:[^\s"/\\]{1,99}+[/\\]){0,20}+"""
# These words start a command only after a prompt, a caption, a backtick, a variable's assignment or a folder.
_PROGRAM = (
    rf"(?:[$>%:`\u276f]|^|=[^\s=]*+ |\bsudo |bin/)[ \t]*+(?P<assigned>(?:{_ASSIGNMENT}){{0,100}}+)(?:{_FOLDER})?"
    r"""(?P<program>(?:(?:npx|bunx|pnpx|uvx|pipx|curl)(?:\.cmd|\.exe)?|"[^"\n]{1,260}[/\\](?:npx|uvx)(?:\.\w+)?"(?= )"""
    r"|(?:docker|podman|uv|uv tool|deno|go) run|(?:pnpm|yarn) dlx|(?:pnpm|uv) --\S+|npm (?:exec|x)|bun x"
    r"|cmd(?:\.exe)? /c|python3? -m|(?:node|python3?) \S+\.\w+|mcp-remote|mcp-proxy|supergateway)(?:@\S+)?(?!\S))"
)
_COMMAND = rf"(?P<adding>(?<!\S)(?:mcp[\s\\^`]++add(?:-json)?|--add-mcp)(?![\w-]))|{_PROGRAM}"
_START = re.compile(
    r"(?P<comment>^[ \t]*+(?://[^\n]*|#(?!.*\bmcp add)[^\n]*|/\*(?s:.*?)(?:\*/|\Z)))"
    rf"|(?P<link>(?<![\w/=])(?i:{INSTALL_LINK})(?:(?![\"']>|\)\[)\S)*+)"
    r"""|(?P<toml>^[ \t]*+(?:\[\[?[ \t]*+["“]?mcp_?[sS]ervers\b|(?:mcp_servers[\w.-]*+|url)[ \t]*+=))"""
    r"""|(?P<json>^[ \t]*+(?:\{|\[(?=\s*+\{)|["“][^"“”\n]*+["”][ \t]*+:)|\{(?=\s*+["“]))"""
    r"|(?P<yaml>^(?P<margin>[ ]*+)(?:(?:- +)?(?:name|type|url|uri|headers):(?=\s)"
    r"|[\w.-]++:[ \t]*+(?:#.*)?\n(?:[ \t]*+(?:#.*)?\n)*+(?=[ \t]++[\w.-]++:\s|[ \t]*+- +\w+:\s)))"
    rf"|{_COMMAND}",
    re.MULTILINE,
)
_FENCE = r"[ \t]*+(?:```|~~~)"
_JSON_TOKEN = re.compile(
    rf'(?P<fence>^{_FENCE})|"(?:[^"\\\n]|\\.)*+"?|[“”„][^“”"\n]*+[“”"]?|//[^\n]*|/\*(?s:.*?)(?:\*/|\Z)'
    r"|(?P<opens>[{\[])|(?P<closes>[}\]])|(?P<prose>^[ \t]*+[\w$#`*])",
    re.MULTILINE,
)
_MORE_MEMBERS = re.compile(r"""\s*+,\s*+["“]""")
# TOML ends at a fence, at JSON, at a command, or at a line of words that can be no key and value.
_AFTER_TOML = re.compile(rf"^(?:{_FENCE}|\{{|\$ |[\w-]++ mcp |[A-Za-z][^=\"'\n]*+$(?!\s*+\w++ *+=))", re.MULTILINE)
_YAML_LINE = re.compile(rf"(?!{_FENCE})(?:(?P<margin>[ \t]*+)(?P<text>[^\n]*+)(?:\n|\Z))")
_YAML_MEMBER = re.compile(r"[\w.-]++:(?!\S)|- ")


@dataclass(frozen=True)
class Document:
    data: object = field(repr=False)


@dataclass(frozen=True)
class Command:
    words: list[str] = field(repr=False)
    env: dict[str, str] = field(repr=False)


@dataclass(frozen=True)
class Link:
    address: str = field(repr=False)


# A Refusal stands for a section that could not be read.
Section = Document | Command | Link | Refusal


def sections_in(text: str) -> Iterator[Section]:
    at = count = 0
    while found := _START.search(text, at):
        if found["comment"]:
            at = found.end()
            continue
        if (count := count + 1) > MAX_SECTIONS:
            raise Refusal(f"The text has more than {MAX_SECTIONS} snippets and commands: paste only the servers'.")
        section: Section
        if found["link"]:
            section, end = Link(unwrapped(found["link"])), found.end()
        elif found["adding"] or found["program"]:
            section, end = _command(text, found)
        else:
            section, end = _document(text, found)
        yield section
        at = max(end, found.end())


def _command(text: str, found: re.Match[str]) -> tuple[Section, int]:
    start = found.start("adding" if found["adding"] else "program")
    line_start, line_end = text.rfind("\n", 0, start) + 1, f"{text}\n".index("\n", start)
    # A sentence may hold the command in backticks or in quotes.
    closing = -1
    before = (
        text[line_start : max(line_start, found.start("assigned"))] if found["assigned"] else text[line_start:start]
    )
    if before.count("`") % 2:
        closing = text.find("`", start)
    elif before.count('"') % 2:
        closing = text.rfind('"', start, line_end)
    try:
        words, end = command_at(text, start, closing if closing >= 0 else None)
        assigned = re.findall(_ASSIGNMENT, found["assigned"] or "")
        env = {name: command_at(f"={value}")[0][0][1:] for name, value in assigned}
    except Refusal as refusal:
        return refusal, line_end
    return Command(words, env), end


def _document(text: str, found: re.Match[str]) -> tuple[Section, int]:
    start = found.start()
    decode: Callable[[str, int], object]
    if found["json"]:
        decode, end = decode_pasted_json, _end_of_json(text, start, is_whole=found[0].endswith(("{", "[")))
    elif found["toml"]:
        after = _AFTER_TOML.search(text, found.end())
        decode, end = decode_toml, after.start() if after else len(text)
    else:
        decode, end = decode_yaml, _end_of_yaml(text, start, len(found["margin"]))
        if len(text) > MAX_LENGTH_WITH_YAML:
            return Refusal(f"YAML is read only in a text of at most {MAX_LENGTH_WITH_YAML:,} characters."), end
    try:
        return Document(decode(text[start:end], text.count("\n", 0, start) + 1)), end
    except Refusal as refusal:
        return refusal, end
    except RecursionError:
        return Refusal("The snippet is nested too deeply."), end


def _end_of_json(text: str, start: int, *, is_whole: bool) -> int:
    """Members without their braces end at prose, or at a bracket whose opening was not copied."""
    depth = 0
    for token in _JSON_TOKEN.finditer(text, start):
        depth += bool(token["opens"]) - bool(token["closes"])
        if token["fence"] or depth < 0 or (token["prose"] and not depth):
            return token.start()
        # If members follow, one bracket is too many, and stopping here would drop them unseen.
        if is_whole and token["closes"] and not depth and not _MORE_MEMBERS.match(text, token.end()):
            return token.end()
    return len(text)


def _end_of_yaml(text: str, start: int, margin: int) -> int:
    at = start
    while at < len(text) and (line := _YAML_LINE.match(text, at)):
        is_inside = len(line["margin"]) > margin or (len(line["margin"]) == margin and _YAML_MEMBER.match(line["text"]))
        if not is_inside and line["text"][:1] not in ("", "#"):
            break
        at = line.end()
    return at
