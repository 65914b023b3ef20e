"""`hubctl server`, which lists, searches for, adds and upgrades MCP servers."""

from __future__ import annotations

from typing import Annotated

import typer

from hubctl.client import drafts
from hubctl.client.api import Api, logged_in_api
from hubctl.commands import completion
from hubctl.commands.options import Json, Yes
from hubctl.errors import Failure, NotAllowed
from hubctl.terminal import prompts
from hubctl.terminal.output import Columns, Row, print_json, print_list, print_result

commands = typer.Typer(name="server", help="List, search for, add and upgrade MCP servers.", no_args_is_help=True)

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
def search(
    words: Annotated[list[str], typer.Argument(help="Words to look for.")],
    limit: Annotated[int, typer.Option(min=1, max=300, help="The most servers to list.")] = 30,
    as_json: Json = False,
) -> None:
    """Search the MCP Registry."""
    columns: Columns = {
        "name": "name",
        "version": "version",
        "publisher": "publisher_label",
        "url": lambda row: row["problem"] or row["url"],
        "package": lambda row: ", ".join(f"{each['registry']}:{each['package']}" for each in row.get("packages", [])),
        "description": "description",
    }
    rows = logged_in_api().get_rows("registry/", limit, search=" ".join(words))
    print_list(rows, columns, as_json=as_json, empty="Nothing found. The Registry searches only servers' names.")


@commands.command()
def add(
    source: Annotated[
        str,
        typer.Argument(
            help="A server's URL, its name in the MCP Registry, or a package: a git URL, a folder, a .tgz or a .zip. "
            "Or, in quotes, an npx or uvx command to host. By default a snippet or a command, from stdin."
        ),
    ] = "-",
    ref: _Ref = "",
    folder: _Folder = "",
    version: Annotated[str, typer.Option(help="Its version in the Registry. By default the latest.")] = "",
    var: Annotated[
        list[str] | None, typer.Option(help="NAME=VALUE, for a variable of its URL or a setting of its package.")
    ] = None,
    package: Annotated[str, typer.Option(help="npm, pypi or a name: host that package, though it lists a URL.")] = "",
    secret: Annotated[list[str] | None, typer.Option(help="An optional secret of its package, to ask for.")] = None,
    host: Annotated[list[str] | None, typer.Option(help="NAME or NAME:PORT, which a hosted server may reach.")] = None,
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """Add a server, after showing what was read."""
    api, is_listing = logged_in_api(manage=True), drafts.names_a_listing(source)
    is_snippet = source == "-" or drafts.is_a_snippet(source)
    if (version or var or package or secret) and not is_listing:
        raise Failure("--version, --var, --package and --secret go with a name in the MCP Registry.")
    if host and not (is_listing or is_snippet):
        raise Failure("--host goes with a server to host: an npx or uvx command, or a name in the MCP Registry.")
    if (ref or folder) and (is_listing or is_snippet):
        raise Failure("--ref and --folder go with a git URL.")
    if is_snippet:
        return _add_each(api, drafts.drafts_from_snippet(api, source, host or []), yes=yes, as_json=as_json)
    if is_listing:
        draft = drafts.draft_from_registry(api, source, version, var or [], package=package, secrets=secret, hosts=host)
    else:
        draft = drafts.draft_from_source(api, source, ref, folder)
        # A script that adds a package must not add its git host as a server on a day when that host is down.
        if yes and drafts.may_be_a_repo(draft):
            api.delete(f"drafts/{draft['id']}/")
            raise Failure(*draft["notes"], "It may be a git repo. To add it as an MCP server, pipe the URL in.")
    return _print_confirmed(draft, _confirm_draft(api, draft, yes=yes), as_json=as_json)


@commands.command()
def check(
    server: Annotated[str, typer.Argument(help="Its id, such as @acme/linear-mcp.", autocompletion=completion.servers)],
    as_json: Json = False,
) -> None:
    """Look in a server's git repo for a newer version now."""
    now = logged_in_api(manage=True).post(f"servers/{server}/check/")
    newer = now["upgrade_available"]
    said = f"has an Upgrade available: {newer['label']}" if newer else f"is up to date, at {now['pin']}"
    print_result(now, f"{now['id']} {said}.", as_json=as_json)


@commands.command()
def upgrade(
    server: Annotated[str, typer.Argument(help="Its id, such as @acme/linear-mcp.", autocompletion=completion.servers)],
    source: Annotated[
        str, typer.Argument(help="A package, as for add. By default, the git repo that it came from.")
    ] = "",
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
        _print_confirmed(draft, _confirm_draft(api, draft, yes=yes), as_json=as_json)
    else:
        api.delete(f"drafts/{draft['id']}/")
        print_result(now, f"{now['id']} is up to date, at {now['pin']}.", as_json=as_json)


def _add_each(api: Api, made: list[Row], *, yes: bool, as_json: bool) -> None:
    added = []
    for draft in made:
        added.append(_confirm_draft(api, draft, yes=yes))
        if not as_json:
            _print_confirmed(draft, added[-1], as_json=False)
    if as_json:
        print_json(added)


def _confirm_draft(api: Api, draft: Row, *, yes: bool) -> Row:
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
    return dict(api.post(f"{path}confirm/", {"fingerprint": draft["fingerprint"]}))


def _print_confirmed(draft: Row, server: Row, *, as_json: bool) -> None:
    done = f"Upgraded {server['id']} to" if draft["upgrades"] else f"Added {server['id']}"
    print_result(server, f"{done} {server['pin']}.", as_json=as_json)
