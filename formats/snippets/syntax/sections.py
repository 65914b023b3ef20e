"""Finds the documents, commands and install links in pasted text, and skips the prose and fences between them."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from formats.refusal import Refusal
from formats.snippets.addresses import unwrapped
from formats.snippets.clients.install_links import INSTALL_LINK
from formats.snippets.syntax.assignments import ASSIGNED_NAME, assignments_at, unquoted
from formats.snippets.syntax.decoders import decode_pasted_json, decode_toml, decode_yaml
from formats.snippets.syntax.shell_words import command_at

MAX_SECTIONS = 100
# Of the whole text, because PyYAML takes some twenty times as long as the other readers.
MAX_LENGTH_WITH_YAML = 32 * 1024

_FOLDER = r"""(?:[A-Za-z]:|~)?[/\\](?:[^\s"/\\]{1,99}+[/\\]){0,20}+"""
_PROGRAM = re.compile(
    rf"(?:sudo )?(?:{_FOLDER})?"
    r"""(?P<program>(?:(?:npx|bunx|pnpx|uvx|pipx|curl)(?:\.cmd|\.exe)?|"[^"\n]{1,260}[/\\](?:npx|uvx)(?:\.\w+)?"(?= )"""
    r"|(?:docker|podman|uv|uv tool|deno|go) run|(?:pnpm|yarn) dlx|(?:pnpm|uv) --\S+|npm (?:exec|x)|bun x"
    r"|cmd(?:\.exe)? /c|python3? -m|(?:node|python3?) \S+\.\w+|mcp-remote|mcp-proxy|supergateway)(?:@\S+)?(?!\S))"
)
# A program's name starts a command only after a prompt, a caption, a backtick, a variable's assignment or a folder.
_COMMAND = (
    r"(?P<adding>(?<!\S)(?:mcp[\s\\^`]++add(?:-json)?|--add-mcp)(?![\w-]))"
    rf"|(?:[$>%:`\u276f]|^|\bsudo |bin/)[ \t]*+{_PROGRAM.pattern}|(?P<assigned>{ASSIGNED_NAME})"
)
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
    at = count = assignments_end = 0
    while found := _START.search(text, at):
        assigned, program = dict[str, str](), found if found["program"] else None
        # Assignments that lead to no command are read once, and not again from each of them.
        if found["assigned"] and found.start() >= assignments_end:
            assigned, assignments_end = assignments_at(text, found.start())
            program = _PROGRAM.match(text, assignments_end)
        if found["comment"] or (found["assigned"] and not program):
            at = found.end()
            continue
        if (count := count + 1) > MAX_SECTIONS:
            raise Refusal(f"The text has more than {MAX_SECTIONS} snippets and commands: paste only the servers'.")
        section: Section
        if found["link"]:
            section, end = Link(unwrapped(found["link"])), found.end()
        elif found["adding"] or program:
            start = program.start("program") if program else found.start()
            section, end = _command(text, start, found.start() if assigned else start, assigned)
        else:
            section, end = _document(text, found)
        yield section
        at = max(end, found.end())


def _command(text: str, start: int, first: int, assigned: dict[str, str]) -> tuple[Section, int]:
    """Its words begin at `start`, and the assignments before them at `first`."""
    before, line_end = text[text.rfind("\n", 0, first) + 1 : first], f"{text}\n".index("\n", start)
    # A sentence may hold the command in backticks or in quotes.
    closing = -1
    if before.count("`") % 2:
        closing = text.find("`", start)
    elif before.count('"') % 2:
        closing = text.rfind('"', start, line_end)
    try:
        words, end = command_at(text, start, closing if closing >= 0 else None)
        return Command(words, unquoted(assigned)), end
    except Refusal as refusal:
        return refusal, line_end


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
