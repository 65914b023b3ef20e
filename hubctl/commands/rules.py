"""`hubctl installation rules` and `try`, which show, set and try out an Installation's rules."""

from __future__ import annotations

from typing import Annotated

import typer

from formats.json_files import decode_json, repeated_keys
from formats.refusal import path_text
from hubctl.client.api import logged_in_api
from hubctl.client.lookups import find_installation
from hubctl.commands import completion
from hubctl.commands.options import InstallationName, Json, Preset
from hubctl.errors import Failure
from hubctl.terminal.output import Columns, Row, print_json, print_line, print_note, print_table, warn
from hubctl.terminal.prompts import MAX_INPUT_BYTES

commands = typer.Typer()

_RulesFile = Annotated[
    typer.FileBinaryRead | None,
    typer.Option("--file", "-f", help="Rules as JSON, as `installation rules --json` prints them. - is stdin."),
]
_COLUMNS: Columns = {
    "rule": "number",
    "then": lambda rule: (
        "ask maintainers" if (rule["then"], rule.get("approvers")) == ("ask", "maintainers") else rule["then"]
    ),
    "tools": "tools",
    "when": lambda rule: " ".join((rule.get("when") or "").split()),
}


@commands.command()
def rules(installation: InstallationName, file: _RulesFile = None, preset: Preset = "", as_json: Json = False) -> None:
    """Show an Installation's rules, or replace them all with a file's or a preset's."""
    if file and preset:
        raise typer.BadParameter("Give --file or --preset, and not both.")
    body: Row = {"rules": _read_rules(file)} if file else {"preset": preset} if preset else {}
    api = logged_in_api(manage=bool(body))
    found = find_installation(api, installation)
    if body:
        found = api.patch(f"installations/{found['id']}/", body)
        print_note(f"Saved the rules of {found['name']}.")
    if as_json:
        print_json(found["rules"])
    elif found["rules"]:
        print_table([rule | {"number": number} for number, rule in enumerate(found["rules"], 1)], _COLUMNS)
    else:
        print_note("No rules: every call of an allowed and approved tool goes through.")
    for warning in found["warnings"]:
        warn(warning)


@commands.command("try")
def try_sample(
    installation: InstallationName,
    tool: Annotated[str, typer.Argument(help="The server's own name for it.")],
    arguments: Annotated[str, typer.Argument(help="A JSON object.")] = "{}",
    member: Annotated[str, typer.Option(help="Who calls. By default, you.")] = "",
    repo: Annotated[str, typer.Option(help="The Session's Repo, if any.", autocompletion=completion.repos)] = "",
    file: _RulesFile = None,
    as_json: Json = False,
) -> None:
    """Say which rule decides a sample call. Nothing is sent to the server, and the rules of --file are not saved."""
    body: Row = {"tool": tool, "arguments": arguments, "member": member, "repo": repo}
    body |= {"rules": _read_rules(file)} if file else {}
    api = logged_in_api(manage=True)
    sample = api.post(f"installations/{find_installation(api, installation)['id']}/rules/try/", body)
    if as_json:
        print_json(sample)
        return
    for step in sample["steps"]:
        print_line(f"  {step['sentence']}")
    print_line(f"{sample['then']}: {sample['sentence']}")


def _read_rules(file: typer.FileBinaryRead) -> object:
    if len(content := file.read(MAX_INPUT_BYTES + 1)) > MAX_INPUT_BYTES:
        raise Failure("The file of rules is larger than 1 MiB.")
    # No field takes a number, and the Hub says so. One that is out of range could not even be sent.
    given = decode_json(content, number=lambda _: 0)
    if repeated := next(repeated_keys(given, depth=2), None):
        raise Failure(f"The file gives {path_text(repeated)} twice.")
    # A whole Installation, as the API gives it, will do too.
    found = given.get("rules") if isinstance(given, dict) else given
    if not isinstance(found, list):
        raise Failure('The file must hold a list of rules, such as [{"tools": ["delete_*"], "then": "deny"}].')
    return found
