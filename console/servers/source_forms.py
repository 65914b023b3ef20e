"""The forms that make a server's Draft from pasted text, a git repo, an archive or a folder."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from django import forms

from console.common.forms import literal, literal_lines
from formats.archives.reader import MAX_ARCHIVE_BYTES
from formats.manifests.reader import MANIFEST, PACKAGE_JSON
from formats.refusal import Refusal
from formats.snippets.kinds import kind_of
from formats.typed_keys import may_hold_a_key
from formats.urls.embedded_keys import key_in_url
from packages import drafts
from packages.entries import drafts_from_text
from packages.models import Draft, Server
from packages.registry.client import is_registry_on
from packages.registry.search import search_words
from workspaces.models import User


class SourceForm(forms.Form):
    """A form that makes Drafts. With a `server`, the Draft is an Upgrade. `earlier` is a Draft to try again."""

    def __init__(self, *data: Any, server: Server | None, earlier: Draft | None) -> None:
        super().__init__(*data)
        self.server = server
        self.notes: list[str] = []
        # Set by `read` in place of making Drafts, if what was entered is words to look for in the MCP Registry.
        self.search = ""
        self.prepare(earlier)

    def prepare(self, earlier: Draft | None) -> None:
        """Adds fields, and fills them in from the server or the earlier Draft."""

    def read(self, actor: User) -> list[Draft]:
        """Makes the Drafts from the valid form."""
        raise NotImplementedError

    def forget_keys(self) -> None:
        """Called before the form is shown again."""


@dataclass(frozen=True)
class FieldRow:
    """The fields of one entry in a list. A row that is not in use is hidden until it is asked for."""

    fields: list[forms.BoundField]
    in_use: bool

    @classmethod
    def of(cls, form: forms.Form, parts: Collection[str], count: int) -> list[FieldRow]:
        rows = [[form[f"{part}_{row}"] for part in parts] for row in range(count)]
        return [cls(row, row is rows[0] or any(each.value() or each.errors for each in row)) for row in rows]


class GitForm(SourceForm):
    url = literal(
        "Repo URL",
        placeholder="https://github.com/acme/linear-mcp",
        help_text="A public repo over https. The address of a folder's page on GitHub or GitLab works too.",
    )
    ref = literal("Ref", required=False, help_text="A branch, tag or commit. Empty is the default branch.")
    folder = literal("Folder", required=False, help_text="Where the package is. Empty is the repo's root.")

    def prepare(self, earlier: Draft | None) -> None:
        if server := self.server:
            self.fields["url"].disabled = self.fields["folder"].disabled = True
            ref = server.newer_ref if server.newer_label else server.revision.git_ref
            self.initial = {"url": server.git_url, "ref": ref, "folder": server.git_folder}
        if earlier:
            self.initial = {"url": earlier.git_url, "ref": earlier.git_ref, "folder": earlier.git_folder} | {
                name: value for name, value in self.initial.items() if name != "ref"
            }

    def read(self, actor: User) -> list[Draft]:
        return [drafts.draft_from_git(**self.cleaned_data, server=self.server, actor=actor)]

    def forget_keys(self) -> None:
        if "url" in self.errors and key_in_url(self.data.get("url", ""), random_parts=False):
            self.data = {name: self.data[name] for name in self.data if name != "url"}


class ArchiveForm(SourceForm):
    archive = forms.FileField(
        help_text="A .tgz or .zip of at most 4 MiB, such as npm pack makes. The Hub runs nothing in it.",
        widget=forms.FileInput(
            {
                "accept": ".tgz,.gz,.zip",
                "data-max-bytes": MAX_ARCHIVE_BYTES,
                "data-too-large": "The archive is larger than 4 MiB.",
            }
        ),
    )

    def read(self, actor: User) -> list[Draft]:
        return [drafts.draft_from_archive(self.cleaned_data["archive"].read(), server=self.server, actor=actor)]


def _file_of_folder(name: str) -> forms.FileField:
    return forms.FileField(
        allow_empty_file=True,
        widget=forms.FileInput({"data-file": name, "hidden": True}),
        error_messages={"required": f"Pick a folder with {name} at its top."},
    )


class FolderForm(SourceForm):
    use_required_attribute = False

    package_json = _file_of_folder(PACKAGE_JSON)
    manifest = _file_of_folder(MANIFEST)

    def read(self, actor: User) -> list[Draft]:
        package_json, manifest = (self.cleaned_data[name].read() for name in ("package_json", "manifest"))
        return [drafts.draft_from_folder(package_json, manifest, server=self.server, actor=actor)]


class EntryForm(SourceForm):
    entry = literal_lines(
        "URL, snippet or search",
        rows=3,
        placeholder="https://mcp.linear.app/mcp",
        help_text="Paste what the server's maker gives you: a URL, a snippet for any client, an npx, uvx or mcp add "
        "command, or a package's git URL. Any key that the Hub finds in it is dropped.",
    )

    def prepare(self, earlier: Draft | None) -> None:
        self.fields["entry"].widget.attrs |= {"class": "mono growing", "autofocus": True, "data-enter-submits": True}
        if is_registry_on():
            self.fields["entry"].help_text += " Or type a name, to search the MCP Registry."
        else:
            self.fields["entry"].label = "URL or snippet"
        if earlier and not earlier.is_hosted:
            self.initial = {"entry": earlier.url}

    def read(self, actor: User) -> list[Draft]:
        text, made = self.cleaned_data["entry"], list[Draft]()
        try:
            if kind_of(text) != "search":
                made, _, self.notes = drafts_from_text(text, probe=True, actor=actor)
            elif is_registry_on():
                self.search = search_words(text)
                if not self.search:
                    raise Refusal("Enter a URL, a snippet, or a word to search for.")
            else:
                raise Refusal("That is no URL or snippet, and this Hub does not search the MCP Registry.")
        except Refusal as refusal:
            raise Refusal(*refusal.details, field="entry") from None
        return made

    def forget_keys(self) -> None:
        """Keeps a refused entry that may hold a key out of the page."""
        if self.errors and may_hold_a_key(self.data.get("entry", "")):
            self.data = {}
            self.add_error("entry", "It may hold a key, so it is not shown again: mend it and paste it once more.")
