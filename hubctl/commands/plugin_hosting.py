"""`hubctl plugin host` and `unhost`, which move a plugin's local server into the Hub's sandbox and back."""

from __future__ import annotations

from typing import Annotated

import typer

from hubctl.client import drafts
from hubctl.client.api import Api, logged_in_api, poll_until
from hubctl.client.lookups import default_workspace
from hubctl.commands import completion, installations
from hubctl.commands.options import Yes, comma_separated
from hubctl.errors import Failure
from hubctl.terminal import prompts
from hubctl.terminal.output import Row, print_line, print_note, warn

commands = typer.Typer()

_Plugin = Annotated[str, typer.Argument(help="The plugin's name.", autocompletion=completion.plugins)]
_Local = Annotated[str, typer.Argument(help="The plugin's name for the server. By default, its only local one.")]
_Workspace = Annotated[str, typer.Option(help="By default, your only one.", autocompletion=completion.workspaces)]


@commands.command()
def host(
    plugin: _Plugin,
    local: _Local = "",
    workspace: _Workspace = "",
    hosts: Annotated[
        list[str] | None, typer.Option("--host", help="A host that it may reach, as NAME or NAME:PORT. Repeats.")
    ] = None,
    name: Annotated[str, typer.Option(help="The new server's name on the Hub.")] = "",
    server: Annotated[str, typer.Option(help="Use this hosted server.", autocompletion=completion.servers)] = "",
    approve: Annotated[
        bool, typer.Option("--approve", help="Approve the new build and release its secrets. For operators.")
    ] = False,
    yes: Yes = False,
) -> None:
    """Host a plugin's npx or uvx server, so that agents no longer hold its secrets.

    Its values come from hidden prompts, or from stdin. Run it again to go on, or to follow a change in the plugin.
    """
    api = logged_in_api(manage=True)
    workspace = workspace or default_workspace(api)
    path = _path_of(api, workspace, plugin, local)
    state = api.get(f"{path}host/")
    if approve and not api.get("me/")["is_operator"]:
        raise Failure("Only an operator may --approve. Without it, the server waits among their requests.")
    if state["stage"] in ("local", "replaced", "draft") or hosts or name or server:
        if state["servers_that_fit"] and not server:
            print_note(
                f"The Hub hosts this package already. To share that, give --server {state['servers_that_fit'][0]}."
            )
        body = {"name": name, "server": server} | ({"hosts": comma_separated(hosts)} if hosts else {})
        state = api.post(f"{path}host/", body)
        if state["draft"]:
            _confirm(api, state["draft"], approve=approve, yes=yes)
    elif state["is_outdated"]:
        _confirm(api, api.post(f"{path}update/")["draft"], approve=approve, yes=yes)
    state = api.get(f"{path}host/")
    for warning in state["warnings"]:
        warn(warning)
    if state["installation"] is None:
        installations.add(state["server"], workspace=workspace, qualifier=state["qualifier"])
    _finish(api, path)


@commands.command()
def unhost(plugin: _Plugin, local: _Local = "", workspace: _Workspace = "", yes: Yes = False) -> None:
    """Have a plugin's own server run on each member's machine again."""
    api = logged_in_api(manage=True)
    path = _path_of(api, workspace or default_workspace(api), plugin, local)
    state = api.get(f"{path}host/")
    if state["effects_of_unhosting"]:
        print_note(state["effects_of_unhosting"])
        prompts.confirm(f"Stop hosting {state['name']}?", yes=yes)
    api.post(f"{path}unhost/")
    print_line(f"{state['name']} is a local server again.")


def _path_of(api: Api, workspace: str, plugin: str, local: str) -> str:
    path = f"workspaces/{workspace}/plugins/{plugin}/local-servers/"
    names = [local] if local else [each["name"] for each in api.get(path)]
    if len(names) != 1:
        raise Failure(
            f"Name one of its local servers: {', '.join(names)}." if names else f"{plugin} has no local server."
        )
    return f"{path}{names[0]}/"


def _confirm(api: Api, draft_id: str, *, approve: bool, yes: bool) -> None:
    draft = drafts.wait_until_ready(api, {"id": draft_id})
    shown = draft["server"]
    drafts.show(draft)
    try:
        prompts.confirm(f"{'Save and approve' if approve else 'Save'} {shown['id']}?", yes=yes)
    except Failure:
        api.delete(f"drafts/{draft_id}/")
        raise
    api.post(f"drafts/{draft_id}/confirm/", {"fingerprint": draft["fingerprint"]})
    if approve:
        release = [each["key"] for each in shown["hosted"]["secrets"]]
        api.post(f"servers/{shown['id']}/approve/", {"digest": shown["digest"], "release": release})


def _finish(api: Api, path: str) -> None:
    state: Row = api.get(f"{path}host/")
    checked = poll_until(api, f"installations/{state['installation']}/", lambda now: now["state"] != "checking")
    state = api.get(f"{path}host/")
    if checked["state"] == "ready" and state["stage"] == "installed":
        # The Hub's own job would do the same a moment later.
        state = api.post(f"{path}host/", {"server": state["server"]})
    for problem in state["problems"]:
        warn(problem)
    print_line(state["summary"])
