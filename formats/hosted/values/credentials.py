"""Takes credentials and placeholders out of a program's arguments and environment, and declares secrets for them."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from formats.credential_detection import names_a_credential
from formats.hosted.program import Program, ProgramSecret
from formats.hosted.values.secret_names import key_for, name_of_value, title_for
from formats.hosted.values.value_kinds import Kind, kind_of_value, only_looks_random, variable_in, with_defaults
from formats.manifests.header_secrets import AUTH_SCHEME
from formats.urls.embedded_keys import has_a_random_key

_FLAG = re.compile(r"--?[A-Za-z][\w.-]{0,63}")
# As in --token=x, "--token x" in one argument, TOKEN=x and "Authorization: x".
_NAMED = re.compile(r"(?P<name>-{0,2}[A-Za-z][\w.-]{0,63})(?:=(?!=)|:(?!//|\\) *|(?<=\w) +(?=\S))(?P<value>.*)", re.S)
# These take no value, though they are named like credentials.
_SWITCH = re.compile(r"--?(no|skip|disable|enable|use|allow|with|without|require)[-_]", re.IGNORECASE)
_KEY_IN_BRACES = re.compile(r"\{(\w+)\}")

# Whether a value that only looks random, as an id does, is known to be a setting.
IsSetting = Callable[[str], bool]


@dataclass
class Separated:
    args: tuple[str, ...] = ()
    env: dict[str, str] = field(default_factory=dict)
    secrets: tuple[ProgramSecret, ...] = ()
    # Whole sentences, which repeat no value.
    notes: list[str] = field(default_factory=list)
    # By a secret's key, the variable that stood alone in its place, as in ${API_KEY}.
    variables: dict[str, str] = field(default_factory=dict)


def settings_of(program: Program | None) -> IsSetting:
    """Everyone can already read what a stored program holds, so an edit may keep it."""
    texts = [*program.args, *program.env.values()] if program else []
    return lambda value: any(value in text for text in texts)


def take_out_credentials(program: Program, is_setting: IsSetting | None = None) -> tuple[Program, list[str]]:
    """The program with a secret in place of each credential, and notes on those."""
    kept = separate_secrets(program.args, program.env, program.secrets, is_setting)
    return replace(program, args=kept.args, env=kept.env, secrets=kept.secrets), kept.notes


def separate_secrets(
    args: Sequence[str],
    env: Mapping[str, str],
    declared: Iterable[ProgramSecret] = (),
    is_setting: IsSetting | None = None,
) -> Separated:
    """An argument's secret becomes {key} there. A variable's takes the whole variable."""
    found = _Secrets(declared, is_setting)
    settings = {}
    for name, written in env.items():
        value = with_defaults(written)
        if (kind := found.kind_of_value(name, value)) is Kind.SETTING:
            settings[name] = value
        elif not any(each.env == name for each in found.secrets.values()):
            found.add(name, written, kind, env=name)
    kept = [found.argument(each, before) for before, each in zip(["", *args], args, strict=False)]
    return Separated(tuple(kept), settings, tuple(found.secrets.values()), found.notes(), found.variables)


class _Secrets:
    def __init__(self, declared: Iterable[ProgramSecret], is_setting: IsSetting | None) -> None:
        self._is_setting = is_setting
        self.secrets = {each.key: each for each in declared}
        self.variables: dict[str, str] = {}
        self.labels: dict[Kind, list[str]] = {kind: [] for kind in Kind}

    def kind_of_value(self, name: str, value: str) -> Kind:
        kind = kind_of_value(name, value)
        if kind is Kind.CREDENTIAL and self._is_setting and self._is_setting(value) and only_looks_random(name, value):
            self.labels[Kind.SETTING].append(name or "an argument")
            return Kind.SETTING
        return kind

    def add(self, name: str, value: str, kind: Kind, env: str = "") -> str:
        variable = variable_in(value)
        if not env and variable:
            same = (key for key, each in self.secrets.items() if variable in (each.env, self.variables.get(key)))
            if key := next(same, ""):
                return key
        named = env or name_of_value(name, value)
        key, title = key_for(named, self.secrets), title_for(named, value)
        if any(each.title == title for each in self.secrets.values()):
            title = f"{title[:76]} {len(self.secrets) + 1}"
        self.secrets[key] = ProgramSecret(key, title, env)
        if variable:
            self.variables[key] = variable
        self.labels[kind].append(name if named == name else f"the argument {{{key}}}")
        return key

    def argument(self, written: str, before: str) -> str:
        text = with_defaults(written)
        if _FLAG.fullmatch(text) and not has_a_random_key(text) and not _is_a_dashed_value(text, before):
            return text
        name = before if _FLAG.fullmatch(before) and not (_SWITCH.match(before) or has_a_random_key(before)) else ""
        start = ""
        if text.startswith("--") and (named := _NAMED.fullmatch(text)) and not has_a_random_key(named["name"]):
            name, start, text = named["name"], text[: named.start("value")], named["value"]
        if (named := _NAMED.fullmatch(text)) and _is_one_pair(named) and not names_a_credential(name):
            name, start, text = named["name"], start + text[: named.start("value")], named["value"]
        if (scheme := AUTH_SCHEME.match(text)) and text[scheme.end() :]:
            name, start, text = name or "token", start + scheme[0], text[scheme.end() :]
        if (kind := self._kind(name, text)) is Kind.SETTING:
            return start + text
        return f"{start}{{{self.add(name, written if variable_in(written) else text, kind)}}}"

    def _kind(self, name: str, text: str) -> Kind:
        """Where a declared secret stands in the text, only the rest can be a credential."""
        if not any(key in self.secrets for key in _KEY_IN_BRACES.findall(text)):
            return self.kind_of_value(name, text)
        rest = _KEY_IN_BRACES.sub("", re.sub(r"(?<=://)[^/@:]*:\{\w+\}@", "", text))
        return Kind.CREDENTIAL if has_a_random_key(rest) or re.search(r"://[^/@:]*:[^/@]+@", rest) else Kind.SETTING

    def notes(self) -> list[str]:
        sentences = {
            Kind.SETTING: "Everyone on the Hub can read the random-looking value of {}. If it is a credential, discard "
            "this Draft and declare a secret in its place.",
            Kind.CREDENTIAL: "No value was kept for {}. Each Installation enters its own, as a secret.",
            Kind.PLACEHOLDER: "There was only a placeholder for {}, so each Installation enters a value, as a secret. "
            "If it is a plain setting, give its real value instead.",
        }
        return [sentences[kind].format(", ".join(labels)) for kind, labels in self.labels.items() if labels]


def _is_a_dashed_value(text: str, before: str) -> bool:
    """A password may start with one dash."""
    follows_its_flag = _FLAG.fullmatch(before) and names_a_credential(before) and not _SWITCH.match(before)
    return bool(follows_its_flag) and len(text) > 2 and not text.startswith("--")


def _is_one_pair(named: re.Match[str]) -> bool:
    """False for a connection string, for prose, and for user:password, whose first part is no name."""
    name, between = named["name"], named.string[named.end("name")]
    # What ends with = may be base64.
    if has_a_random_key(name) or not named["value"] or (between == " " and not name.startswith("-")):
        return False
    if between == ":":
        return names_a_credential(name) or named.string[named.end("name") + 1 :].startswith(" ")
    return not re.search(r"[; ]\w[\w ]{0,30}=", named["value"])
