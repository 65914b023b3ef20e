"""A Workspace's secrets. Their values go in, and never come out."""

from __future__ import annotations

from typing import Annotated, Literal

import typer

from hub.cli import completion, prompts
from hub.cli.client.api import Api, logged_in
from hub.cli.client.lookups import only_workspace, workspace_called
from hub.cli.errors import Failure, NotAllowed, as_invalid_argument
from hub.cli.options import AnyWorkspace, Json, Yes, comma_separated
from hub.cli.output import Columns, listing, local_time, say

commands = typer.Typer(name="secret", help="Set, list and delete Workspaces' secrets.", no_args_is_help=True)

_Name = Annotated[str, typer.Argument(help="Such as LINEAR_APPLICATION_TOKEN.", autocompletion=completion.secrets)]
_Scope = Annotated[
    Literal["selected", "all"],
    typer.Option(help="The Workspaces of --workspaces, or all that you maintain now. Each has its own copy."),
]
_Workspaces = Annotated[
    list[str] | None,
    typer.Option(
        "--workspaces",
        "--workspace",
        help="Names, with commas between. By default, your only one.",
        autocompletion=completion.workspaces,
    ),
]


@commands.command("set")
def set_secret(
    name: _Name,
    scope: _Scope = "selected",
    workspaces: _Workspaces = None,
    mount: Annotated[bool, typer.Option("--mount", help="Also mount it. An agent can read a mounted secret.")] = False,
) -> None:
    """Set or replace a secret, from stdin or a hidden prompt."""
    api = logged_in(manage=True)
    chosen = _chosen(api, scope, workspaces)
    if not (value := prompts.secret(f"Value of {name}")):
        raise Failure("The value is empty, so nothing was changed.")
    for workspace in chosen:
        with as_invalid_argument():
            api.post("secrets/", {"workspace": workspace, "name": name, "value": value, "mount": mount})
        say(f"Set {name} in {workspace}.")


@commands.command("list")
def list_secrets(workspace: AnyWorkspace = "", as_json: Json = False) -> None:
    """List secrets by name."""
    api = logged_in()
    workspaces = [workspace_called(api, workspace)] if workspace else api.rows("workspaces/")
    rows = [
        {"workspace": each["name"], "mounted": row["name"] in each["secret_mounts"], **row}
        for each in workspaces
        for row in sorted(api.rows("secrets/", workspace=each["name"]), key=lambda row: row["name"])
    ]
    columns: Columns = {
        "workspace": "workspace",
        "name": "name",
        "mounted": "mounted",
        "withheld": "withheld",
        "set by": "set_by",
        "at": lambda row: local_time(row["set_at"]),
    }
    listing(rows, columns, as_json=as_json, empty="No secrets.")


@commands.command()
def delete(name: _Name, scope: _Scope = "selected", workspaces: _Workspaces = None, yes: Yes = False) -> None:
    """Destroy a secret."""
    api = logged_in(manage=True)
    chosen = _chosen(api, scope, workspaces)
    holding = [each for each in chosen if any(row["name"] == name for row in api.rows("secrets/", workspace=each))]
    if not holding:
        raise Failure(f"There is no secret called {name} in {', '.join(chosen)}.")
    prompts.confirm(f"Destroy {name} in {', '.join(holding)}?", yes=yes)
    for workspace in holding:
        api.delete(f"secrets/{workspace}/{name}/")
        say(f"Deleted {name} in {workspace}.")


def _chosen(api: Api, scope: str, workspaces: list[str] | None) -> list[str]:
    """All are checked first, so that a typing slip doesn't leave half of them changed."""
    names = comma_separated(workspaces)
    if scope == "all" and names:
        raise typer.BadParameter("--workspaces goes with --scope selected.")
    me = api.get("me/")
    if scope == "all":
        rows = api.rows("workspaces/")
    else:
        rows = [workspace_called(api, name) for name in names or [only_workspace(api, "--workspaces")]]
    maintained = [row["name"] for row in rows if me["is_operator"] or me["username"] in row["maintainers"]]
    others = [row["name"] for row in rows if row["name"] not in maintained]
    if not maintained or (others and scope != "all"):
        raise NotAllowed(f"Only a maintainer may change secrets, and you don't maintain {', '.join(others) or 'any'}.")
    return maintained
