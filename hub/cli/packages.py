"""The commands for a package's author. They need no Hub."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from core.refusal import Refusal
from core.text import quoted_line

commands = typer.Typer()


@commands.command()
def check(path: Annotated[Path, typer.Argument(help="A package's folder, or a .tgz or .zip of it.")]) -> None:
    """Check a package offline, by the rules that a Hub reads it with."""
    from packages.archives import MAX_ARCHIVE_BYTES, read_archive
    from packages.folders import read_folder
    from packages.manifest import MANIFEST, PACKAGE_JSON

    with _problems_printed(path):
        if path.is_dir():
            package = read_folder(path)
        elif path.name in (PACKAGE_JSON, MANIFEST):
            package = read_folder(path.parent)
        else:
            with path.open("rb") as file:
                package = read_archive(file.read(MAX_ARCHIVE_BYTES + 1))
    definition = package.definition
    typer.echo(f"{package.name} {package.version} is valid: {definition.display_name}, at {definition.url}")


@contextmanager
def _problems_printed(path: Path) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        typer.echo(str(refusal))
        raise typer.Exit(1) from None
    except OSError as error:
        typer.echo(f"{quoted_line(str(error.filename or path))}: {error.strerror}.")
        raise typer.Exit(1) from None
