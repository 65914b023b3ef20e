"""`hubctl server`, which lists, shows, searches for, adds and upgrades MCP servers."""

from __future__ import annotations

from typing import Annotated

import typer

from hubctl.client import drafts, hosted
from hubctl.client.api import Api, logged_in_api
from hubctl.client.hosted import HostedOptions
from hubctl.commands import completion, hosted_options
from hubctl.commands.options import Json, Yes, comma_separated
from hubctl.errors import Failure, NotAllowed
from hubctl.terminal import prompts
from hubctl.terminal.output import Columns, Row, print_json, print_line, print_list, print_result, print_table

commands = typer.Typer(name="server", help="List, search for, add and upgrade MCP servers.", no_args_is_help=True)

_Ref = Annotated[str, typer.Option(help="A git branch, tag or commit.")]
_Folder = Annotated[str, typer.Option(help="The package's folder in the git repo.")]
_Server = Annotated[str, typer.Argument(help="Its id, such as @acme/linear-mcp.", autocompletion=completion.servers)]


@commands.command("list")
def list_servers(search: Annotated[str, typer.Argument(help="Words to look for.")] = "", as_json: Json = False) -> None:
    """List the catalogue."""
    columns: Columns = {
        "id": "id",
        "name": "display_name",
        "version": "pin",
        "auth": lambda row: row["auth"]["type"],
        "url": lambda row: row["url"] or hosted.package_label(row["hosted"]),
        "upgrade": lambda row: row["upgrade_available"] and row["upgrade_available"]["label"],
    }
    print_list(logged_in_api().get_rows("servers/", search=search), columns, as_json=as_json, empty="No MCP servers.")


@commands.command()
def show(
    server: _Server,
    dependencies: Annotated[bool, typer.Option("--dependencies", help="List a hosted server's, too.")] = False,
    as_json: Json = False,
) -> None:
    """Show what a server is: its URL, or the package that the Hub runs."""
    found = logged_in_api().get(f"servers/{server}/")
    if as_json:
        print_json(found)
        return
    for line in drafts.server_lines(found):
        print_line(line)
    if newer := found["upgrade_available"]:
        print_line(f"Upgrade available: {newer['label']}")
    if dependencies and found.get("hosted"):
        print_table(found["hosted"]["dependencies"], {"package": "name", "version": "version"})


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
            "To host a server: npm:PACKAGE, pypi:PACKAGE, or an npx or uvx command in quotes. "
            "By default a snippet or a command, from stdin."
        ),
    ] = "-",
    ref: _Ref = "",
    folder: _Folder = "",
    version: Annotated[str, typer.Option(help="Its version in the Registry, npm or PyPI. By default the latest.")] = "",
    var: Annotated[
        list[str] | None, typer.Option(help="NAME=VALUE, for a variable of its URL or a setting of its package.")
    ] = None,
    package: Annotated[str, typer.Option(help="npm, pypi or a name: host that package, though it lists a URL.")] = "",
    name: hosted_options.Name = "",
    command: hosted_options.Command = "",
    args: hosted_options.Args = None,
    env: hosted_options.Env = None,
    secrets: hosted_options.Secrets = None,
    hosts: hosted_options.Hosts = None,
    requirements: hosted_options.With = None,
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """Add a server, after showing what was read."""
    api, is_listing = logged_in_api(manage=True), drafts.names_a_listing(source)
    is_hosted = hosted.names_a_package(source)
    is_snippet = not is_hosted and (source == "-" or drafts.is_a_snippet(source))
    secrets, hosts = comma_separated(secrets), comma_separated(hosts)
    if (var or package) and not is_listing:
        raise Failure("--var and --package go with a name in the MCP Registry.")
    if (version or secrets) and not (is_listing or is_hosted):
        raise Failure("--version and --secret go with a name in the MCP Registry, npm:PACKAGE or pypi:PACKAGE.")
    if (name or command or args or env or requirements) and not is_hosted:
        raise Failure("--name, --command, --arg, --env and --with go with npm:PACKAGE or pypi:PACKAGE.")
    if hosts and not (is_listing or is_snippet or is_hosted):
        raise Failure("--host goes with a server to host: a package, a command, or a name in the MCP Registry.")
    if (ref or folder) and (is_listing or is_snippet or is_hosted):
        raise Failure("--ref and --folder go with a git URL.")
    if is_snippet:
        return _add_each(api, drafts.drafts_from_snippet(api, source, hosts), yes=yes, as_json=as_json)
    if is_hosted:
        data = hosted.with_package({"name": hosted.name_for(source)}, source) | {"version": version}
        options = HostedOptions(name, command, args or [], env or [], secrets, hosts, requirements or [])
        draft = drafts.draft_of_hosted(api, hosted.with_options(data, options))
    elif is_listing:
        choices = {"package": package, "secrets": secrets, "hosts": hosts}
        draft = drafts.draft_from_registry(api, source, version, var or [], **choices)
    else:
        draft = drafts.draft_from_source(api, source, ref, folder)
        # A script that adds a package must not add its git host as a server on a day when that host is down.
        if yes and drafts.may_be_a_repo(draft):
            api.delete(f"drafts/{draft['id']}/")
            raise Failure(*draft["notes"], "It may be a git repo. To add it as an MCP server, pipe the URL in.")
    return _print_confirmed(draft, _confirm_draft(api, draft, yes=yes), as_json=as_json)


