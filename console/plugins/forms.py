"""The forms for a marketplace's repo, and for a plugin's options and settings."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from django import forms

from console.common.forms import literal
from console.common.pages import Request, errors_on, posted_data
from console.common.pickers import PickOne
from core.edit_forms import EditForm
from formats.plugins.contents import Contents
from formats.refusal import Problem, Refusal
from plugins.models import Plugin
from plugins.workspace_plugins import PluginSettings, plugin_named, suggested_replacements
from workspaces.models import Workspace
from workspaces.teams.workspaces import visible_workspaces


def _ref() -> forms.CharField:
    return literal("Branch, tag or commit", required=False, help_text="Empty means the default branch.")


class MarketplaceForm(forms.Form):
    url = literal(
        "Clone URL",
        placeholder="https://github.com/your-org/plugins",
        help_text="A marketplace, or a repo that holds one plugin. A private one needs an operator's git credential.",
    )
    ref = _ref()

    def __init__(self, request: Request) -> None:
        super().__init__(posted_data(request))
        workspaces = visible_workspaces(request.user)
        self.fields["workspace"] = PickOne(workspaces, label="For the Workspace")
        self.has_workspaces = bool(first := workspaces.first())
        self.initial = {"workspace": first} | request.GET.dict()


class OptionsForm(forms.Form):
    follow = forms.BooleanField(
        label="Follow its branch",
        required=False,
        help_text="Each new Session gets the newest commit without anyone's approval, unless that would drop a "
        "server, a restriction or a credential. Whoever can push there can then run commands on your members' "
        "machines.",
    )

    def __init__(
        self, data: Any, workspace: Workspace, contents: Contents | None, replace: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(data)
        self.workspace, replace = workspace, replace or {}
        self._servers = list(dict.fromkeys([*(contents.server_names if contents else []), *replace]))
        for server in self._servers:
            field = self.fields[f"replace.{server}"] = literal(server, required=False, initial=replace.get(server))
            field.widget.attrs |= {"list": "qualifiers", "id": f"replace-{len(self.fields)}"}

    def replacements(self) -> list[forms.BoundField]:
        return [self[f"replace.{server}"] for server in self._servers]

    def qualifiers(self) -> list[str]:
        return suggested_replacements(self.workspace)

    def options(self) -> dict[str, Any]:
        typed = {server: self.cleaned_data[f"replace.{server}"] for server in self._servers}
        return {"follow": self.cleaned_data["follow"], "replace": {name: to for name, to in typed.items() if to}}

    @contextmanager
    def errors_without_indexes(self) -> Iterator[None]:
        """Like `errors_on`, but without a plugin's index in the Workspace's list, which no page shows."""
        with errors_on(self):
            try:
                yield
            except Refusal as refusal:
                refusal.details = [_without_index(problem) for problem in refusal.details]
                raise


def _without_index(problem: Problem) -> Problem:
    match problem.path, problem.code:
        case ("plugins", _, "name"), "duplicate":
            return Problem("Another plugin of this Workspace has this name, ignoring case: give each a unique name.")
        case ("plugins", _, "ref"), "ref_differs":
            return Problem("Another plugin of this Workspace is from the same repo, so both must use one ref.")
    return Problem(problem.sentence)


class SettingsForm(EditForm, OptionsForm):
    field_groups = (("url", "ref"),)

    url = literal("Clone URL")
    ref = _ref()

    def __init__(self, data: Any, plugin: Plugin) -> None:
        super().__init__(data, plugin.workspace, plugin.current.contents if plugin.current else None, plugin.replace)
        self._name = plugin.name
        self.initial = self.stored()
        self.fields["ref"].help_text += " The Workspace's other plugins from this repo move with it."

    def stored(self) -> dict[str, Any]:
        plugin = plugin_named(self.workspace, self._name)
        replacements = {f"replace.{server}": qualifier for server, qualifier in plugin.replace.items()}
        return {"url": plugin.clone_url, "ref": plugin.ref, "follow": plugin.follow} | replacements

    def entry(self) -> PluginSettings:
        """The person's changes, over the plugin as it is now. Call it inside the change that saves it."""
        now = self.stored() | self.changes()
        replace = {name.removeprefix("replace."): to for name, to in now.items() if name.startswith("replace.") and to}
        return PluginSettings(self._name, now["url"], now["ref"], now["follow"], replace)
