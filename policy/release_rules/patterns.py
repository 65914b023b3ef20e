"""Matches and validates lists of patterns over tool names, secret references and Repo names.

`get_*` matches names, with `*` for any characters. `!delete_*` takes names away again, wherever it stands in the list.
`=Get issue` is exactly that name, whatever it holds, and `!=Get issue` takes it away.
"""

from __future__ import annotations

import difflib
import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import lru_cache

from formats.refusal import Refusal
from formats.text import is_one_line, quoted_line
from formats.tool_names import SEPARATOR

MAX_PATTERNS = 1000
# Any member may write a Session's, and each is compared with every tool that it lists.
MAX_SESSION_PATTERNS = 200
MAX_PATTERN_LENGTH = 400
# Finding the nearest name compares a pattern with every name, so only this many of a list get one.
MAX_SUGGESTIONS = 10

_PLAIN = re.compile(r"[\w*./:@#~-]+")
_QUOTES = "\"'`\u2018\u2019\u201c\u201d"
_SEPARATORS = re.compile(r"[\s,;|]+")
# The ways in which other programs, and plain English, say "not".
_NOT = r"(?:[!\uff01\u2013\u2014\u2212-]+|\^(?!.*[.$(\[\\])|~(?!.*/)|(?:not|no|except|exclude|deny|without)[\s:]+)"
_NEGATION = re.compile(rf"(?:^[\s\[{_QUOTES}]*{_NOT}|[\s,;|{_QUOTES}]!|\(\?!)\s*", re.IGNORECASE)
_CLIENT_PREFIX = re.compile(r"mcp__(?:.+?__|.*)")


def matches(pattern: str, text: str) -> bool:
    """Whether one pattern, which has no `!`, matches the text. For a list, use `first_match`."""
    if pattern.startswith("="):
        return pattern[1:] == text
    if "*" not in pattern:
        return pattern == text
    first, *middle, last = pattern.split("*")
    if not text.startswith(first):
        return False
    # Taking the earliest match of each piece never needs backtracking.
    position = len(first)
    for piece in middle:
        if (position := text.find(piece, position)) < 0:
            return False
        position += len(piece)
    return text.endswith(last, position)


def _matches_any(pattern: str, names: Collection[str]) -> bool:
    if pattern.startswith("=") or "*" not in pattern:
        return pattern.removeprefix("=") in names
    return any(matches(pattern, name) for name in names)


def first_match(patterns: Iterable[str], text: str) -> str | None:
    """The first pattern that matches the text. None if there is none, or if the list also excludes the text."""
    listed = tuple(patterns)
    found = next((each for each in listed if not each.startswith("!") and matches(each, text)), None)
    return None if found is None or excluded_by(listed, text) else found


def excluded_by(patterns: Iterable[str], text: str) -> str | None:
    """The `!` entry that excludes the text. Case is ignored, since a lenient server runs `Delete` as `delete`."""
    folded = text.casefold()
    return next((entry for entry, pattern in _exclusions(tuple(patterns)) if matches(pattern, folded)), None)


@lru_cache(maxsize=1024)
def _exclusions(patterns: tuple[str, ...]) -> tuple[tuple[str, str], ...]:
    return tuple((entry, pattern.casefold()) for entry in patterns for pattern in _excluded_patterns(entry))


def _excluded_patterns(entry: str) -> list[str]:
    """The patterns that an entry excludes, if any.

    Version 0.1.0 stored any text, so every spelling of "not" counts, and an unreadable exclusion excludes everything.
    """
    if entry.startswith("!="):
        return [entry[1:]]
    if entry.startswith("=") or not (negation := _NEGATION.search(entry)):
        return []
    rest = entry[negation.end() :]
    pieces = [_as_a_glob(piece.lstrip("!")) for piece in _pieces(rest)]
    return [rest, *(piece if _PLAIN.fullmatch(piece) else "*" for piece in pieces)]


