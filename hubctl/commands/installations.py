"""`hubctl installation`, which lists, adds and removes Installations, and sets their values and plain headers."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Annotated

import typer

from formats.manifests.plain_headers import clashing_names, read_header_lines
from hubctl.client.api import Api, logged_in_api
from hubctl.client.lookups import describe_scope, find_installation
from hubctl.commands import completion
from hubctl.commands.installation_users import Groups, Members
from hubctl.commands.options import AnyWorkspace, InstallationName, Json, Preset, Yes, comma_separated
from hubctl.errors import Failure
from hubctl.terminal import confirm_deletion, prompts
from hubctl.terminal.output import (
    Columns,
    Row,
    local_time,
    print_json,
    print_line,
    print_list,
    print_note,
    print_result,
    warn,
)

commands = typer.Typer(name="installation", help="List, add and remove Installations.", no_args_is_help=True)

_Key = Annotated[str, typer.Option(help="The one value to read. Without it, stdin has a line for each, in order.")]
_Mask = Annotated[
    bool | None,
    typer.Option("--mask/--no-mask", help="Whether to mask these values in replies. By default, only credentials."),
]
_Headers = Annotated[
    list[str] | None,
    typer.Option("--header", "-H", help="Set a plain header, as 'Name: value'. Repeats. Never give a credential."),
]


@commands.command("list")
def list_installations(
    workspace: AnyWorkspace = "",
    server: Annotated[str, typer.Option(help="Only this MCP server's.", autocompletion=completion.servers)] = "",
    as_json: Json = False,
) -> None:
    """List the Installations that you can see."""
    rows = logged_in_api().get_rows("installations/", workspace=workspace, server=server)
    columns: Columns = {
        "id": "id",
        "qualifier": "qualifier",
        "name": "name",
        "server": "server",
        "values": _describe_values,
        "on for": describe_scope,
        "state": lambda row: row["state"] if row.get("may_use", True) else f"{row['state']}, not for you",
    }
    print_list(rows, columns, as_json=as_json, empty="No Installations.")
    for row in rows:
        for warning in row["warnings"]:
            warn(f"{row['name']}: {warning}")


@commands.command()
def add(
    server: Annotated[str, typer.Argument(help="The MCP server's id.", autocompletion=completion.servers)],
    repo: Annotated[
        list[str] | None, typer.Option(help="Turn it on for this Repo. Repeats.", autocompletion=completion.repos)
    ] = None,
    workspace: Annotated[
        str, typer.Option(help="Turn it on for this whole Workspace.", autocompletion=completion.workspaces)
    ] = "",
    everywhere: Annotated[bool, typer.Option("--global", help="Turn it on everywhere. For operators.")] = False,
    name: Annotated[str, typer.Option(help="By default, the server's.")] = "",
    qualifier: Annotated[str, typer.Option(help="Its name in tool names. By default, from the name.")] = "",
    allow_tool: Annotated[list[str] | None, typer.Option(help="Allow only tools that match. Repeats.")] = None,
    preset: Preset = "",
    personal: Annotated[bool, typer.Option("--personal", help="Each member has their own account or keys.")] = False,
    member: Members = None,
    group: Groups = None,
    header: _Headers = None,
    no_values: Annotated[bool, typer.Option("--no-values", help="Leave its values for later.")] = False,
    mask: _Mask = None,
    as_json: Json = False,
) -> None:
    """Install a server. Its values come from hidden prompts, or from stdin, a line for each."""
    if bool(repo) + bool(workspace) + everywhere != 1:
        raise typer.BadParameter("Give one of --repo, --workspace and --global.")
    headers = read_header_lines(header or ())
    api = logged_in_api(manage=True)
    found = api.get(f"servers/{server}/")
    body: Row = {
        "server": found["id"],
        "scope": "repos" if repo else "workspace" if workspace else "global",
        "repos": comma_separated(repo),
        "workspace": workspace,
        "name": name,
        "qualifier": qualifier,
        "allowed_tools": allow_tool,
        "users": (member or group) and {"members": comma_separated(member), "groups": group or []},
        "preset": preset,
        "accounts": personal and "personal",
        "headers": headers and _without(found.get("default_headers", {}), headers) | headers,
        "values": {} if no_values else _read_values(found),
        # With these, the Hub refuses the values if the URL is no longer the one that the person was shown.
        "revision": found["revision"],
        "server_url": found["url"],
    }
    body["masked"] = _masking(body["values"], mask)
    made = api.post("installations/", {field: value for field, value in body.items() if value})
    _print_installation(made, f"Installed {made['name']} as {made['qualifier']} (id {made['id']}).", as_json=as_json)


@commands.command("set-values")
def set_values(installation: InstallationName, key: _Key = "", mask: _Mask = None, as_json: Json = False) -> None:
    """Enter or replace an Installation's values: your own, if accounts are personal. An empty one stays as it is."""
    api = logged_in_api(manage=True)
    found = find_installation(api, installation)
    server = api.get(f"servers/{found['server']}/")
    if not (values := _read_values(server, key)):
        raise Failure("No value was given, so nothing was changed.")
    body = {"values": values, "masked": _masking(values, mask), "revision": server["revision"]}
    # A hosted server has no URL.
    body |= {"server_url": server["url"]} if server["url"] else {}
    changed, own = _save_values(api, found, body), "your own " if found["accounts"] == "personal" else ""
    _print_installation(changed, f"Set {own}{', '.join(values)} of {changed['name']}.", as_json=as_json)


