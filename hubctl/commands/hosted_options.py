"""The options of `hubctl server add` and `upgrade` that describe a hosted server."""

from __future__ import annotations

from typing import Annotated, Any

import typer


def _option(flag: str, text: str) -> Any:
    return typer.Option(flag, help=text, rich_help_panel="For a hosted server")


Name = Annotated[str, _option("--name", "Its name on the Hub.")]
Command = Annotated[str, _option("--command", "Which of the package's commands to run.")]
Args = Annotated[list[str] | None, _option("--arg", "Each of its arguments. {NAME} stands for a secret.")]
Env = Annotated[list[str] | None, _option("--env", "NAME=VALUE, for a plain variable. Repeats.")]
Secrets = Annotated[list[str] | None, _option("--secret", "A secret's variable, or its {NAME}. Repeats.")]
Hosts = Annotated[list[str] | None, _option("--host", "NAME or NAME:PORT that it may reach. Repeats.")]
With = Annotated[list[str] | None, _option("--with", "Another requirement from PyPI. Repeats.")]
Version = Annotated[str, _option("--version", "By default the newest, unless another option is given.")]
Relock = Annotated[bool, _option("--relock", "Resolve its dependencies again.")]
Drop = Annotated[list[str] | None, _option("--drop", "A host, variable, secret or requirement to take away.")]
