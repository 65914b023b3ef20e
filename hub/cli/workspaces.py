"""`get workspace` and `set workspace`."""

from __future__ import annotations

import time
from typing import Annotated

import typer

from hub.cli import prompts
from hub.cli.client.api import Api, logged_in
from hub.cli.client.lookups import workspace_called
from hub.cli.errors import InvalidArgument, as_invalid_argument
from hub.cli.options import Json
from hub.cli.output import Columns, Row, note, print_json, report, table, warn

READ_SECONDS = 120

_get = typer.Typer(name="get", help="Print a Workspace as YAML.", no_args_is_help=True)
_set = typer.Typer(name="set", help="Save a Workspace from YAML.", no_args_is_help=True)
commands = typer.Typer()
commands.add_typer(_get)
commands.add_typer(_set)


@_get.command("workspace")
def get_workspace(name: str, as_json: Json = False) -> None:
    """Print its members, plugins and mounted secrets."""
    from hub.cli.client.workspace_yaml import to_yaml

    workspace = workspace_called(logged_in(), name)
    if as_json:
        print_json(workspace)
    else:
        typer.echo(to_yaml(workspace), nl=False)
        _warn_of_plugins(workspace)


@_set.command("workspace")
def set_workspace(
    name: str,
    wait: Annotated[bool, typer.Option(help="Wait until the Hub has read its plugins.")] = True,
    as_json: Json = False,
) -> None:
    """Save it from YAML on stdin. A list that is left out stays as it is."""
    from hub.cli.client.workspace_yaml import from_yaml

    if prompts.is_interactive():
        raise typer.BadParameter("The YAML comes on stdin: hubctl set workspace NAME < FILE")
    api = logged_in(manage=True)
    fields = from_yaml(prompts.piped_bytes())
    if (named := fields.pop("name", "")) not in (None, "", name):
        raise InvalidArgument(f"name: The file is of the Workspace {named}. To save it as {name}, change that line.")
    with as_invalid_argument():
        workspace = api.patch(f"workspaces/{name}/", fields)
    for field, key in [("plugins", "plugins"), ("secret_mounts", "runtimeSecretMounts")]:
        if workspace[field] and field not in fields:
            note(f"The file has no {key}, so those stay. To remove them all, write `{key}: []`.")
    if wait:
        workspace = _once_read(api, workspace)
    report(workspace, f"Saved the Workspace {workspace['name']}.", as_json=as_json)
    if workspace["plugins"] and not as_json:
        columns: Columns = {
            "plugin": "name",
            "state": "state",
            "version": "version",
            "commit": lambda row: (row["commit"] or "")[:7],
        }
        table(workspace["plugins"], columns)
    _warn_of_plugins(workspace)


def _once_read(api: Api, workspace: Row) -> Row:
    pause, give_up = 0.05, time.monotonic() + READ_SECONDS
    while any(plugin["state"] == "reading" for plugin in workspace["plugins"]) and time.monotonic() < give_up:
        time.sleep(pause := min(pause * 1.5, 1))
        workspace = workspace_called(api, workspace["name"])
    return workspace


def _warn_of_plugins(workspace: Row) -> None:
    for plugin in workspace["plugins"]:
        for problem in plugin["problems"]:
            warn(f"{plugin['name']}: {problem}")
        if plugin["upgrade_waiting"]:
            note(f"{plugin['name']}: An Upgrade is waiting for a maintainer.")