@commands.command("member-values")
def member_values(installation: InstallationName, as_json: Json = False) -> None:
    """List the members who have entered their own values. Only a maintainer sees the others."""
    api = logged_in_api()
    rows = api.get(f"installations/{find_installation(api, installation)['id']}/member-values/")["results"]
    columns: Columns = {
        "member": "member",
        "values": "keys_with_values",
        "entered": lambda row: local_time(row["set_at"]),
    }
    print_list(rows, columns, as_json=as_json, empty="No values of a member's own.")


@commands.command("remove-values")
def remove_values(
    installation: InstallationName,
    member: Annotated[str, typer.Option(help="Whose. By default, yours.")] = "",
    yes: Yes = False,
) -> None:
    """Destroy the values that a member entered for their own use."""
    api = logged_in_api(manage=True)
    found, member = find_installation(api, installation), member or api.get("me/")["username"]
    what = f"the values of {member} at {found['name']}"
    path = f"installations/{found['id']}/member-values/{member}/"
    confirm_deletion.confirm_and_delete(api, path, f"Remove {what}?", yes=yes)
    print_line(f"Removed {what}.")


@commands.command("headers")
def plain_headers(
    installation: InstallationName,
    header: _Headers = None,
    drop: Annotated[list[str] | None, typer.Option("--remove", help="Remove the header of this name. Repeats.")] = None,
    as_json: Json = False,
) -> None:
    """Show an Installation's plain headers, or change some. The others stay."""
    given, dropped = read_header_lines(header or ()), drop or []
    api = logged_in_api(manage=bool(given or dropped))
    found = find_installation(api, installation)
    before = found["headers"]
    if unknown := [name for name in dropped if not clashing_names(before, [name])]:
        raise Failure(f"{found['name']} has no plain header {unknown[0]}. It has: {', '.join(before) or 'none'}.")
    if (headers := _without(before, [*dropped, *given]) | given) != before:
        # The fingerprint keeps this from undoing what someone else has changed meanwhile.
        found = api.patch(f"installations/{found['id']}/", {"headers": headers, "fingerprint": found["fingerprint"]})
        print_note("The Hub checks its tools again, and lists any that are new or changed for review.")
    rows = [{"name": name, "value": value} for name, value in sorted(found["headers"].items())]
    print_list(rows, {"name": "name", "value": "value"}, as_json=as_json, empty="No plain headers.")


@commands.command("mask")
def mask_value(
    installation: InstallationName, key: Annotated[str, typer.Argument(help="The value's key.")], as_json: Json = False
) -> None:
    """Mask a stored value in replies. To stop that, enter it again with set-values --no-mask."""
    api = logged_in_api(manage=True)
    changed = _save_values(api, find_installation(api, installation), {"masked": {key: True}})
    _print_installation(changed, f"{key} of {changed['name']} is masked.", as_json=as_json)


