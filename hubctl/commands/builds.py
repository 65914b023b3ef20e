"""`hubctl server approve` and `withdraw`, by which an operator decides which builds of a hosted server run."""

from __future__ import annotations

from typing import Annotated

import typer

from formats.hosted.origins import SHORT_DIGEST_LENGTH
from hubctl.client import drafts
from hubctl.client.api import Api, logged_in_api
from hubctl.commands import completion
from hubctl.commands.options import Json, Yes, comma_separated
from hubctl.errors import Failure
from hubctl.terminal import confirm_deletion, prompts
from hubctl.terminal.output import Row, print_line, print_result, warn

commands = typer.Typer()

_Server = Annotated[str, typer.Argument(help="Its id, such as hub:orders-db.", autocompletion=completion.servers)]


@commands.command()
def approve(
    server: _Server,
    release: Annotated[list[str] | None, typer.Option(help="Release the secret with this key to it. Repeats.")] = None,
    digest: Annotated[str, typer.Option(help="The digest that you reviewed. With it, nothing is asked.")] = "",
    as_json: Json = False,
) -> None:
    """Let a hosted server's current build run, after showing it. For operators."""
    api, keys = logged_in_api(manage=True), comma_separated(release)
    found = _hosted(api, server)
    if not digest:
        drafts.show_server(found)
        if not prompts.is_interactive():
            raise Failure(f"Nothing was approved. To approve this build, pass --digest {found['digest']}")
        prompts.confirm(f"Approve this build, and release {', '.join(keys) or 'no secret'} to it?", yes=False)
    endpoint = api.post(f"servers/{found['id']}/approve/", {"digest": digest or found["digest"], "release": keys})
    print_result(endpoint, f"Approved {found['id']} {found['pin']}.", as_json=as_json)
    for key in (each["key"] for each in found["hosted"]["secrets"]):
        if not any(rule.endswith((f"#{key}", "*")) for rule in endpoint["release"]):
            warn(f"It does not start until {key} is released too: approve it again with --release {key}.")


@commands.command()
def withdraw(
    server: _Server,
    digest: Annotated[str, typer.Option(help="The start of the build's digest. By default, the current build.")] = "",
    yes: Yes = False,
) -> None:
    """Withdraw the approval of a hosted server's build, which kills its processes. For operators."""
    api = logged_in_api(manage=True)
    found = _hosted(api, server)
    approved = {each["digest"]: each["id"] for each in api.get_rows("endpoints/") if each["server"] == found["id"]}
    meant = [each for each in approved if each.startswith(digest or found["digest"])]
    if len(meant) != 1:
        listed = ", ".join(each[:SHORT_DIGEST_LENGTH] for each in approved) or "none"
        raise Failure(f"That is not one approved build of {found['id']}. Its approved builds are: {listed}.")
    build = f"{found['id']} (build {meant[0][:SHORT_DIGEST_LENGTH]})"
    confirm_deletion.confirm_and_delete(api, f"endpoints/{approved[meant[0]]}/", f"Withdraw {build}?", yes=yes)
    print_line(f"Withdrew the approval of {build}.")


def _hosted(api: Api, server_id: str) -> Row:
    found: Row = api.get(f"servers/{server_id}/")
    if not found.get("hosted"):
        raise Failure(f"{found['id']} is not a hosted server. Its Endpoint is at {api.url}/mcp/servers/{found['id']}/.")
    return found
