"""`hubctl serve`, `worker` and `manage`, which hubctl finds as entry points (see pyproject.toml).

hubctl loads this module at every start, so each command imports Django only when it runs.
"""

from __future__ import annotations

import os
from typing import Annotated

import typer

from formats.distributions import refuse_mixed_install

serve_command = typer.Typer()
worker_command = typer.Typer()
manage_command = typer.Typer()


@serve_command.command()
def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535)] = 8000,
    workers: Annotated[int, typer.Option(min=1, max=64, help="How many processes serve.")] = 1,
) -> None:
    """Migrate, then serve the pages, the API and the Gateway."""
    refuse_mixed_install()
    from hub.process.startup import set_up

    shown = "localhost" if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host  # noqa: S104
    os.environ["HUB_LISTEN_URL"] = f"http://{shown}:{port}"
    set_up()

    from hub.process import serving

    serving.serve(host, port, workers)


@worker_command.command()
def worker() -> None:
    """Run the jobs and schedule of a Hub with REDIS_URL."""
    refuse_mixed_install()
    from hub.process.startup import set_up

    set_up()

    from hub.process import serving

    serving.work()


@manage_command.command(
    context_settings={"allow_extra_args": True, "ignore_unknown_options": True}, add_help_option=False
)
def manage(context: typer.Context) -> None:
    """Run a Django management command, such as create_token."""
    refuse_mixed_install()
    from hub.process import startup

    startup.manage(context.args)
