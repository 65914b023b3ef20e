"""hubctl. Commands import what they need when they run, so that those without Django start quickly."""

from __future__ import annotations

import typer

from hub.cli import packages, server

app = typer.Typer(
    help="Run a Hub, and work with its packages.",
    no_args_is_help=True,
    rich_markup_mode=None,
    # Rich's tracebacks can print local variables, and those hold secrets.
    pretty_exceptions_enable=False,
)
app.add_typer(server.commands)
app.add_typer(packages.commands)


def main() -> None:
    app(prog_name="hubctl")
