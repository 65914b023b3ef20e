"""`hubctl installation users`, which shows and changes who may use an Installation."""

from __future__ import annotations

from typing import Annotated

import typer

from hubctl.client.api import logged_in_api
from hubctl.client.lookups import find_installation
from hubctl.commands.options import InstallationName, Json, comma_separated
from hubctl.errors import Failure
from hubctl.terminal.output import print_json, print_line, print_list

commands = typer.Typer()

Members = Annotated[list[str] | None, typer.Option("--member", help="Let this member use it. Repeats.")]
# Not split at commas, which a directory's names of groups have.
Groups = Annotated[list[str] | None, typer.Option("--group", help="Let this group use it. Repeats.")]


@commands.command()
def users(
    installation: InstallationName,
    member: Members = None,
    group: Groups = None,
    remove_member: Annotated[list[str] | None, typer.Option(help="Take this member off the list. Repeats.")] = None,
    remove_group: Annotated[list[str] | None, typer.Option(help="Take this group off the list. Repeats.")] = None,
    everyone: Annotated[bool, typer.Option("--everyone", help="Drop the list, and let everyone use it.")] = False,
    as_json: Json = False,
) -> None:
    """Show who may use an Installation, or change that. Naming the first member or group shuts all others out."""
    edits = any([member, group, remove_member, remove_group])
    if everyone and edits:
        raise typer.BadParameter("--everyone goes with no other change.")
    api = logged_in_api(manage=everyone or edits)
    found = find_installation(api, installation)
    if everyone or edits:
        before = found["users"] or {"members": [], "groups": []}
        after = {
            "members": _edited(before["members"], comma_separated(member), comma_separated(remove_member)),
            "groups": _edited(before["groups"], group or [], remove_group or []),
        }
        body = {"users": None if everyone else after, "fingerprint": found["fingerprint"]}
        found = api.patch(f"installations/{found['id']}/", body)
    if as_json:
        print_json(found["users"])
    elif found["users"] is None:
        print_line(f"Everyone whose Session gets {found['name']} may use it.")
    else:
        rows = [{"kind": kind[:-1], "name": name} for kind, names in found["users"].items() for name in names]
        empty = f"Nobody {'that you can see ' if found['scope'] == 'global' else ''}may use {found['name']}."
        print_list(rows, {"kind": "kind", "name": "name"}, as_json=False, empty=empty)


def _edited(names: list[str], added: list[str], removed: list[str]) -> list[str]:
    by_folded = {name.casefold(): name for name in names}
    for name in removed:
        if by_folded.pop(name.casefold(), None) is None:
            raise Failure(f"{name} is not on its list, which has: {', '.join(names) or 'no names'}.")
    return [*by_folded.values(), *added]
