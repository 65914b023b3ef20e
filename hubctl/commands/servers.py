"""`hubctl server`, which lists, adds and upgrades MCP servers."""

from __future__ import annotations

from typing import Annotated

import typer

from hubctl.client import drafts
from hubctl.client.api import Api, logged_in_api
from hubctl.commands import completion
from hubctl.commands.options import Json, Yes
from hubctl.errors import Failure, NotAllowed
from hubctl.terminal import prompts
from hubctl.terminal.output import Columns, Row, print_list, print_result

commands = typer.Typer(name="server", help="List, add and upgrade MCP servers.", no_args_is_help=True)

_Ref = Annotated[str, typer.Option(help="A git branch, tag or commit.")]
_Folder = Annotated[str, typer.Option(help="The package's folder in the git repo.")]


@commands.command("list")
def list_servers(search: Annotated[str, typer.Argument(help="Words to look for.")] = "", as_json: Json = False) -> None:
    """List the catalogue."""
    columns: Columns = {
        "id": "id",
        "name": "display_name",
        "version": "pin",
        "auth": lambda row: row["auth"]["type"],
        "url": "url",
        "upgrade": lambda row: row["upgrade_available"] and row["upgrade_available"]["label"],
    }
    print_list(logged_in_api().get_rows("servers/", search=search), columns, as_json=as_json, empty="No MCP servers.")


@commands.command()
def add(
    source: Annotated[str, typer.Argument(help="A git URL, a package's folder, or a .tgz or .zip of it.")],
    ref: _Ref = "",
    folder: _Folder = "",
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """Add a package, after showing what was read."""
    api = logged_in_api(manage=True)
    _confirm_draft(api, drafts.create_draft(api, source, ref, folder), yes=yes, as_json=as_json)


@commands.command()
def upgrade(
    server: Annotated[str, typer.Argument(help="Its id, such as @acme/linear-mcp.", autocompletion=completion.servers)],
    source: Annotated[str, typer.Argument(help="As for add. By default, the git repo that it came from.")] = "",
    ref: _Ref = "",
    folder: _Folder = "",
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """Upgrade a server, after showing what changes and what is cleared."""
    api = logged_in_api(manage=True)
    now = api.get(f"servers/{server}/")
    is_moved = bool(source or ref or folder)
    if not source:
        if not now["git_url"]:
            raise Failure(f"{now['id']} did not come from git, so name the new version's folder or archive.")
        source, folder = now["git_url"], folder or now["git_folder"]
        ref = ref or (now["upgrade_available"] or now)["ref"]
    draft = drafts.create_draft(api, source, ref, folder, server=now["id"])
    if is_moved or draft["changes"]:
        _confirm_draft(api, draft, yes=yes, as_json=as_json)
    else:
        api.delete(f"drafts/{draft['id']}/")
        print_result(now, f"{now['id']} is up to date, at {now['pin']}.", as_json=as_json)


def _confirm_draft(api: Api, draft: Row, *, yes: bool, as_json: bool) -> None:
    path, server = f"drafts/{draft['id']}/", draft["server"]
    drafts.show(draft)
    if not draft["may_confirm"]:
        page = f"{api.url}/mcp/drafts/{draft['id']}/"
        raise NotAllowed(f"You may not upgrade {server['id']}. Ask those who may, at {page}")
    question = f"Upgrade {server['id']} to {server['pin']}?" if draft["upgrades"] else f"Add {server['id']}?"
    try:
        prompts.confirm(question, yes=yes)
    except Failure:
        api.delete(path)
        raise
    # The Hub refuses this if what was shown is no longer what would happen.
    server = api.post(f"{path}confirm/", {"fingerprint": draft["fingerprint"]})
    done = f"Upgraded {server['id']} to" if draft["upgrades"] else f"Added {server['id']}"
    print_result(server, f"{done} {server['pin']}.", as_json=as_json)
