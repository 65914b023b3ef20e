"""The form that defines a Hub-only server. It builds a manifest, which is validated as a package's is."""

from __future__ import annotations

from typing import Any

from django import forms
from django.utils.text import slugify

from console.common.forms import literal
from console.installations.header_field import PlainHeadersField
from console.servers.source_forms import FieldRow, SourceForm
from formats.manifests.definition import HeaderSecret
from formats.manifests.rules import MAX_HEADERS
from formats.refusal import FieldPath, Problem, Refusal
from formats.urls.embedded_keys import key_in_url
from packages.catalogue import definition_to_apply
from packages.drafts import draft_from_manifest
from packages.models import Draft
from workspaces.models import User

_PARTS = {"title": "Title", "header": "Header", "template": "Template", "key": "Key"}
_DEFAULT_SECRET = HeaderSecret("apiKey", "API key", "Authorization", "Bearer {value}")
_FIELDS: dict[FieldPath, str] = {
    ("displayName",): "name",
    ("description",): "description",
    ("icon",): "icon",
    ("mcp", "url"): "url",
    ("mcp", "defaultHeaders"): "default_headers",
    ("auth", "scopes"): "scopes",
    ("auth", "headers"): "auth",
}


class DefinitionForm(SourceForm):
    name = forms.CharField(widget=forms.TextInput({"autocomplete": "off"}))
    url = literal("URL", placeholder="https://mcp.linear.example/mcp", help_text="Where it speaks MCP.")
    transport = forms.ChoiceField(
        required=False,
        choices=[("http", "Streamable HTTP"), ("sse", "The older SSE, whose URL often ends in /sse")],
    )
    description = forms.CharField(label="Description (optional)", required=False)
    icon = literal("Icon URL (optional)", required=False, help_text="Without one it gets its website's favicon.")
    auth = forms.ChoiceField(
        label="Authentication",
        initial="none",
        widget=forms.RadioSelect,
        choices=[
            ("none", "None"),
            ("headers", "Header secrets, such as an API key"),
            ("oauth", "OAuth: people sign in to an account"),
        ],
    )
    scopes = literal(
        "OAuth scopes (optional)",
        required=False,
        help_text="Separated by spaces. Without any, the Hub asks for those that the server names.",
    )
    default_headers = PlainHeadersField(
        label="Default headers (optional)",
        help_text="Settings that each new Installation starts with, one a line, as Name: value. "
        "Everyone can read them, so never put a key here.",
    )

    # The id of the Revision that the form showed, so that an edit applies only what its person changed.
    base = forms.IntegerField(required=False, widget=forms.HiddenInput, min_value=1, max_value=2**63 - 1)

    def prepare(self, earlier: Draft | None) -> None:
        for row in range(MAX_HEADERS):
            for part, label in _PARTS.items():
                self.fields[f"{part}_{row}"] = literal(label, required=False)
        known = self.server.definition if self.server else None
        if earlier and earlier.manifest and not earlier.is_hosted:
            known = definition_to_apply(earlier, self.server)
        if known:
            self.initial = {
                "base": self.server.current_id if self.server else None,
                "name": known.display_name,
                "url": known.url,
                "transport": known.transport,
                "default_headers": known.default_headers,
                "description": known.description,
                "icon": known.icon,
                "auth": known.auth_type,
                "scopes": " ".join(known.scopes),
            }
        for row, secret in enumerate(known.secrets if known and known.secrets else [_DEFAULT_SECRET]):
            self.initial = {**self.initial, **{f"{part}_{row}": text for part, text in vars(secret).items()}}

    def header_rows(self) -> list[FieldRow]:
        return FieldRow.of(self, _PARTS, MAX_HEADERS)

    def read(self, actor: User) -> list[Draft]:
        typed = self.cleaned_data
        rows = [row for row in range(MAX_HEADERS) if any(typed[f"{part}_{row}"] for part in _PARTS)]
        auth: dict[str, Any] = {"type": typed["auth"]}
        if typed["auth"] == "headers":
            auth["headers"] = [self._header(row) for row in rows]
        if typed["auth"] == "oauth" and typed["scopes"]:
            auth["scopes"] = typed["scopes"].split()
        mcp = {
            "url": typed["url"],
            "transport": typed["transport"] or "http",
            "defaultHeaders": typed["default_headers"],
        }
        manifest = {"displayName": typed["name"], "mcp": mcp, "auth": auth}
        manifest |= {name: typed[name] for name in ("description", "icon") if typed[name]}
        try:
            return [draft_from_manifest(manifest, server=self.server, base_id=typed["base"], actor=actor)]
        except Refusal as refusal:
            for problem in refusal.details:
                self.add_error(*_form_error(problem, rows))
            # A refused key is not written back into the page.
            keyed = [name for name in ("url", "icon") if name in self.errors and key_in_url(self.data.get(name, ""))]
            self.data = {name: self.data[name] for name in self.data if name not in keyed}
            return []

    def _header(self, row: int) -> dict[str, str]:
        typed = {part: self.cleaned_data[f"{part}_{row}"] for part in _PARTS}
        from_title = slugify(typed["title"]).replace("-", "_").lstrip("0123456789_")[:64]
        return typed | {"key": typed["key"] or from_title or f"secret{row}", "template": typed["template"] or "{value}"}


def _form_error(problem: Problem, rows: list[int]) -> tuple[str | None, str]:
    """The form field that a manifest's problem is about, and the problem in the form's words.

    `rows` holds the number of the form's row for each header of the manifest.
    """
    message = f"This {problem.message}" if problem.subject else problem.message
    match problem.path:
        case ("auth", "headers", int(index), str(part)):
            if problem.code == "duplicate":
                message = f"Another header secret has this {part} too: use each {part} once."
            return f"{part}_{rows[index]}", message
        case path if field := _FIELDS.get(path[:2]):
            return field, message
    return None, problem.sentence
