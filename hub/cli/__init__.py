"""hubctl. Commands import what they need when they run, so that those without Django start quickly."""

from __future__ import annotations

import typer

from hub.cli import catalogue, changelog, connect, installations, login, packages, server, sessions
from hub.cli.errors import ReportingGroup

app = typer.Typer(
    cls=ReportingGroup,
    help="Start agents with your team's MCP servers and plugins, manage them, and run a Hub.",
    no_args_is_help=True,
    rich_markup_mode=None,
    # Rich's tracebacks can print local variables, and those hold secrets.
    pretty_exceptions_enable=False,
)
for module in (login, connect, changelog, catalogue, installations, sessions, packages, server):
    app.add_typer(module.commands)


def main() -> None:
    app(prog_name="hubctl")