def _pieces(text: str) -> list[str]:
    """The entries that text seems to hold, without quotes or a JSON list's brackets."""
    bare = re.sub(rf"^\[(?=\s*[{_QUOTES}])|(?<=[{_QUOTES}])\s*\]$", "", text)
    return [piece for each in _SEPARATORS.split(bare) if (piece := each.strip(_QUOTES))]


def _as_a_glob(text: str) -> str:
    """The nearest pattern to a simple regular expression, or to a client's name for a tool."""
    if prefix := _CLIENT_PREFIX.match(text):
        text = text[prefix.end() :] or "*"
    return re.sub(r"\.[*+]|\?+", "*", text.removeprefix("^").removesuffix("$"))


@dataclass(frozen=True)
class UnmatchedPattern:
    pattern: str
    # Empty when no name is near.
    nearest: str

    def sentence(self, noun: str = "tool") -> str:
        hint = f" The nearest is {quoted_line(self.nearest)}." if self.nearest else ""
        return f"{quoted_line(self.pattern)} matches no {noun}.{hint}"


def unmatched(patterns: Iterable[str], names: Collection[str]) -> list[UnmatchedPattern]:
    """The entries that neither match nor exclude any of the names."""
    folded = [name.casefold() for name in names]
    found: list[UnmatchedPattern] = []
    for entry in patterns:
        if taken := _excluded_patterns(entry):
            is_used = any(matches(pattern, name) for pattern in map(str.casefold, taken) for name in folded)
        else:
            is_used = _matches_any(entry, names)
        if not is_used:
            found.append(UnmatchedPattern(entry, nearest_name(entry, names) if len(found) < MAX_SUGGESTIONS else ""))
    return found


def nearest_name(text: str, names: Collection[str]) -> str:
    """The name that a mistyped name or pattern most likely meant, or an empty string."""
    wanted = _as_a_glob(text.lstrip("!=")).casefold()[:64]
    # A pattern that ends in * is compared with the start of each name.
    length = len(wanted.rstrip("*")) if wanted.endswith("*") else 64
    by_start = {name.casefold()[:length]: name for name in sorted(names, reverse=True)}
    close = difflib.get_close_matches(wanted.replace("*", ""), by_start, n=1)
    return by_start[close[0]] if close else ""


def clean_lines(texts: Iterable[str], field: str) -> list[str]:
    cleaned = list(dict.fromkeys(filter(None, map(str.strip, texts))))
    if len(cleaned) > MAX_PATTERNS:
        raise Refusal(f"{field} may hold at most {MAX_PATTERNS} entries.", field=field)
    if any(len(text) > MAX_PATTERN_LENGTH or not is_one_line(text) for text in cleaned):
        raise Refusal(
            f"Each entry of {field} must be one line of at most {MAX_PATTERN_LENGTH} characters.", field=field
        )
    return cleaned


def clean_patterns(
    patterns: Iterable[str], field: str, *, known: Collection[str] = (), qualifier: str = ""
) -> list[str]:
    """Validates patterns over tools. A pattern that matches a `known` tool may hold odd characters without `=`."""

    def mistake(pattern: str, is_exclusion: bool) -> str | None:
        is_real = _matches_any(pattern, known)
        if is_real and not is_exclusion and not _excluded_patterns(pattern):
            return None
        if not pattern.startswith("=") and (found := _syntax_mistake(pattern, is_exclusion)):
            exact = f"{'!' * is_exclusion}={quoted_line(pattern)}"
            return found if "*" in pattern else f"{found} For a tool with exactly that name, write {exact}."
        if is_real or pattern.startswith("="):
            return None
        meant = re.sub(rf"^{re.escape(qualifier)}(__|[_./:])", "", pattern) if qualifier else pattern
        if meant != pattern and (pattern.startswith(f"{qualifier}__") or any(matches(meant, name) for name in known)):
            return f"starts with the qualifier, which only clients add. Write {'!' * is_exclusion}{meant or '*'}."
        if any(matches(_as_a_glob(pattern), name) for name in known):
            return _not_a_glob(pattern, is_exclusion)
        return None

    return _clean(patterns, field, mistake)


