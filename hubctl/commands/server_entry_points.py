"""Adds the commands of the Hub's server, such as `serve`, which the full distribution declares as entry points."""

from __future__ import annotations

from importlib.metadata import entry_points

import typer

from hubctl.errors import Failure

GROUP = "hubctl.commands"
# Without the server these names still answer, to say what to install.
SERVER_COMMANDS = ("serve", "worker", "manage", "runner")


def add_to(app: typer.Typer) -> None:
    installed = entry_points(group=GROUP)
    for entry_point in installed:
        app.add_typer(entry_point.load())
    any_arguments = {"allow_extra_args": True, "ignore_unknown_options": True}
    for name in SERVER_COMMANDS:
        if name not in installed.names:
            app.command(name, hidden=True, add_help_option=False, context_settings=any_arguments)(_not_installed)


def _not_installed(context: typer.Context) -> None:
    raise Failure(
        f"`hubctl {context.info_name}` is part of the Hub's server, which is not installed here: "
        "run `make install` in a clone of the Hub, or `pip install` its git URL in a new environment."
    )