@commands.command()
def check(server: _Server, as_json: Json = False) -> None:
    """Look in a server's git repo, or at npm or PyPI, for a newer version now."""
    now = logged_in_api(manage=True).post(f"servers/{server}/check/")
    newer = now["upgrade_available"]
    said = f"has an Upgrade available: {newer['label']}" if newer else f"is up to date, at {now['pin']}"
    print_result(now, f"{now['id']} {said}.", as_json=as_json)


@commands.command()
def upgrade(
    server: _Server,
    source: Annotated[str, typer.Argument(help="A package, as for add. By default, where it came from.")] = "",
    ref: _Ref = "",
    folder: _Folder = "",
    version: hosted_options.Version = "",
    relock: hosted_options.Relock = False,
    name: hosted_options.Name = "",
    command: hosted_options.Command = "",
    args: hosted_options.Args = None,
    env: hosted_options.Env = None,
    secrets: hosted_options.Secrets = None,
    hosts: hosted_options.Hosts = None,
    requirements: hosted_options.With = None,
    drop: hosted_options.Drop = None,
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """Upgrade a server, or edit a hosted one, after showing what changes and what is cleared."""
    api = logged_in_api(manage=True)
    now = api.get(f"servers/{server}/")
    lists = args or [], env or [], comma_separated(secrets), comma_separated(hosts), requirements or [], drop or []
    options = HostedOptions(name, command, *lists)
    if now.get("hosted"):
        if ref or folder or (source and not hosted.names_a_package(source)):
            raise Failure(f"{now['id']} is hosted: give it --version, or npm:PACKAGE or pypi:PACKAGE.")
        draft = _hosted_upgrade(api, now, source, version, options, relock=relock)
    elif options or version or relock or hosted.names_a_package(source):
        raise Failure(f"{now['id']} is not a hosted server, so it takes no options for one.")
    else:
        draft = _package_upgrade(api, now, source, ref, folder)
    if draft and (source or ref or folder or draft["changes"]):
        _print_confirmed(draft, _confirm_draft(api, draft, yes=yes), as_json=as_json)
    else:
        if draft:
            api.delete(f"drafts/{draft['id']}/")
        print_result(now, f"{now['id']} is up to date, at {now['pin']}.", as_json=as_json)


def _package_upgrade(api: Api, now: Row, source: str, ref: str, folder: str) -> Row:
    if not source:
        if not now["git_url"]:
            raise Failure(f"{now['id']} did not come from git, so name the new version's folder or archive.")
        source, folder = now["git_url"], folder or now["git_folder"]
        ref = ref or (now["upgrade_available"] or now)["ref"]
    return drafts.create_draft(api, source, ref, folder, server=now["id"])


def _hosted_upgrade(
    api: Api, now: Row, source: str, version: str, options: HostedOptions, *, relock: bool
) -> Row | None:
    """None if the newest version is wanted, and the server has it."""
    if not (source or version or options or relock):
        if not (newer := api.post(f"servers/{now['id']}/check/")["upgrade_available"]):
            return None
        version = newer["ref"]
    data = now["hosted"] | {"dependencies": None}
    data = (hosted.with_package(data, source) if source else data) | ({"version": version} if version else {})
    fields = {"server": now["id"], "base_revision": now["revision"], "relock": relock}
    return drafts.draft_of_hosted(api, hosted.with_options(data, options), **fields)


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
    if _is_an_edit(draft):
        question = f"Save this edit of {server['id']}?"
    try:
        prompts.confirm(question, yes=yes)
    except Failure:
        api.delete(path)
        raise
    # The Hub refuses this if what was shown is no longer what would happen.
    return dict(api.post(f"{path}confirm/", {"fingerprint": draft["fingerprint"]}))


def _is_an_edit(draft: Row) -> bool:
    is_same_version = all(each["field"] != "version" for each in draft["changes"])
    return bool(draft["upgrades"] and draft["server"].get("hosted")) and is_same_version


def _print_confirmed(draft: Row, server: Row, *, as_json: bool) -> None:
    done = f"Upgraded {server['id']} to" if draft["upgrades"] else f"Added {server['id']}"
    if _is_an_edit(draft):
        done = f"Edited {server['id']}, which stays at"
    print_result(server, f"{done} {server['pin']}.", as_json=as_json)
