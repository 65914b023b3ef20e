"""Flags that several commands take."""

from __future__ import annotations

from typing import Annotated

import typer

from hubctl.commands import completion

Json = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Don't ask first.")]
Limit = Annotated[int, typer.Option(min=1, help="The most rows to show.")]
SessionRepo = Annotated[
    str,
    typer.Option(
        help="owner/name. By default, the Repo that a git remote here names.", autocompletion=completion.repos
    ),
]
SessionWorkspace = Annotated[
    str, typer.Option(help="By default the Repo's, or else your only one.", autocompletion=completion.workspaces)
]
SessionOnly = Annotated[
    list[str] | None,
    typer.Option(
        "--only", metavar="PATTERN", help="Give it only these tools, such as 'linear__get_*'. Repeat it for more."
    ),
]
SessionReadOnly = Annotated[
    bool, typer.Option("--read-only", help="Give it only the tools that their servers mark as read-only.")
]
SessionLifetime = Annotated[
    str | None, typer.Option("--lifetime", metavar="TIME", help="End the Session after this long, such as 30m or 8h.")
]
AnyWorkspace = Annotated[str, typer.Option(help="Only this Workspace's.", autocompletion=completion.workspaces)]
Preset = Annotated[
    str, typer.Option(help="Its rules: everything; read-only; or ask, before anything that changes things.")
]
InstallationName = Annotated[
    str, typer.Argument(help="Its id, qualifier or name.", autocompletion=completion.installations)
]


def comma_separated(given: list[str] | None) -> list[str]:
    """Splits repeated flags at commas: `--flag a,b --flag c` gives a, b and c."""
    return list(dict.fromkeys(name.strip() for each in given or [] for name in each.split(",") if name.strip()))
