"""`hubctl runner`, which hubctl finds as an entry point (see pyproject.toml).

hubctl loads this module at every start, so the runner itself is imported only when the command runs.
"""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from formats.distributions import refuse_mixed_install

runner_command = typer.Typer()


@runner_command.command()
def runner(
    host: Annotated[str, typer.Option(help="The address to listen on. Off loopback it needs TLS.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535)] = 8100,
    tls_cert: Annotated[Path | None, typer.Option(help="A PEM file with the certificate and its chain.")] = None,
    tls_key: Annotated[Path | None, typer.Option(help="A PEM file with its key, if that is a file of its own.")] = None,
) -> None:
    """Run hosted servers for a Hub with HUB_RUNNER_URL and HUB_RUNNER_TOKEN."""
    refuse_mixed_install()
    from runner.standalone import run

    run(host, port, tls_cert, tls_key)
