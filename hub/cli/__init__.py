"""hubctl. Commands import what they need when they run, so that those without Django start quickly."""

from __future__ import annotations

import typer

from hub.cli import (
    catalogue,
    changelog,
    config,
    connect,
    installations,
    login,
    packages,
    plugins,
    run,
    secrets,
    server,
    sessions,
    workspaces,
)
from hub.cli.errors import ReportingGroup

app = typer.Typer(
    cls=ReportingGroup,
    help="Start agents with your team's MCP servers and plugins, manage them, and run a Hub.",
    no_args_is_help=True,
    rich_markup_mode=None,
    # Rich's tracebacks can print local variables, and those hold secrets.
    pretty_exceptions_enable=False,
)
for module in (run, config, login, connect, changelog, packages, server):
    app.add_typer(module.commands)
for module in (catalogue, installations, plugins, sessions, secrets, workspaces):
    app.add_typer(module.commands)


def main() -> None:
    app(prog_name="hubctl")
