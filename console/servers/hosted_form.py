"""The form that defines a hosted server. It builds the API's `hosted` object, which is validated there."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from django import forms

from console.common.forms import literal, literal_lines
from console.servers.hosted_lines import args_text, env_text, hosts_to_show, read_args, read_env, read_hosts
from console.servers.source_forms import FieldRow, SourceForm
from formats.hosted.hosts import parse_host
from formats.hosted.package_specs import split_spec
from formats.hosted.program import ProgramSecret
from formats.hosted.reader import MAX_HOSTS, hosted_data
from formats.hosted.run_settings import MAX_SECRETS
from formats.hosted.values.credentials import separate_secrets, settings_of
from formats.hosted.values.secret_names import key_for, title_for
from formats.hosted.values.value_kinds import is_a_variables_name
from formats.manifests.reader import MAX_FILE_BYTES
from formats.refusal import Problem, Refusal
from formats.snippets.names import name_of_package
from formats.typed_keys import may_hold_a_key
from formats.urls.embedded_keys import has_a_random_key
from packages.catalogue import definition_to_apply
from packages.hosted.drafts import draft_from_hosted
from packages.models import Draft
from workspaces.models import User

_PARTS = {"env": "Variable", "title": "Title (optional)", "key": "Key (optional)"}
_TEXTS = ("name", "description", "registry", "package", "version", "command")
_RARE = ("command", "description", "extras", "requirements")
# What an error calls one entry of a field that holds several.
_ENTRIES = {"hosts": "Host", "args": "Argument", "extras": "Extra", "requirements": "Requirement"}


class HostedForm(SourceForm):
    registry = forms.ChoiceField(
        initial="npm", widget=forms.RadioSelect, choices=[("npm", "npm, as npx runs it"), ("pypi", "PyPI, as uvx does")]
    )
    package = literal("Package", placeholder="@notionhq/notion-mcp-server")
    version = literal("Version (optional)", required=False, placeholder="The newest")
    name = literal("Name (optional)", required=False, help_text="Without one it is named after its package.")
    hosts = literal_lines(
        "Hosts that it may reach",
        rows=2,
        required=False,
        placeholder="api.notion.com\ndb.internal:5432",
        help_text="One a line, with a port unless that is 443. With none, it has no network.",
    )
    args = literal_lines(
        "Arguments",
        rows=2,
        required=False,
        max_length=MAX_FILE_BYTES,
        help_text="Written and quoted as in a shell, but nothing is expanded. Put {key} where a secret belongs.",
    )
    env = literal_lines(
        "Plain variables",
        rows=2,
        required=False,
        max_length=MAX_FILE_BYTES,
        help_text="One a line, as NAME=value. Everyone can read them, so one that looks like a credential becomes a "
        "secret, and its value is dropped.",
    )
    command = literal("Command", required=False, help_text="Which of the package's commands to run, if it has several.")
    description = forms.CharField(required=False, help_text="Without one it gets its package's.")
    extras = literal("Extras", required=False, help_text="Of a PyPI package, separated by commas.")
    requirements = literal_lines(
        "Other PyPI packages", rows=2, required=False, help_text="One a line, as uvx --with takes them."
    )
    relock = forms.BooleanField(
        label="Resolve its dependencies again",
        required=False,
        help_text="Otherwise they stay as they are, unless you change the package or its version.",
    )
    # The id of the Revision that the form showed, so that an edit applies only what its person changed.
    base = forms.IntegerField(required=False, widget=forms.HiddenInput, min_value=1, max_value=2**63 - 1)

    def prepare(self, earlier: Draft | None) -> None:
        for row in range(MAX_SECRETS):
            for part, label in _PARTS.items():
                self.fields[f"{part}_{row}"] = literal(label, required=False)
        for name in ("hosts", "args", "env", "requirements"):
            self.fields[name].widget.attrs["class"] = "mono growing"
        known = self.server.definition if self.server else None
        if earlier and earlier.is_hosted:
            known = definition_to_apply(earlier, self.server)
        if known and known.program:
            data = hosted_data(known)
            self.initial = {
                **{name: data[name] for name in _TEXTS},
                **{name: "\n".join(data[name]) for name in ("hosts", "requirements")},
                **_run_settings(data["args"], data["env"], enumerate(known.program.secrets)),
                "extras": ", ".join(data["extras"]),
                "base": self.server.current_id if self.server else None,
            }

    def propose_hosts(self, texts: list[str]) -> list[str]:
        """Adds hosts that a link names, and returns those that are new. Anyone can make such a link."""
        listed, new = self.initial.get("hosts", "").split(), list[str]()
        for text in texts[:MAX_HOSTS]:
            with suppress(Refusal):
                if (host := str(parse_host(text))) not in [*listed, *new]:
                    new.append(host)
        self.initial = {**self.initial, "hosts": "\n".join([*listed, *new])}
        return new

    def secret_rows(self) -> list[FieldRow]:
        return FieldRow.of(self, _PARTS, MAX_SECRETS)

    def shows_more(self) -> bool:
        has_settings = any(self[name].value() for name in ("args", "env", "extras", "requirements"))
        return has_settings or any(name in self.errors for name in ("args", "env", *_RARE))

    def read(self, actor: User) -> list[Draft]:
        typed, secrets = self.cleaned_data, self._secrets()
        data: dict[str, Any] = {name: typed[name] for name in _TEXTS} | {
            "name": typed["name"] or name_of_package(split_spec(typed["registry"], typed["package"])[0]),
            "args": read_args(typed["args"]),
            "env": read_env(typed["env"]),
            "secrets": [dict(vars(each)) for each in secrets.values()],
            "hosts": read_hosts(typed["hosts"]),
            "extras": typed["extras"].replace(",", " ").split(),
            "requirements": [line.strip() for line in typed["requirements"].splitlines() if line.strip()],
        }
        # These came from the package that the form first showed.
        if typed["package"] != self.initial.get("package", typed["package"]):
            data |= {name: "" for name in ("command", "description") if typed[name] == self.initial[name]}
        if keyed := [name for name in self._secret_fields() if _holds_a_value(typed[name])]:
            raise Refusal("Enter no value here: each Installation enters its own.", field=keyed[0])
        try:
            edit = {"server": self.server, "base_id": typed["base"], "relock": typed["relock"]}
            return [draft_from_hosted(data, **edit, free_name=not typed["name"], actor=actor)]
        except Refusal as refusal:
            for problem in refusal.details:
                self.add_error(*_form_error(problem, list(secrets)))
            return []

    def forget_keys(self) -> None:
        if not self.is_bound:
            return
        typed = {name: self.data.get(name, "") for name in self.fields}
        keyed = [name for name in (*_TEXTS, "requirements") if name in self.errors and may_hold_a_key(typed[name])]
        keyed += [name for name in self._secret_fields() if _holds_a_value(typed[name])]
        typed |= dict.fromkeys(keyed, "") | {"hosts": hosts_to_show(typed["hosts"])}
        self.data = typed
        try:
            self._forget_credentials(typed)
        except Refusal:
            for name in (name for name in ("args", "env") if may_hold_a_key(typed[name])):
                typed[name] = ""
                self.add_error(name, "It may hold a key, so it is not shown again: enter it once more.")

    def _forget_credentials(self, typed: dict[str, Any]) -> None:
        """Shows a secret's row in place of each credential among the arguments and variables."""
        if len(typed["args"]) + len(typed["env"]) > MAX_FILE_BYTES:
            raise Refusal("They are too long to read.")
        declared = self._secrets()
        is_setting = settings_of(self.server.definition.program if self.server else None)
        kept = separate_secrets(read_args(typed["args"]), read_env(typed["env"]), declared.values(), is_setting)
        free_rows = (row for row in range(MAX_SECRETS) if row not in declared)
        new = (each for each in kept.secrets if each not in declared.values())
        typed |= _run_settings(kept.args, kept.env, zip(free_rows, new, strict=False))
        self.notes = kept.notes

    def _secret_fields(self) -> list[str]:
        return [f"{part}_{row}" for row in range(MAX_SECRETS) for part in _PARTS]

    def _secrets(self) -> dict[int, ProgramSecret]:
        """By the number of their row."""
        secrets: dict[int, ProgramSecret] = {}
        for row in range(MAX_SECRETS):
            env, title, key = (self.data.get(f"{part}_{row}", "").strip() for part in _PARTS)
            if env or title or key:
                key = key or key_for(env or title, [each.key for each in secrets.values()])
                secrets[row] = ProgramSecret(key, title or title_for(env or key), env)
        return secrets


def _run_settings(
    args: Iterable[str], env: dict[str, str], rows: Iterable[tuple[int, ProgramSecret]]
) -> dict[str, str]:
    parts = {f"{part}_{row}": text for row, secret in rows for part, text in vars(secret).items()}
    return parts | {"args": args_text(args), "env": env_text(env)}


def _holds_a_value(text: str) -> bool:
    return "=" in text or "://" in text or (has_a_random_key(text) and not is_a_variables_name(text))


def _form_error(problem: Problem, rows: list[int]) -> tuple[str | None, str]:
    """The form field that a problem is about, and the problem in the form's words. `rows` has each secret's row."""
    match problem.path:
        case ("hosted", "secrets", int(index), *part):
            return f"{part[0] if part else 'env'}_{rows[index]}", f"This {'' if part else 'secret '}{problem.message}"
        case ("hosted", str(name), int(index)) if name in _ENTRIES:
            return name, f"{_ENTRIES[name]} {index + 1} {problem.message}"
        case ("hosted", "env", str(variable)):
            return "env", f"{variable} {problem.message}"
        case ("hosted", str(name)) if name in HostedForm.base_fields:
            return name, f"{'These' if problem.message.startswith('are ') else 'This'} {problem.message}"
    return None, problem.sentence
