"""`hubctl log`, which prints the change log."""

from __future__ import annotations

from typing import Annotated

import typer

from hubctl.client.api import logged_in_api
from hubctl.commands import completion
from hubctl.commands.options import Json, Limit
from hubctl.terminal.output import Columns, local_time, print_list

commands = typer.Typer()


@commands.command()
def log(
    repo: Annotated[str, typer.Option(help="Only what changed for this Repo.", autocompletion=completion.repos)] = "",
    limit: Limit = 50,
    as_json: Json = False,
) -> None:
    """Show the change log, newest first."""
    columns: Columns = {"at": lambda row: local_time(row["at"]), "who": "actor", "what": "text"}
    print_list(
        logged_in_api().get_rows("changelog/", limit, repo=repo), columns, as_json=as_json, empty="Nothing has changed."
    )