def clean_session_patterns(patterns: Collection[str], qualifiers: Collection[str]) -> list[str]:
    """Validates patterns over `<qualifier>__<tool>`. One that is sound but matches nothing passes."""
    if len(set(patterns)) > MAX_SESSION_PATTERNS:
        raise Refusal(f"only may hold at most {MAX_SESSION_PATTERNS} patterns: use * to cover more.", field="only")

    def mistake(pattern: str, is_exclusion: bool) -> str | None:
        mark, is_exact = "!" * is_exclusion, pattern.startswith("=")
        if meant := _without_client_prefix(pattern, qualifiers):
            return f"is a client's name for a tool. Write {mark}{quoted_line(meant)}."
        # The letter in front keeps the qualifier mcp from being taken for a client's prefix.
        if not is_exact and (found := _syntax_mistake(pattern, is_exclusion)):
            is_sound = pattern.startswith("mcp__") and not _syntax_mistake(f"a{pattern}", is_exclusion)
            return None if is_sound else found
        return _qualifier_mistake(pattern.removeprefix("="), mark + "=" * is_exact, qualifiers)

    return _clean(patterns, "only", mistake)


def _without_client_prefix(pattern: str, qualifiers: Collection[str]) -> str:
    """What `mcp__hub__linear__echo` or `mcp__linear__echo` meant. Empty if the pattern is no such name."""
    if not pattern.startswith("mcp__") or "mcp" in qualifiers or not _PLAIN.fullmatch(pattern):
        return ""
    entry, _, rest = pattern.removeprefix("mcp__").partition(SEPARATOR)
    if entry not in qualifiers and (entry in ("hub", "*", "") or SEPARATOR in rest):
        return rest or "*"
    # Codex's entries are hub_<qualifier>, and a plugin's are named after the plugin and not the qualifier.
    entry = entry.removeprefix("hub_")
    return f"{'<qualifier>' if '_' in entry else entry}{SEPARATOR}{rest or '*'}"


def _qualifier_mistake(pattern: str, mark: str, qualifiers: Collection[str]) -> str | None:
    if pattern.endswith(SEPARATOR) and pattern.count(SEPARATOR) == 1:
        return f"names no tool. For all of them, write {mark.rstrip('=')}{quoted_line(pattern)}*."
    start, star, _ = pattern.partition("*")
    if SEPARATOR in pattern or (star and not start):
        return None
    if star and any(f"{each}{SEPARATOR}".startswith(start) for each in qualifiers):
        return None
    # It may be for a server that is yet to come, but an exclusion that misses would leave the Session wide.
    if star and not mark and re.fullmatch("[a-z0-9-]+", start):
        return None
    server, *tool = re.split("[_./:]", pattern, maxsplit=1)
    if server.lower() in qualifiers:
        return f"lacks the {SEPARATOR} after its qualifier. Write {mark}{server.lower()}__{''.join(tool) or '*'}."
    shown = quoted_line(pattern)
    whole = "" if tool or star else f", or {mark.rstrip('=')}{shown}__* for a whole server"
    return (
        f"has no qualifier. Write {mark}<qualifier>__{shown}, or {mark.rstrip('=')}*__{shown} for any server's{whole}."
    )


def clean_release(patterns: Iterable[str], field: str = "release") -> list[str]:
    def mistake(pattern: str, is_exclusion: bool) -> str | None:
        if not pattern.startswith("=") and (found := _syntax_mistake(pattern, is_exclusion)):
            return found
        start, star, _ = pattern.removeprefix("=").partition("*")
        if not any(start.startswith(kind) or (star and kind.startswith(start)) for kind in ("server:", "secret:")):
            return "can match no secret: write a pattern like server:@acme/linear-mcp#apiKey or server:*."
        if not star and (separator := "#" if start.startswith("server:") else "/") not in start:
            return f"names no single secret. For all of them, write {'!' * is_exclusion}{start}{separator}*."
        return None

    return _clean(patterns, field, mistake)


