"""`hubctl request`, with which a member asks for a server and a maintainer answers."""

from __future__ import annotations

from typing import Annotated

import typer

from formats.manifests.plain_headers import read_header_lines
from hubctl.client.api import Api, logged_in_api
from hubctl.client.lookups import describe_scope
from hubctl.commands import completion
from hubctl.commands.options import Json, Preset, Yes, comma_separated
from hubctl.errors import Failure
from hubctl.terminal import prompts
from hubctl.terminal.output import Columns, Row, print_list, print_note, print_result, warn

commands = typer.Typer(name="request", help="Ask for a server, and answer such requests.", no_args_is_help=True)

_Id = Annotated[str, typer.Argument(metavar="ID", help="The request's id, or its first characters.")]


@commands.command("list")
def list_requests(as_json: Json = False) -> None:
    """List your requests and what became of them, and those that you may answer."""
    columns: Columns = {
        "id": lambda row: row["id"][:8],
        "name": "name",
        "by": "started_by",
        "on for": describe_scope,
        "state": "summary",
    }
    print_list(_requests(logged_in_api()), columns, as_json=as_json, empty="No requests.")


@commands.command()
def add(
    server: Annotated[str, typer.Argument(help="The MCP server's id.", autocompletion=completion.servers)],
    repo: Annotated[
        list[str] | None, typer.Option(help="Ask for it on this Repo. Repeats.", autocompletion=completion.repos)
    ] = None,
    workspace: Annotated[
        str, typer.Option(help="Ask for it on this whole Workspace.", autocompletion=completion.workspaces)
    ] = "",
    header: Annotated[list[str] | None, typer.Option("--header", "-H", help="A plain header. Repeats.")] = None,
    preset: Preset = "",
    personal: Annotated[bool, typer.Option("--personal", help="Each member has their own account or keys.")] = False,
    note: Annotated[str, typer.Option(help="Why you need it.")] = "",
    as_json: Json = False,
) -> None:
    """Ask a Workspace's maintainers to install a server. If you are one, it is installed at once."""
    if bool(repo) == bool(workspace):
        raise typer.BadParameter("Give one of --repo and --workspace.")
    api, repos = logged_in_api(manage=True), comma_separated(repo)
    found = api.get(f"servers/{server}/")
    body: Row = {
        "server": found["id"],
        "scope": "repos" if repos else "workspace",
        "repos": repos,
        "workspace": api.get(f"repos/{repos[0]}/")["workspace"] if repos else workspace,
        "headers": header and found["default_headers"] | read_header_lines(header),
        "preset": preset,
        "accounts": personal and "personal",
        "note": note,
    }
    _print_request(api.post("setups/", {field: value for field, value in body.items() if value}), as_json=as_json)


@commands.command()
def grant(request_id: _Id, yes: Yes = False, as_json: Json = False) -> None:
    """Install the server as it was asked for."""
    api = logged_in_api(manage=True)
    found = _find(api, request_id)
    if found["state"] != "requested":
        raise Failure(f"That request no longer waits for a maintainer. {found['summary']}")
    print_note(f"The server is at {found['server_url']}")
    for each in found["server_changes"]:
        warn(f"Changed since it was asked for: {each}")
    for name, value in found["headers"].items():
        print_note(f"With the plain header {name}: {value}")
    if found.get("preset"):
        print_note(f"With the preset {found['preset']}")
    prompts.confirm(f"Install {found['server']} for {describe_scope(found)}, as {found['started_by']} asks?", yes=yes)
    granted = api.post(f"setups/{found['id']}/grant/", {"revision": found["revision"]})
    _print_request(granted, as_json=as_json)
    if not granted["works"]:
        print_note(f"`hubctl installation set-values` and `hubctl connect` know it as {granted['installation']}.")


@commands.command()
def decline(
    request_id: _Id, reason: Annotated[str, typer.Option(help="Whoever asked sees it.")] = "", as_json: Json = False
) -> None:
    """Decline a request, or withdraw your own."""
    api = logged_in_api(manage=True)
    _print_request(api.post(f"setups/{_find(api, request_id)['id']}/decline/", {"reason": reason}), as_json=as_json)


def _requests(api: Api) -> list[Row]:
    return [row for row in api.get_rows("setups/") if row["is_request"]]


def _find(api: Api, start_of_id: str) -> Row:
    found = [row for row in _requests(api) if row["id"].startswith(start_of_id.lower())]
    if len(found) != 1:
        raise Failure(f"{'Several requests have' if found else 'No request has'} that id: see `hubctl request list`.")
    return found[0]


def _print_request(setup: Row, *, as_json: bool) -> None:
    print_result(setup, f"{setup['name']} ({setup['id'][:8]}): {setup['summary']}", as_json=as_json)
    for problem in setup["problems"]:
        warn(problem)
