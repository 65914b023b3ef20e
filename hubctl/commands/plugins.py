"""`hubctl plugin`, which lists, checks and upgrades plugins. `hubctl set workspace` adds and removes them."""

from __future__ import annotations

from typing import Annotated

import typer

from hubctl.client import drafts, plugin_states
from hubctl.client.api import Api, logged_in_api
from hubctl.client.lookups import default_workspace, find_workspace, named_or_all_workspaces
from hubctl.commands import completion
from hubctl.commands.options import AnyWorkspace, Json, Yes
from hubctl.errors import Failure
from hubctl.terminal import prompts
from hubctl.terminal.output import Row, print_json, print_list, print_note, print_result

commands = typer.Typer(name="plugin", help="List, check and upgrade a Workspace's plugins.", no_args_is_help=True)

_Workspace = Annotated[str, typer.Option(help="By default, your only one.", autocompletion=completion.workspaces)]


@commands.command("list")
def list_plugins(workspace: AnyWorkspace = "", as_json: Json = False) -> None:
    """List plugins, with the version that new Sessions get."""
    api = logged_in_api()
    workspaces = named_or_all_workspaces(api, workspace)
    rows = [{"workspace": each["name"], **plugin} for each in workspaces for plugin in each["plugins"]]
    columns = {"workspace": "workspace", **plugin_states.COLUMNS, "repo": "clone_url", "ref": "ref", "follow": "follow"}
    print_list(rows, columns, as_json=as_json, empty="No plugins.")
    for each in workspaces:
        plugin_states.warn_of_problems(each["name"], each["plugins"])


@commands.command()
def check(
    names: Annotated[
        list[str] | None, typer.Argument(help="By default, all of them.", autocompletion=completion.plugins)
    ] = None,
    workspace: _Workspace = "",
    as_json: Json = False,
) -> None:
    """Have the Hub look in their repos for new versions. Exits 1 if one has a problem."""
    api = logged_in_api(manage=True)
    workspace = workspace or default_workspace(api)
    rows = _check_for_new_versions(api, workspace, names or [])
    print_list(rows, plugin_states.COLUMNS, as_json=as_json, empty="No plugins.")
    plugin_states.warn_of_problems(workspace, rows)
    if any(row["problems"] or row.get("health") == "not_working" for row in rows):
        raise typer.Exit(1)


@commands.command()
def upgrade(
    name: Annotated[str, typer.Argument(help="The plugin's name.", autocompletion=completion.plugins)],
    workspace: _Workspace = "",
    preview: Annotated[bool, typer.Option("--preview", help="Only show the version that is waiting.")] = False,
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """Put a plugin's new version in use, after showing what changes and what is cleared."""
    api = logged_in_api(manage=not preview)
    workspace = workspace or default_workspace(api)
    path = f"workspaces/{workspace}/plugins/{name}/"
    if preview:
        shown = api.get(f"{path}upgrade/")
        return print_json(shown) if as_json else _show_upgrade(name, shown)
    plugin = api.get(path)
    # The person may have just previewed the waiting version, so a check must not replace it with a newer one.
    if not plugin["upgrade_waiting"]:
        [plugin] = _check_for_new_versions(api, workspace, [name])
    if plugin["upgrade_waiting"]:
        _show_upgrade(name, shown := api.get(f"{path}upgrade/"))
        prompts.confirm(f"Upgrade {name} to {shown['to']}?", yes=yes)
        # The Hub refuses this if what was shown is no longer what would happen.
        plugin = api.post(f"{path}upgrade/", {"fingerprint": shown["fingerprint"]})
        print_result(plugin, f"Upgraded {name} to {shown['to']}.", as_json=as_json)
    elif plugin["problems"]:
        raise Failure(*plugin["problems"])
    else:
        print_result(plugin, f"{name} is up to date, at {plugin_states.pinned_version(plugin)}.", as_json=as_json)
    return plugin_states.warn_of_problems(workspace, [plugin])


def _check_for_new_versions(api: Api, workspace: str, names: list[str]) -> list[Row]:
    had = [plugin["name"] for plugin in find_workspace(api, workspace)["plugins"]]
    if unknown := [name for name in names if name not in had]:
        raise Failure(f"{workspace} has no plugin {', '.join(unknown)}.")
    names = names or had
    for name in names:
        api.post(f"workspaces/{workspace}/plugins/{name}/check/")
    return [
        plugin for plugin in plugin_states.wait_until_read(api, workspace, names)["plugins"] if plugin["name"] in names
    ]


def _show_upgrade(name: str, preview: Row) -> None:
    print_note(f"{name}: from {preview['from']} to {preview['to']}")
    for file in preview["files"]:
        print_note(f"{file['kind'].title()}: {file['path']}")
        for line in file["diff"].split("\n") if file["diff"] else ():
            print_note(f"    {line}")
    # The summary comes last, so that a long diff doesn't push it off the screen.
    drafts.show_changes(preview)