def clean_repo_patterns(patterns: Iterable[str], field: str = "session_repos") -> list[str]:
    def mistake(pattern: str, is_exclusion: bool) -> str | None:
        if found := _syntax_mistake(pattern, is_exclusion):
            return found
        if re.search(r"[:@#]|^/|/$|\.git$|/.*/", pattern) or not {"/", "*"} & set(pattern):
            return "can match no repo: write owner/name or owner/*, with no host and no .git."
        return None

    return _clean(map(str.lower, patterns), field, mistake)


def _clean(patterns: Iterable[str], field: str, mistake: Callable[[str, bool], str | None]) -> list[str]:
    cleaned = clean_lines(patterns, field)
    problems = []
    for entry in cleaned:
        pattern = entry.removeprefix("!")
        if found := mistake(pattern, pattern != entry) if pattern.removeprefix("=") else "names nothing.":
            problems.append(f"{quoted_line(entry)} {found}")
    if problems:
        raise Refusal(*problems[:MAX_SUGGESTIONS], field=field)
    for entry in cleaned:
        if not entry.startswith("!") and (exclusion := excluded_by(cleaned, entry.removeprefix("="))):
            reason = f"{quoted_line(exclusion)} takes it away, wherever that stands in the list"
            raise Refusal(f"{quoted_line(entry)} would have no effect: {reason}.", field=field)
    if cleaned and all(entry.startswith("!") for entry in cleaned):
        raise Refusal(f"{field} only takes away, so it would match nothing. Add * for everything else.", field=field)
    return cleaned


def _syntax_mistake(pattern: str, is_exclusion: bool = False) -> str | None:
    """What is wrong with a pattern that was written in another program's syntax, and what to write."""
    mark = "!" * is_exclusion
    if negation := _NEGATION.match(pattern):
        rest = [_as_a_glob(piece.lstrip("!")) for piece in _pieces(pattern[negation.end() :])]
        example = rest[0] if rest and _PLAIN.fullmatch(rest[0]) else "delete_*"
        return f"is not understood. To take names away, give each an entry of its own, such as !{quoted_line(example)}."
    if re.search(r"[{}()\\]", pattern) or (pieces := _pieces(pattern)) == [] or re.search(r"[\[\]]", "".join(pieces)):
        return _not_a_glob(pattern, is_exclusion)
    if len(pieces) > 1:
        listed = quoted_line(", ".join(mark + piece.removeprefix(mark) for piece in pieces))
        return f"looks like several patterns. Give each its own line or entry: {listed}."
    if pieces != [pattern]:
        return f"has quotes, spaces or separators around it. Write {mark}{quoted_line(pieces[0])}."
    if _CLIENT_PREFIX.match(pattern):
        return f"is a client's name for a tool. Write the server's own: {mark}{quoted_line(_as_a_glob(pattern))}."
    # A name may hold dots, as in admin.*, but an exclusion that was meant as a regular expression would deny nothing.
    if not _PLAIN.fullmatch(pattern) or re.search(r"\.\*" if is_exclusion else r"(^|[_:/#-])\.\*", pattern):
        return _not_a_glob(pattern, is_exclusion)
    return None


def _not_a_glob(pattern: str, is_exclusion: bool) -> str:
    glob = _as_a_glob(pattern)
    advice = f"Write {'!' * is_exclusion}{glob}." if _PLAIN.fullmatch(glob) else "Give each choice an entry of its own."
    return f"is not understood: only * is special, and it matches any characters. {advice}"


def server_secret(server_id: str, key: str) -> str:
    """The reference that release rules match. An OAuth account's key is `oauth`."""
    return f"server:{server_id}#{key}"


def workspace_secret(workspace: str, name: str) -> str:
    return f"secret:{workspace}/{name}"
