"""Tells a credential from a setting, such as an organisation's name, by its names and by how it looks."""

from __future__ import annotations

import re
from collections.abc import Iterable

# Found anywhere in a name, so that apikey, X-Auth-Token and DB_PASSWORD all count.
_CREDENTIAL_STEMS = re.compile(
    "auth(?!or(?!i[sz]))|cookie|token|secret|passw|passphrase|passcode|credential|bearer|signature|session|private"
    "|licen[sc]e|(?<!mon)(?<!tur)(?<!hoc)key(?!word|board|space)"
)
# These count only as whole words, since they are also parts of "path", "design" and "shipping".
_CREDENTIAL_WORDS = frozenset(["pat", "pass", "pwd", "pw", "pin", "sig", "jwt", "otp", "dsn", "hmac", "cred", "creds"])
_WORD_OF_A_NAME = re.compile(r"[A-Z]+(?![a-z])|[A-Za-z][a-z]*")

_URL = re.compile(r"[a-z][a-z0-9+.-]*://(?P<authority>[^/?#]*)(?P<path>[^?#]*)(?P<rest>.*)", re.IGNORECASE | re.DOTALL)
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_PLAIN = re.compile(r"""[#~]?(?: & |[\w .,:;/@+=()'\u2019*|\[\]"-])*+""")
# A value can say what it is, by a scheme or by the prefix that a well-known service gives its keys.
_MARKED = re.compile(r"(?i:bearer) +\S+|(?:sk[-_]|gh[opsu]_|github_pat_|glpat-|xox[a-z]-|lin_api_)[\w-]{12,}")
_NAME_OF_A_PART = re.compile(r"(?<![\w.-])([\w.-]++)=")
_RUN = re.compile(r"[A-Za-z0-9]+")
# A word, a word in capitals, or a number: what CamelCase2 names are made of.
_PIECE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+")
_VOWEL = re.compile("[aeiouy]", re.IGNORECASE)
_CONSONANTS_IN_A_ROW = re.compile("[b-df-hj-np-tv-xz]{6}", re.IGNORECASE)
# The shortest run of letters and digits that can be told from an abbreviation such as k8s or ec2.
_SHORTEST_RANDOM_RUN = 8
_LONG_RUN = 16
_LONGEST_WORD = 24
# Words have about two vowels in five letters, and random letters one in four.
_LEAST_VOWEL_SHARE = 0.23
_LONGEST_NUMBER = 20


def is_masked(value: str, names: Iterable[str], choice: bool | None = None) -> bool:
    """Whether echoes of the value are masked. `names` are its own and its headers'; `choice` is a maintainer's."""
    return choice if choice is not None else any(map(names_a_credential, names)) or looks_like_a_credential(value)


def names_a_credential(name: str) -> bool:
    words = {word.lower() for word in _WORD_OF_A_NAME.findall(name)}
    return bool(_CREDENTIAL_STEMS.search(name.lower())) or not words.isdisjoint(_CREDENTIAL_WORDS)


def looks_like_a_credential(value: str) -> bool:
    """False only for plain words and numbers, and for a URL with no user, query or random part."""
    if url := _URL.fullmatch(value):
        return "@" in url["authority"] or bool(url["rest"]) or looks_random(value)
    says_so = _MARKED.fullmatch(value) or any(map(names_a_credential, _NAME_OF_A_PART.findall(value)))
    return bool(says_so) or not _PLAIN.fullmatch(value) or looks_random(value)


def looks_random(text: str) -> bool:
    runs = _RUN.findall(text)
    # A licence key, or base64 that its symbols cut short, is random only when its runs are taken together.
    mixed = [run for run in runs if len(_PIECE.findall(run)) > 1 and not _is_words(run)]
    return bool(_UUID.search(text)) or any(map(_is_random_run, runs)) or (len(mixed) > 2 and len("".join(mixed)) >= 12)


def _is_random_run(run: str) -> bool:
    return len(run) >= _SHORTEST_RANDOM_RUN and not _is_words(run)


def _is_words(run: str) -> bool:
    """Whether letters and digits read as words and numbers, as in AcmePlatform, route53 or 20240115."""
    if run.isdigit():
        return len(run) <= _LONGEST_NUMBER
    pieces = _PIECE.findall(run)
    words = [piece for piece in pieces if not piece.isdigit()]
    letters, numbers = "".join(words), len(pieces) - len(words)
    has_digits_inside = any(piece.isdigit() for piece in pieces[1:-1])
    if (
        numbers > 1
        or (has_digits_inside and len(run) >= _LONG_RUN)
        or (len(pieces) > 2 and len(run) < 3.3 * len(pieces))
    ):
        return False
    if len(letters) >= 12 and len(_VOWEL.findall(letters)) < _LEAST_VOWEL_SHARE * len(letters):
        return False
    return all(map(_is_word, words))


def _is_word(letters: str) -> bool:
    longest = _LONG_RUN if letters.isupper() else _LONGEST_WORD
    is_spoken = _VOWEL.search(letters) and not _CONSONANTS_IN_A_ROW.search(letters)
    return len(letters) < 6 or (len(letters) < longest and bool(is_spoken))