@commands.command()
def output(installation: InstallationName, as_json: Json = False) -> None:
    """Show a hosted server's recent stderr, masked, and the hosts that it was refused."""
    api = logged_in_api()
    recent = api.get(f"installations/{find_installation(api, installation)['id']}/output/")
    if as_json:
        print_json(recent)
        return
    for line in recent["lines"]:
        print_line(f"{local_time(line['at'])} {line['kind']}: {line['text']}")
    for each in recent["refused"]:
        print_line(f"{local_time(each['at'])} refused: {each['name']} {each['note']}".rstrip())
    if not (recent["lines"] or recent["refused"]):
        print_note("No recent output. Only a hosted server has any.")


@commands.command()
def remove(installation: InstallationName, yes: Yes = False) -> None:
    """Remove an Installation, destroying its values and accounts."""
    api = logged_in_api(manage=True)
    found = find_installation(api, installation)
    question = f"Remove {found['name']} ({describe_scope(found)}), and destroy its credentials?"
    confirm_deletion.confirm_and_delete(api, f"installations/{found['id']}/", question, yes=yes)
    print_line(f"Removed {found['name']}.")


def _save_values(api: Api, installation: Row, body: Row) -> Row:
    path = f"installations/{installation['id']}/"
    # Only this route refuses them if the accounts have become shared meanwhile.
    saved: Row = api.put(f"{path}my-values/", body) if installation["accounts"] == "personal" else api.patch(path, body)
    return saved


def _read_values(server: Row, key: str = "") -> dict[str, str]:
    titles = {each["key"]: each["title"] for each in server["auth"].get("headers", [])}
    if key and key not in titles:
        raise Failure(f"{server['id']} takes no value called {key}. It takes: {', '.join(titles) or 'none'}.")
    keys = [key] if key else list(titles)
    if not keys:
        return {}
    hosted = server.get("hosted")
    if prompts.is_interactive():
        receiver = f"the package {hosted['package']}" if hosted else server["url"]
        print_note(f"The Hub sends these only to {receiver}. Leave one empty to skip it.")
        given = [prompts.ask_hidden(titles[each]) for each in keys]
    elif hosted and len(keys) == 1:
        # A hosted server's value may be a whole file.
        return {keys[0]: text} if (text := prompts.piped_text()).strip() else {}
    elif (given := prompts.piped_text().rstrip().splitlines()) and len(given) != len(keys):
        raise Failure(f"Standard input must have one line for each of: {', '.join(keys)}. It has {len(given)}.")
    return {each: value.strip() for each, value in zip(keys, given, strict=False) if value.strip()}


def _without(headers: dict[str, str], names: Iterable[str]) -> dict[str, str]:
    gone = clashing_names(headers, names)
    return {name: value for name, value in headers.items() if name not in gone}


def _masking(values: dict[str, str], mask: bool | None) -> dict[str, bool]:
    return {} if mask is None else dict.fromkeys(values, mask)


def _describe_values(installation: Row) -> list[str]:
    return [f"{key} ({'masked' if masked else 'not masked'})" for key, masked in installation["masked"].items()]


def _print_installation(installation: Row, line: str, *, as_json: bool) -> None:
    print_result(installation, line, as_json=as_json)
    for key in (key for key, masked in installation["masked"].items() if not masked):
        print_note(
            f"{key} is not masked in replies. If it is secret: `hubctl installation mask {installation['id']} {key}`."
        )
    for warning in installation["warnings"]:
        warn(warning)
    if installation["state"] != "checking":
        for problem in installation["problems"]:
            warn(problem)
    if installation["state"] == "needs_value" and installation["accounts"] == "personal":
        print_note(f"Each member enters their own with `hubctl installation set-values {installation['id']}`.")
    if installation["state"] == "needs_connection":
        print_note(f"Connect it with `hubctl connect {installation['id']}`.")
