"""`hubctl check` and `init`, for the author of a package or a marketplace. Neither needs a Hub."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal

import typer

from formats.refusal import Refusal
from formats.text import quoted_line
from hubctl.terminal.output import warn

commands = typer.Typer()


@commands.command()
def check(
    path: Annotated[
        Path, typer.Argument(help="A package's folder, a .tgz or .zip of it, or a marketplace's or plugin's folder.")
    ],
) -> None:
    """Check a package, marketplace or plugin as a Hub would."""
    from formats.manifests.reader import MANIFEST
    from formats.plugins.marketplaces.local_folders import check_folder, marketplace_root

    with _exit_on_problems(path):
        root = marketplace_root(path)
        # One folder can be both a package and a marketplace.
        lines = [_check_package(path)] if root is None or (path / MANIFEST).exists() else []
        lines += check_folder(root) if root else []
    typer.echo("\n".join(lines))


def _check_package(path: Path) -> str:
    from formats.archives.reader import MAX_ARCHIVE_BYTES, read_archive
    from formats.manifests.folders import read_folder
    from formats.manifests.reader import MANIFEST, PACKAGE_JSON
    from formats.urls.embedded_keys import url_key_problem

    if path.is_dir():
        package = read_folder(path)
    elif path.name in (PACKAGE_JSON, MANIFEST):
        package = read_folder(path.parent)
    else:
        with path.open("rb") as file:
            package = read_archive(file.read(MAX_ARCHIVE_BYTES + 1))
    definition = package.definition
    if problem := url_key_problem(definition.url, random_parts=False):
        warn(f"mcp.url {problem} Declare the key under auth.headers instead.")
    return f"{package.name} {package.version} is valid: {definition.display_name}, at {definition.url}"


@commands.command()
def init(
    folder: Annotated[Path, typer.Argument(help="Made if it is missing.")] = Path(),
    name: Annotated[str, typer.Option(help="The package's npm name. By default, the folder's.")] = "",
    display_name: Annotated[str, typer.Option(help="The name that people see.")] = "",
    url: Annotated[str, typer.Option(help="The MCP server's Streamable HTTP URL.")] = "https://mcp.example/mcp",
    auth: Annotated[
        Literal["none", "headers", "oauth"] | None, typer.Option(help="By default, headers with --header, else none.")
    ] = None,
    header: Annotated[
        list[str] | None, typer.Option(help="A header secret, such as X-Api-Key or 'Authorization: Bearer'. Repeats.")
    ] = None,
) -> None:
    """Write a new package's package.json and kndl.json."""
    from formats.manifests.folders import write_package
    from formats.manifests.header_secrets import declared_headers
    from formats.urls.embedded_keys import url_key_problem

    name = name or re.sub("[^a-z0-9._-]+", "-", folder.resolve().name.lower()).strip("._-") or "mcp-server"
    declared: dict[str, object] = {"type": auth or ("headers" if header else "none")}
    if declared["type"] == "headers":
        examples = [each.partition(":") for each in header or ["Authorization: Bearer"]]
        declared["headers"] = declared_headers([(each.strip(), value.strip()) for each, _, value in examples])
    elif header:
        raise typer.BadParameter(f"--auth {auth} takes no --header.")
    display_name = display_name or name.rpartition("/")[2][:80]
    with _exit_on_problems(folder):
        # A package is the way to add a server whose URL has a long id, so only a named credential is refused.
        if problem := url_key_problem(url, random_parts=False):
            raise Refusal(f"The URL {problem} Declare the key with --header instead.")
        write_package(folder, name, {"displayName": display_name, "mcp": {"url": url}, "auth": declared})
    typer.echo(f"Wrote package.json and kndl.json for {name} in {quoted_line(str(folder))}")


@contextmanager
def _exit_on_problems(path: Path) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        typer.echo(str(refusal))
        raise typer.Exit(1) from None
    except OSError as error:
        typer.echo(f"{quoted_line(str(error.filename or path))}: {error.strerror}.")
        raise typer.Exit(1) from None
